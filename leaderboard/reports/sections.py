"""The parts of a report, and the names of their files."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from leaderboard.reports.markup import Table
from leaderboard.stats.boards import Board
from leaderboard.stats.standings import Standings

_LONGEST_NAME = 60


@dataclass
class Section:
    """It shows one `board`, the `standings` of one suite, or tables that cut across boards."""

    title: str
    tables: list[Table]
    further: list[Table] = field(default_factory=list)
    figures: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """By file stem, then by suffix."""
    paragraph: str = ""
    board: Board | None = None
    standings: Standings | None = None
    stem: str = ""
    """What the names of its files start with. It is empty if the report has no other section like it."""

    def file_stem(self, name: str) -> str:
        return "-".join(filter(None, [self.stem, name]))


def slug(text: str) -> str:
    """Return a name for a file or a LaTeX label. A short hash stands for any letters that it cannot keep.

    >>> slug("UCF joins, stand-in"), slug("池")
    ('ucf-joins-stand-in', '3342f4')
    """
    plain = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    is_whole = 0 < len(plain) <= _LONGEST_NAME and all(char.isascii() for char in text if char.isalnum())
    return plain if is_whole else f"{plain[:_LONGEST_NAME]}-{_tag(text)}".lstrip("-")


def distinct_slugs(options: Sequence[Sequence[str]]) -> list[str]:
    """Name each item by its first words, and add its further words for as long as another has the same name.

    >>> distinct_slugs([["Shapes", "v1"], ["Shapes", "v2"], ["pairs", "v2"]])
    ['shapes-v1', 'shapes-v2', 'pairs']
    """
    names = [slug(words[0]) for words in options]
    for depth in range(1, max(map(len, options), default=0)):
        words = [slug(own[depth]) for own in options]
        kinds = Counter(name for name, _ in set(zip(names, words, strict=True)))
        names = [name + f"-{word}" * (kinds[name] > 1) for name, word in zip(names, words, strict=True)]
    counts = Counter(names)
    return [name + f"-{_tag(repr(own))}" * (counts[name] > 1) for name, own in zip(names, options, strict=True)]


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
