"""Put a report together from its sections, and write its files."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from leaderboard.reports.ablation import board_ablations, overall_ablations
from leaderboard.reports.markup import as_csv, latex_document, markdown
from leaderboard.reports.overall import main_table
from leaderboard.reports.paper_table import paper_table
from leaderboard.reports.paper_text import bibliography, protocol_paragraph
from leaderboard.reports.sections import Section, distinct_slugs
from leaderboard.reports.site.page import render_site
from leaderboard.reports.tables import further_tables, main_tables, overview_table
from leaderboard.stats.boards import Board, by_version, summary_frame
from leaderboard.stats.standings import Standings, task_names
from leaderboard.writing import write_folder
lazy from leaderboard.reports.plot_style import render
lazy from leaderboard.reports.plots import FIGURES
lazy from leaderboard.reports.score_plots import OVERALL_FIGURES


def make_report(
    boards: list[Board], out: Path | None, quiet: bool, first: Section | None = None, overall: Sequence[Standings] = ()
) -> pd.DataFrame:
    """Print the tables, write the report into `out` if that is given, and return the summary.

    `first` opens the report, and is then the only section that is printed. `overall` holds the standings of suites.
    """
    sections, summary = _board_sections(boards, overall), summary_frame(boards)
    opening = [*filter(None, [first]), *_overall_sections(overall)]
    shown = opening if first else sections + opening
    in_suites = task_names(overall)
    if not first and len(others := [board for board in boards if board.key not in in_suites]) > 1:
        overview = Section("Overview", list(map(overview_table, by_version(others))))
        sections.insert(len(boards) - len(others), overview)
    if out is not None:
        write_folder(out, _files(boards, opening + sections, {"summary.csv": as_csv(summary)}))
    if not quiet:
        print("\n\n".join(table.as_text() for section in shown for table in section.tables))
    return summary


def _board_sections(boards: Sequence[Board], overall: Sequence[Standings]) -> list[Section]:
    """A suite's tasks come first, in its order."""
    tasks = task_names(overall)
    boards = sorted(boards, key=lambda board: [*tasks, board.key].index(board.key))
    words = [
        (tasks.get(key, board.dataset), key.protocol, f"v{key.version}", key.fingerprint[:6], key.features[:6])
        for board in boards
        for key in [board.key]
    ]
    sections = []
    for board, stem in zip(boards, distinct_slugs(words) if len(boards) > 1 or tasks else [""], strict=False):
        tables = [*main_tables(board), *board_ablations(board)]
        paragraph = protocol_paragraph(board)
        sections.append(Section(board.title, tables, further_tables(board), {}, paragraph, board, stem=stem))
    return sections


def _overall_sections(overall: Sequence[Standings]) -> list[Section]:
    words = [
        (f"{each.suite.name} {len(each.tasks)} tasks", f"v{each.protocol_version}", each.title) for each in overall
    ]
    return [
        Section(f"Overall: {each.title}", [main_table(each), *overall_ablations(each)], standings=each, stem=stem)
        for each, stem in zip(overall, ["", *distinct_slugs(words)[1:]], strict=False)
    ]


def _files(boards: Sequence[Board], sections: list[Section], texts: dict[str, str]) -> dict[str, bytes]:
    for section in sections:
        subject = section.board or section.standings
        for name, draw in (FIGURES if section.board else OVERALL_FIGURES).items() if subject else ():
            if rendered := render(partial(draw, subject)):  # type: ignore[arg-type]
                section.figures[section.file_stem(name)] = rendered
        texts |= _suite_files(section, section.standings) if section.standings else {}
    tables = dict(_table_files(sections))
    parts = [(section.paragraph, section.tables + section.further) for section in sections]
    pieces = (piece for text, own in parts for piece in (*(table.as_markdown() for table in own), markdown(text)))
    frames = _diagnostics(boards) | {"differences.csv": _source_differences(sections)}
    texts |= {
        "summary.md": "\n\n".join(filter(None, pieces)) + "\n",
        "summary.tex": latex_document((section.paragraph, section.tables) for section in sections),
        "references.bib": bibliography(boards),
        **{name: as_csv(frame) for name, frame in frames.items() if len(frame)},
    }
    texts |= tables | {"index.html": render_site(sections, list(texts))}
    figures = (item for section in sections for item in section.figures.items())
    pictures = {f"{stem}.{suffix}": data for stem, rendered in figures for suffix, data in rendered.items()}
    return pictures | {name: text.encode(errors="replace") for name, text in texts.items()}


def _suite_files(section: Section, standings: Standings) -> dict[str, str]:
    table = paper_table(standings, f"tab:{section.file_stem('poolbench')}")
    return {
        f"{section.file_stem('overall')}.csv": as_csv(standings.frame()),
        f"{section.file_stem('main-table')}.tex": latex_document([("", [table])]),
    }


def _table_files(sections: Sequence[Section]) -> Iterator[tuple[str, str]]:
    """Give each table a label and a file. Its name ends in `-table`, so that compiling it overwrites no figure."""
    owned = [(section, table) for section in sections for table in section.tables + section.further]
    names = distinct_slugs([(f"{section.stem} {table.name}", table.caption) for section, table in owned])
    for (_, table), name in zip(owned, names, strict=True):
        table.label, table.file = f"tab:{name}", f"{name}-table.tex"
        yield table.file, latex_document([("", [table])])


def _source_differences(sections: Sequence[Section]) -> pd.DataFrame:
    overall = [section.standings for section in sections if section.standings]
    lines = ((each.suite.name, task.name, line) for each in overall for task in each.tasks for line in task.differences)
    return pd.DataFrame(list(dict.fromkeys(lines)), columns=["suite", "task", "difference"])


def _diagnostics(boards: Sequence[Board]) -> dict[str, pd.DataFrame]:
    columns = {
        "stress.csv": ["change", "accuracy"],
        "latency.csv": ["length", "seconds", "mean_seconds", "bytes"],
        "per-class.csv": ["class", "accuracy"],
        "confusion.csv": ["true", "predicted", "count"],
    }
    stress, latency, by_class, confusion = lines = list[list[tuple]]([] for _ in columns)
    for board, row in ((each, row) for each in boards for row in each.scored):
        where = row.first.dataset, row.first.fingerprint[:12], row.first.protocol, board.key.version
        key = *where, row.method, row.first.is_control, len(row.unconverged_seeds)
        stress += [(*key, *item) for item in row.stress.items()]
        latency += [(*key, cost.length, cost.seconds, cost.mean_seconds, cost.bytes) for cost in row.costs.values()]
        if ranking := board.ranking:
            names = ranking.examples.classes
            by_class += [(*key, *item) for item in ranking.class_accuracies(row).items()]
            confusion += [(*key, names[a], names[b], count) for (a, b), count in ranking.confusions(row).items()]
    shared = ["dataset", "fingerprint", "protocol", "protocol_version", "method", "is_control", "unconverged_seeds"]
    return {
        name: pd.DataFrame(rows, columns=[*shared, *own])
        for (name, own), rows in zip(columns.items(), lines, strict=True)
    }
