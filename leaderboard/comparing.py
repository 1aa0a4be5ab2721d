"""`compare`: say in a sentence whether one method is better than another."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from leaderboard.errors import ResultsError
from leaderboard.labels import as_label, protocol_option
from leaderboard.reports.markup import one_line
from leaderboard.reports.verdicts import board_verdicts, overall_verdicts
from leaderboard.stats.boards import Board
from leaderboard.stats.standings import Standings


def verdicts(boards: Sequence[Board], overall: Sequence[Standings], method: str, others: Sequence[str]) -> list[str]:
    labels = list(dict.fromkeys(row.method for board in boards for row in board.scored))
    preferred = [entrant.method for standings in overall for entrant in standings.ranked]
    method, *others = (_label(name, labels, preferred) for name in (method, *others))
    sentences, compared = [], {method}
    for standings in (each for each in overall if len(each.tasks) > 1):
        own, rivals = _sides({each.method: each for each in standings.accuracies}, method, others)
        sentences += overall_verdicts(standings, own, rivals) if own and rivals else []
    for board in boards:
        row, rows = _sides({row.method: row for row in board.scored}, method, others)
        if not (row and rows):
            continue
        if not (board.ranking and board.ranking.has_intervals):
            raise ResultsError(f"{board.title} has no examples.json beside its records, or only one test group.")
        compared |= {rival.method for rival in rows}
        sentences += board_verdicts(board, row, rows)
    apart = _other_versions(boards, method, [name for name in others or labels if name not in compared])
    if not sentences:
        wanted = " or ".join(others) or "another method"
        raise ResultsError(
            "\n".join(apart) or f"{method} shares no dataset, features and protocol version with {wanted}."
        )
    return sentences + apart


def _sides[T](named: Mapping[str, T], method: str, others: Sequence[str]) -> tuple[T | None, list[T]]:
    rivals = (name for name in dict.fromkeys(others or named) if name in named and name != method)
    return named.get(method), [named[name] for name in rivals]


def _other_versions(boards: Sequence[Board], method: str, others: Sequence[str]) -> list[str]:
    """Explain which of the `others` ran on a dataset of `method`, but under another version of the protocol."""
    sentences = []
    for own in (board for board in boards if any(row.method == method for row in board.scored)):
        for other in boards:
            is_same_task = (other.key.fingerprint, other.key.protocol) == (own.key.fingerprint, own.key.protocol)
            names = ", ".join(row.method for row in other.scored if row.method in others)
            if not (names and is_same_task and other.key.version != own.key.version):
                continue
            older, newer = (method, names) if own.key.version < other.key.version else (names, method)
            option = protocol_option(own.key.protocol, min(own.key.version, other.key.version))
            sentences.append(
                f"On {own.dataset}, {method} ran under version {own.key.version} of the {own.key.protocol} protocol "
                f"and {names} under version {other.key.version}. Versions train differently, so they are not "
                f"compared. Run {older} again"
                + (f", or run {newer} with --protocol {option}." if option != own.key.protocol else ".")
            )
    return list(map(one_line, sentences))


def _label(name: str, labels: Sequence[str], preferred: Sequence[str]) -> str:
    """A method may be given as it was to `run`, or without its parameters if that leaves only one.

    Among several variants, one that is `preferred` is taken if it is the only such one.
    """
    spelled = as_label(name).casefold()
    found = [label for label in labels if label == name] or [label for label in labels if label.casefold() == spelled]
    found = found or [label for label in labels if label.casefold().startswith(f"{spelled}:")]
    found = [label for label in found if label in preferred] or found
    if len(found) != 1:
        near = found or get_close_matches(name, labels) or labels
        raise ResultsError(f"'{name}' names no single method with results. Choose from: {', '.join(near[:30])}.")
    return found[0]
