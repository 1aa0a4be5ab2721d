"""main-table.tex: a suite's methods by its tasks, grouped by family, for a two-column paper."""

from collections.abc import Iterator, Mapping, Sequence

from leaderboard.labels import Label
from leaderboard.reports.convergence import mark_name, mark_number
from leaderboard.reports.markup import Table, best_cells
from leaderboard.reports.overall import overall_notes
from leaderboard.stats.rows import CONTROL_MARK, Row
from leaderboard.stats.standings import Entrant, Standings

# The baselines' families are here and not in their classes, so that regrouping one does not change its code's hash.
FAMILIES = frozendict(
    {
        "Order-blind": (
            *("mean", "max", "mean-std", "neural-bof", "linear-bof"),
            *("attention", "attentive-probe", "efficient-probe", "netvlad", "nextvlad"),
        ),
        "Encoders": ("bovw", "vlad", "fv", "st-vlad", "sst-vlad", "sst-fv"),
        "Fixed temporal": ("segments", "pyramid", "rank"),
        "Convolutional": ("tcn", "minirocket"),
        "Recurrent": ("rebof", "rebof-feedforward", "gru", "gru-mean", "bigru", "lstm", "mingru"),
        "State space": ("s4d", "mamba", "gated-deltanet"),
        "Attention and relations": ("transformer", "step", "trn"),
        "Controls": (),
    }
)
_NO_FAMILY = "Other"


def family(row: Row) -> str:
    return row.first.family or next((name for name, members in FAMILIES.items() if row.name in members), _NO_FAMILY)


def paper_table(standings: Standings, label: str) -> Table:
    entrants = _by_family(standings.entrants)
    names, families = _short_names(entrants), [family(each.first_row) for each in entrants]
    body = [
        [
            mark_name(names[each], each.rows.values()),
            *(_cell(each.rows[task.name]) if task.name in each.rows else "–" for task in standings.tasks),
            *((f"{each.score:.1f}", str(standings.rank(each))) if each in standings.ranked else ("–", "–")),
        ]
        for each in entrants
    ]
    table = Table(_caption(standings, names), ["Method", *standings.column_names, "Overall", "Rank"], body)
    for column, (scores, tied) in enumerate(_scores_and_ties(standings), 1):
        table.bold |= best_cells({entrants.index(each): score for each, score in scores.items()}, column, 1)
        table.underlined |= {(entrants.index(each), column) for each in tied}
    table.highlighted = {line for line, each in enumerate(entrants) if each.is_highlighted}
    table.headings = {families.index(name): name for name in families} if len(set(families)) > 1 else {}
    table.notes, table.label, table.spans_columns = overall_notes(standings), label, len(standings.tasks) > 2
    return table


def _scores_and_ties(standings: Standings) -> Iterator[tuple[dict[Entrant, float], list[Entrant]]]:
    """For each task and then overall, yield the scores and the methods that the best is not shown to beat."""
    for task in standings.tasks:
        rows = {each: each.rows[task.name] for each in standings.entrants if task.name in each.rows}
        ranking = standings.boards[task.name].ranking if rows else None
        tied = ranking.tied_with_best(list(rows.values())) if ranking and ranking.has_intervals else []
        yield {each: row.accuracy for each, row in rows.items()}, [each for each, row in rows.items() if row in tied]
    tied_overall = [each for each, group in standings.tie_groups.items() if group == 1]
    yield {each: each.score for each in standings.ranked}, tied_overall


def _by_family(entrants: Sequence[Entrant]) -> list[Entrant]:
    """`--methods` decides the order of the families and within them. Otherwise the best of each family comes first."""
    listed = sorted(entrants, key=lambda each: each.place)
    families = [family(each.first_row) for each in listed]
    order = families if any(each.place for each in listed) else [*FAMILIES, *families]
    return sorted(listed, key=lambda each: order.index(family(each.first_row)))


def _cell(row: Row) -> str:
    spread = f"±{row.values['accuracy_std']:.1f}" if len(row.seeds) > 1 else ""
    return mark_number(f"{row.accuracy:.1f}{spread}", [row])


def _short_names(entrants: Sequence[Entrant]) -> dict[Entrant, str]:
    """The caption says which methods have matched sizes, so `units=auto` is left out where that leaves no doubt."""
    short = {each: each.method for each in entrants}
    short |= {
        each: str(Label.parse(each.method).without_auto())
        for each in entrants
        if each.method == each.first_row.first.method
    }
    names = list(short.values())
    return {
        each: (name if names.count(name) == 1 else each.method) + CONTROL_MARK * each.is_control
        for each, name in short.items()
    }


def _caption(standings: Standings, names: Mapping[Entrant, str]) -> str:
    caption = f"Test accuracy (%) on the {standings.title}, as mean ± std over seeds."
    caption += " Overall is the mean over the tasks. The best of each column is bold."
    caption += " Underlined scores are not significantly below it." * bool(standings.accuracies)
    rows = {name: each.first_row for each, name in names.items()}
    if any(row.label.is_auto for row in rows.values()):
        learned = (name for name, row in rows.items() if row.values["method_parameters"] and family(row) != "Encoders")
        unmatched = ", ".join(name for name in learned if not rows[name].label.is_auto)
        caption += " Learned poolers are sized to match a GRU of 128 units" + f", except {unmatched}" * bool(unmatched)
        caption += "."
    return caption
