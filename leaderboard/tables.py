"""Tables for the terminal, Markdown, LaTeX and spreadsheets. Users' names stay text in all of them."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from tabulate import tabulate

from leaderboard.summary import Board, Row

_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row these would be read as options of the line break before them.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


@dataclass
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def as_text(self) -> str:
        return "\n".join([_one_line(self.caption), self._grid(_one_line, "simple"), *map(_one_line, self.notes)])

    def as_markdown(self) -> str:
        return "\n\n".join([_markdown(self.caption), self._grid(_markdown, "pipe"), *map(_markdown, self.notes)])

    def as_latex(self) -> str:
        header, *rows = [" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows)]
        caption = _latex(" ".join([self.caption, *self.notes]))
        opening = [r"\begin{table}[htbp]", r"\centering\small", rf"\caption{{{caption}}}"]
        grid = [rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}", r"\toprule", header, r"\midrule", *rows]
        return "\n".join([*opening, *grid, r"\bottomrule", r"\end{tabular}", r"\end{table}"])

    def _grid(self, escape: Callable[[str], str], style: str) -> str:
        header, *rows = [list(map(escape, row)) for row in (self.header, *self.rows)]
        alignment = ["left"] + ["right"] * (len(header) - 1)
        return str(tabulate(rows, header, tablefmt=style, colalign=alignment, disable_numparse=True))


def board_tables(board: Board) -> list[Table]:
    return [accuracy_table(board), *([timing_table(board)] if board.scored else [])]


def accuracy_table(board: Board) -> Table:
    columns = {"Pair (%)": ("pair_accuracy_mean", ".2f"), "Order (%)": ("order_accuracy_mean", ".2f")}
    header, cells = _columns(board.rows, columns)
    return Table(
        f"{board.title} (fingerprint {board.first.fingerprint[:12]}): test accuracy, mean ± std over seeds.",
        ["Method", "Accuracy (%)", *header, "Seeds"],
        [
            [row.first.method, mean_and_std(row.percentages()), *extra, _seed_count(row)]
            for row, extra in zip(board.rows, cells, strict=True)
        ],
        [f"{row.first.method}: {note}." for row in board.rows for note in row.notes],
    )


def timing_table(board: Board) -> Table:
    rows = board.scored
    stages = dict.fromkeys(stage for row in rows for stage in row.counted[0].seconds if stage not in ("train", "test"))
    columns = {
        **{f"{'PCA' if stage == 'pca' else stage.capitalize()} (s)": (f"{stage}_seconds", ".2f") for stage in stages},
        "Fit (s)": ("fit_seconds", ".2f"),
        "Test (s)": ("test_seconds", ".2f"),
        "Epochs": ("epochs", ".0f"),
        "Parameters": ("parameters", ",.0f"),
        "Output size": ("output_size", ",.0f"),
    }
    header, cells = _columns(rows, columns)
    setups = [f"{row.values['machine']}, {row.first.precision}" for row in rows]
    if len(set(setups)) == 1:
        caption = f"{board.title}: mean cost of one run on {setups[0]}."
    else:
        caption = f"{board.title}: mean cost of one run. Compare times only within one setup."
        header, cells = [*header, "Setup"], [[*row, setup] for row, setup in zip(cells, setups, strict=True)]
    return Table(caption, ["Method", *header], [[row.first.method, *c] for row, c in zip(rows, cells, strict=True)])


def mean_and_std(values: Sequence[float]) -> str:
    series = pd.Series(values, dtype=float)
    return "no result" if not values else f"{series.mean():.2f}" + (f" ± {series.std():.2f}" if values[1:] else "")


def as_csv(summary: pd.DataFrame) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run these as formulas."""
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    return str(summary.map(inert).to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def _columns(rows: Sequence[Row], columns: dict[str, tuple[str, str]]) -> tuple[list[str], list[list[str]]]:
    """The columns that any row has a value for."""
    cells = {
        title: ["–" if math.isnan(value := row.values.get(key, math.nan)) else format(value, style) for row in rows]
        for title, (key, style) in columns.items()
    }
    header = [title for title in cells if set(cells[title]) != {"–"}]
    return header, [[cells[title][index] for title in header] for index in range(len(rows))]


def _seed_count(row: Row) -> str:
    lost = len(row.failed) + len(row.unfinished)
    return f"{len(row.seeds)} of {len(row.seeds) + lost}" if lost else str(len(row.seeds))


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~$]|^[-+])", r"\\\1", _one_line(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in _one_line(text))
