"""A suite's overall table, and the verdict on a method."""

import textwrap
from collections.abc import Iterable, Sequence

from leaderboard.reports.convergence import convergence_notes, mark_name, mark_number
from leaderboard.reports.markup import Table, best_cells, one_line
from leaderboard.reports.tables import group_notes, omitted_notes
from leaderboard.stats.standings import Entrant, Standings


def main_table(standings: Standings) -> Table:
    """Return the ranking: each method's overall score, and then its accuracy on each task."""
    entrants, ranked = sorted(standings.entrants, key=lambda each: each.place), standings.ranked
    intervals = {each: "{:.1f} to {:.1f}".format(*value.interval) for each, value in standings.accuracies.items()}
    columns = [
        ("Overall", {each: f"{each.score:.1f}" for each in ranked}),
        ("Rank", {each: str(standings.rank(each)) for each in ranked}),
        ("95% interval", intervals),
        ("Group", {each: str(group) for each, group in standings.tie_groups.items()}),
    ]
    columns = [(title, texts) for title, texts in columns if texts or title == "Overall"]
    bold = best_cells({entrants.index(each): each.score for each in ranked}, 1, 1)
    for task, title in zip(standings.tasks, standings.column_names, strict=True):
        rows = {each: each.rows[task.name] for each in entrants if task.name in each.rows}
        columns.append((title, {each: mark_number(f"{row.accuracy:.1f}", [row]) for each, row in rows.items()}))
        bold |= best_cells({entrants.index(each): row.accuracy for each, row in rows.items()}, len(columns), 1)
    further = [
        ("Mean rank", {each: f"{standings.mean_rank(each):.1f}" for each in ranked}),
        ("Status", {each: min(row.status for row in each.rows.values()) for each in entrants if each.is_published}),
    ]
    columns += [(title, texts) for title, texts in further if texts]
    caption = f"Test accuracy (%) on the {standings.title}. The overall score is the mean over the tasks."
    if standings.tie_groups:
        caption += " No row is shown to be worse than the best of its group, allowing for all pairs."
    body = [[_marked(each), *(texts.get(each, "–") for _, texts in columns)] for each in entrants]
    notes = overall_notes(standings) + group_notes(list(standings.tie_groups.values()))
    table = Table(caption, ["Method", *(title for title, _ in columns)], body, notes, bold, name="ranking")
    table.highlighted = {line for line, each in enumerate(entrants) if each.is_highlighted}
    table.spans_columns = True
    return table


def overall_notes(standings: Standings) -> list[str]:
    entrants = standings.entrants
    notes = unconverged_notes(entrants) + [
        f"{each.method} on {task}: {len(row.failed | row.unfinished)} seed(s) failed or did not finish."
        for each in entrants
        for task, row in each.rows.items()
        if row.failed or row.unfinished
    ]
    notes += ["A control is a deliberate shortcut."] * any(each.is_control for each in entrants)
    notes += ["A method that lacks a task has no overall score."] * (len(standings.ranked) < len(entrants))
    return notes + omitted_notes(standings.omitted)


def _marked(entrant: Entrant) -> str:
    return mark_name(entrant.title, entrant.rows.values())


def unconverged_notes(entrants: Iterable[Entrant]) -> list[str]:
    return convergence_notes((f"{each.method} on {task}", row) for each in entrants for task, row in each.rows.items())


def verdict(standings: Standings, judged: Sequence[Entrant]) -> str:
    """Say how each of the `judged` methods scores and ranks, and whom it beats, ties with and loses to.

        print(verdict(standings, [idea]))
    On the core suite version 1, standard protocol version 2:
    idea scores 81.2 (95% interval 78.0 to 84.4) and ranks 2 of 4 methods (3 published). Its mean rank is 1.8.
      Beats (2): mean (+31.0), first-last (control) (+18.2)
      Ties with (1): gru (-0.6)
      Loses to (0): none
    """
    lines, ranked = [f"On the {standings.title}:"], standings.ranked
    for entrant in judged:
        if entrant not in ranked:
            lacking = ", ".join(task.name for task in standings.tasks if task.name not in entrant.rows)
            lines.append(f"{entrant.title} has no overall score, because it has no result on {lacking}.")
            continue
        accuracy = standings.accuracies.get(entrant)
        score = f"{_marked(entrant)} scores {entrant.score:.1f}"
        score += " (95% interval {:.1f} to {:.1f})".format(*accuracy.interval) if accuracy else ""
        if len(ranked) == 1:
            lines.append(f"{score}. No other method has a result on every task, so it has no rank yet.")
            continue
        place = f"{standings.rank(entrant)} of {len(ranked)} methods"
        place += f" ({sum(each.is_published for each in ranked)} published)"
        lines.append(f"{score} and ranks {place}. Its mean rank is {standings.mean_rank(entrant):.1f}.")
        lines += _outcomes(standings, entrant, sum(each in ranked for each in judged)) if accuracy else []
        if any(len(row.seeds) < 2 for row in entrant.rows.values()):
            lines.append("  It has only one seed on a task, so its seed noise is unknown.")
    is_compared = any(entrant in standings.accuracies for entrant in judged)
    lines += unconverged_notes(ranked if is_compared else (each for each in judged if each in ranked))
    return "\n".join(map(one_line, lines))


def _outcomes(standings: Standings, entrant: Entrant, judged: int) -> list[str]:
    outcomes: dict[str, list[str]] = {"Beats": [], "Ties with": [], "Loses to": []}
    for other, gap in standings.differences(entrant, judged).items():
        outcome = "Ties with" if not gap.is_real else "Beats" if gap.estimate.value > 0 else "Loses to"
        outcomes[outcome].append(f"{_marked(other)} ({gap.estimate.value:+.1f})")
    sentences = (f"  {outcome} ({len(names)}): {', '.join(names) or 'none'}" for outcome, names in outcomes.items())
    layout = {"subsequent_indent": "    ", "break_on_hyphens": False, "break_long_words": False}
    return [line for sentence in sentences for line in textwrap.wrap(sentence, 118, **layout)]  # type: ignore[arg-type]
