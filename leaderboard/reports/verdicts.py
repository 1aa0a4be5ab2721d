"""The sentence that says whether one method is better than another, on one board or over a suite."""

from collections.abc import Sequence

from leaderboard.reports.markup import format_p, one_line
from leaderboard.stats.boards import Board
from leaderboard.stats.ranking import Difference, differences
from leaderboard.stats.rows import Row
from leaderboard.stats.standings import Entrant, Standings


def board_verdicts(board: Board, row: Row, rivals: Sequence[Row]) -> list[str]:
    """Return a sentence for each rival. The board must have intervals."""
    assert board.ranking
    own, gaps = Entrant(row.method, {"": row}), board.ranking.differences(row, rivals)
    return _sentences(board.title, own, [Entrant(rival.method, {"": rival}) for rival in rivals], gaps)


def overall_verdicts(standings: Standings, own: Entrant, rivals: Sequence[Entrant]) -> list[str]:
    gaps = differences(standings.accuracies[own], [standings.accuracies[rival] for rival in rivals])
    return _sentences(f"the {standings.title}", own, rivals, gaps)


def _sentences(place: str, own: Entrant, rivals: Sequence[Entrant], gaps: Sequence[Difference]) -> list[str]:
    return [_sentence(place, own, rival, gap, len(rivals)) for rival, gap in zip(rivals, gaps, strict=True)]


def _sentence(place: str, own: Entrant, rival: Entrant, gap: Difference, count: int) -> str:
    estimate, (low, high) = gap.estimate, gap.estimate.interval
    verdict = "is better than" if estimate.value > 0 else "is worse than"
    test = format_p(gap.adjusted_p) + (f" after Holm's correction for {count} comparisons" if count > 1 else "")
    caveats = [] if gap.is_real else [f"these runs could detect a gap of about {estimate.detectable:.1f} points"]
    for each in (own, rival):
        for task, row in each.rows.items():
            where = f" on {task}" * bool(task)
            caveats += [f"{each.method} has one seed{where}, so its seed noise is unknown"] * (len(row.seeds) < 2)
            caveats += [f"a seed of {each.method} failed{where}"] * bool(row.failed)
            caveats += [f"{each.method} did not converge{where} ({row.unconverged})"] * bool(row.unconverged)
    facts = (
        f"On {place}, {own.method} {verdict if gap.is_real else 'cannot be told apart from'} {rival.method}: "
        f"{own.score:.2f}% against {rival.score:.2f}%, a difference of {estimate.value:+.2f} points "
        f"(95% interval {low:+.2f} to {high:+.2f}, p {'' if test[0] == '<' else '= '}{test})"
    )
    return one_line("; ".join([facts, *caveats]) + ".")
