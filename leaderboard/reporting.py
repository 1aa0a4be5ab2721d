"""Write a report folder."""

import hashlib
import json
from functools import partial
from pathlib import Path

import pandas as pd

from leaderboard import ResultsError
from leaderboard.records import read_records, write_atomically
from leaderboard.summary import Board, make_boards, summary_frame
from leaderboard.tables import as_csv, board_tables

# Lists the hashes of the files that a report wrote, so that the next one replaces those and no others.
_LEDGER = ".poolbench-report.json"
_LATEX_HEADER = "% Needs \\usepackage{booktabs}."


def make_report(results: Path, out: Path | None, quiet: bool) -> pd.DataFrame:
    boards = make_boards(read_records(results))
    if out is not None:
        write_folder(out, report_files(boards))
    if not quiet:
        print("\n\n".join(table.as_text() for board in boards for table in board_tables(board)))
    return summary_frame(boards)


def report_files(boards: list[Board]) -> dict[str, bytes]:
    from leaderboard import plots
    from leaderboard.site import Section, render_site

    files, sections = {}, []
    for number, board in enumerate(boards, 1):
        sections.append(Section(board.title, board_tables(board)))
        for name, draw in (("accuracy", plots.accuracy_figure), ("learning-curves", plots.curves_figure)):
            stem = name if len(boards) == 1 else f"{name}-{number}"
            rendered = plots.render(partial(draw, board))
            files |= {f"{stem}.{suffix}": data for suffix, data in rendered.items()}
            sections[-1].figures += [(stem, rendered["png"])] if rendered else []
    tables = [table for section in sections for table in section.tables]
    texts = {
        "summary.csv": as_csv(summary_frame(boards)),
        "summary.md": "\n\n".join(table.as_markdown() for table in tables) + "\n",
        "summary.tex": "\n\n".join([_LATEX_HEADER, *(table.as_latex() for table in tables)]) + "\n",
        "index.html": render_site(sections),
    }
    return files | {name: text.encode() for name, text in texts.items()}


def write_folder(out: Path, files: dict[str, bytes]) -> None:
    """Replace the previous report in `out`. A file that anyone else wrote or edited is never touched."""
    ledger = out / _LEDGER
    try:
        ours = set(json.loads(ledger.read_bytes())) if ledger.exists() else set()
    except ValueError:
        raise ResultsError(f"{ledger} is damaged. Give --out a new folder.") from None
    present = {path.name: _hash(path.name, path.read_bytes()) for path in _report_like(out)}
    if foreign := [name for name in files if name in present and present[name] not in ours]:
        raise ResultsError(
            f"{out} holds {', '.join(foreign)}, which poolbench did not write or which you have edited. "
            "Move them, or give --out another folder."
        )
    fresh = {_hash(name, data) for name, data in files.items()}
    write_atomically(ledger, json.dumps(sorted(ours | fresh)).encode())  # An interrupted report can be repeated.
    for name, data in files.items():
        write_atomically(out / name, data)
    for name in present.keys() - files.keys():
        if present[name] in ours:
            (out / name).unlink()
    write_atomically(ledger, json.dumps(sorted(fresh)).encode())


def _report_like(out: Path) -> list[Path]:
    suffixes = (".csv", ".md", ".tex", ".html", ".png", ".pdf")
    return [path for path in out.glob("*") if path.suffix in suffixes and path.is_file()]


def _hash(name: str, data: bytes) -> str:
    return hashlib.sha256(name.encode() + b"\0" + data).hexdigest()
