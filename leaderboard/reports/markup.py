"""Tables for the terminal, Markdown, LaTeX and spreadsheets. Users' names stay text in all of them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from tabulate import tabulate

from leaderboard.stats.ranking import Difference

_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    # At the start of a row these would be read as options of the line break before them.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "–": "--",
    "†": r"$^\dagger$",
    **{letter: letter for letter in "ßæÆøØłŁœŒ"},
}
# pdfLaTeX's default fonts can put these on a letter: grave, acute, circumflex, tilde, umlaut, ring, caron, cedilla.
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
# LaTeX makes \@nodocument mean \relax once a document has begun.
_LATEX_OPENING = r"""% Compile this file as it is, or input it into a paper that uses booktabs and graphicx.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\poolbenchbreak{}\def\poolbenchend{}
\else
  \documentclass{article}\usepackage{booktabs,graphicx}\addtolength\textwidth{6cm}\addtolength\oddsidemargin{-3cm}
  \def\poolbenchbreak{\clearpage}\def\poolbenchend{\end{document}}\begin{document}\sloppy
\fi"""
_MOST_SMALL_LINES = 40
_SHRINK_TO_FIT = r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi"


@dataclass
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    """The (row, column) of each cell that is set in bold, where the format has bold."""
    underlined: set[tuple[int, int]] = field(default_factory=set)
    """Likewise the cells that LaTeX underlines."""
    highlighted: set[int] = field(default_factory=set)
    """The rows of the user's own methods. Their names are bold."""
    headings: dict[int, str] = field(default_factory=dict)
    """The heading that LaTeX puts above a row."""
    spans_columns: bool = False
    """Whether it takes both columns of a two-column paper."""
    name: str = ""
    """What kind of table it is, such as "accuracy"."""
    label: str = ""
    file: str = ""
    """The label that a LaTeX document can refer to, and the report's file that holds only this table."""

    def as_text(self) -> str:
        return "\n".join([one_line(self.caption), self._grid(one_line, "{}", "simple"), *map(one_line, self.notes)])

    def as_markdown(self) -> str:
        notes = map(markdown, self.notes)
        return "\n\n".join([markdown(self.caption), self._grid(markdown, "**{}**", "pipe"), *notes])

    def as_latex(self) -> str:
        wrapped = [rf"\parbox[b]{{2.3cm}}{{\raggedleft {latex(cell)}}}" for cell in self.header]
        titles = [box if len(cell) > 16 else latex(cell) for cell, box in zip(self.header, wrapped, strict=True)]
        lines = [" & ".join(titles) + r" \\", r"\midrule"]
        for line, row in enumerate(self._cells(latex, r"\textbf{{{}}}", r"\underline{{{}}}")):
            if line in self.headings:
                heading = rf"\multicolumn{{{len(row)}}}{{l}}{{\emph{{{latex(self.headings[line])}}}}} \\"
                lines.append(r"\addlinespace[2pt]" * (line > 0) + heading)
            lines.append(r"\quad " * bool(self.headings) + " & ".join(row) + r" \\")
        caption, kind = latex(" ".join([self.caption, *self.notes])), "table" + "*" * self.spans_columns
        label = rf"\label{{{self.label}}}" * bool(self.label)
        size = r"\footnotesize" if len(lines) > _MOST_SMALL_LINES else r"\small"
        opening = [rf"\begin{{{kind}}}[htbp]", r"\centering", rf"\caption{{{caption}}}{label}", size + r"\sbox0{%"]
        grid = [rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}", r"\toprule", *lines, r"\bottomrule"]
        return "\n".join([*opening, *grid, r"\end{tabular}}%", _SHRINK_TO_FIT, rf"\end{{{kind}}}"])

    def _cells(self, escape: Callable[[str], str], bold: str, underline: str = "{}") -> list[list[str]]:
        styles = dict.fromkeys(self.underlined, underline)
        styles |= dict.fromkeys([*self.bold, *((line, 0) for line in self.highlighted)], bold)
        return [
            [styles.get((line, column), "{}").format(escape(cell)) for column, cell in enumerate(row)]
            for line, row in enumerate(self.rows)
        ]

    def _grid(self, escape: Callable[[str], str], bold: str, style: str) -> str:
        header, rows = list(map(escape, self.header)), self._cells(escape, bold)
        alignment = ["left"] + ["right"] * (len(header) - 1)
        return str(tabulate(rows, header, tablefmt=style, colalign=alignment, disable_numparse=True))


def latex_document(parts: Iterable[tuple[str, Sequence[Table]]]) -> str:
    """Return LaTeX that compiles alone and inside a paper. Each part is a paragraph and its tables."""
    pieces = [_LATEX_OPENING]
    for paragraph, tables in parts:
        pieces += [latex(paragraph), *(table.as_latex() for table in tables), r"\poolbenchbreak"]
    return "\n\n".join(filter(None, [*pieces, r"\poolbenchend"])) + "\n"


def as_csv(frame: pd.DataFrame) -> str:
    def inert(value: Any) -> Any:
        """Put an apostrophe before text that a spreadsheet would run as a formula."""
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    texts = {name: frame[name].map(inert) for name in frame.select_dtypes(exclude="number")}
    return str(frame.assign(**texts).to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def format_p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def difference_cells(gaps: Sequence[Difference], sign: str = "") -> dict[str, list[str]]:
    """Return the columns of paired differences, by their titles."""
    return {
        "Difference": [f"{gap.estimate.value:{sign}.2f}" for gap in gaps],
        "95% interval": [" to ".join(f"{end:{sign}.2f}" for end in gap.estimate.interval) for gap in gaps],
        "p (Holm)": [format_p(gap.adjusted_p) for gap in gaps],
    }


def best_cells(values: Mapping[int, float], column: int, digits: int) -> set[tuple[int, int]]:
    """Return the cells of a column to set in bold. `values` are by row, and those that are printed alike tie."""
    best = max(values.values(), default=0)
    return {(line, column) for line, value in values.items() if f"{value:.{digits}f}" == f"{best:.{digits}f}"}


def one_line(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~$]|^[-+](?![0-9]))", r"\\\1", one_line(text))


def latex(text: str) -> str:
    """Escape text for pdfLaTeX. A character that it cannot print is written as its code point, such as U+6C60."""

    def escape(char: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", char))
        is_known = base.isascii() and ord(char) < 0x180 and all(mark in _ACCENTS for mark in marks)
        return _LATEX.get(char) or (char if is_known else f"U+{ord(char):04X}")

    return "".join(map(escape, one_line(unicodedata.normalize("NFC", text)))).replace("---", "-{}-{}-")
