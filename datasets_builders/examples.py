"""From clips to a dataset's rows: one clip each, or two joined."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from datasets_builders import limits
from datasets_builders.clips import Clip
from datasets_builders.errors import require


class Example(NamedTuple):
    id: str
    label: int
    clips: list[str]
    groups: list[str]


def joined_classes(classes: Sequence[str]) -> list[tuple[str, ...]]:
    return list(permutations(classes, 2))


def single(clips: Sequence[Clip], classes: Sequence[str]) -> list[Example]:
    label_of = {name: index for index, name in enumerate(classes)}
    return [Example(clip.id, label_of[clip.label], [clip.id], [clip.group]) for clip in clips]


def join(clips: Sequence[Clip], classes: Sequence[str], side: str) -> list[Example]:
    """The i-th clip of A with the i-th of B for every ordered pair, as far as the smallest class goes."""
    members = _by_class(clips, classes)
    empty = ", ".join(name for name in classes if not members[name])
    require(not empty, f"The {side} side has no clip of {empty}. Choose other --classes.")
    return _pair(members, classes, min(map(len, members.values())))


def rejoin(clips: Sequence[Clip], classes: Sequence[str]) -> list[Example]:
    """Pairs within one side of a validation split. Smaller classes wrap round, so that no clip is lost."""
    members = _by_class(clips, classes)
    return _pair(members, classes, max(map(len, members.values())))


def _by_class(clips: Sequence[Clip], classes: Sequence[str]) -> dict[str, list[Clip]]:
    members: dict[str, list[Clip]] = {name: [] for name in classes}
    for clip in clips:
        members[clip.label].append(clip)
    return members


def _pair(members: dict[str, list[Clip]], classes: Sequence[str], count: int) -> list[Example]:
    total = count * len(classes) * (len(classes) - 1)
    require(total <= limits.JOINS, f"{total:,} joins are past the limit of {limits.JOINS:,}. Choose fewer --classes.")
    examples = []
    for label, names in enumerate(joined_classes(classes)):
        for index in range(count if all(members[name] for name in names) else 0):
            parts = [members[name][index % len(members[name])] for name in names]
            ids = [clip.id for clip in parts]
            examples.append(Example("+".join(ids), label, ids, [clip.group for clip in parts]))
    return examples
