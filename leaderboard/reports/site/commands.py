"""The commands that repeat a row."""

import shlex
from pathlib import Path

from leaderboard.labels import Label, protocol_option, with_format_1_parameters
from leaderboard.records import code_folder
from leaderboard.stats.boards import Board
from leaderboard.stats.rows import Row
from leaderboard.suite_format import Suite, Task


def rerun_commands(board: Board, row: Row, suite: Suite | None = None, task: Task | None = None) -> list[str]:
    """Return the commands that build the dataset, repeat the row and print its score.

    `bench` finds a suite's sources wherever they lie. Other sources keep the names that they had in the first build.
    """
    first, protocol = row.first, protocol_option(row.first.protocol, board.key.version)
    settings = ["--seeds", str(max(record.seed for record in row.records) + 1), "--precision", first.precision]
    settings += ["--device", first.device] * bool(first.device)
    methods = _methods(row)
    if suite and task and len(methods) == 2 and first.threads == 1 and protocol == suite.protocol:
        epochs = Label.parse(protocol).settings.get("epochs")
        settings += ["--epochs", epochs] if epochs else []
        where = ["--suite", suite.file or suite.name, "--tasks", task.name]
        command = shlex.join(["poolbench", "bench", *methods, *where, *settings])
        return [f"{command} --data ~/data --download --out rerun"]
    commands, dataset = [], "dataset"
    for index, built in enumerate(board.examples.commands if board.examples else ()):
        source, dataset = [dataset] * (index > 0), f"dataset{index + 1}" if index else "dataset"
        commands.append([built[0], *source, *built[1:], "--out", dataset])
    settings += ["--threads", str(first.threads)] * (first.threads > 1)
    if methods:
        commands += [["run", dataset, *methods, "--protocol", protocol, *settings, "--out", "results"]]
        commands += [["report", "results"]]
    return [shlex.join(["poolbench", *command]) for command in commands]


def _methods(row: Row) -> list[str]:
    """A submitted file is named by its place in a clone of the repository."""
    first = row.first
    arguments = list(map(with_format_1_parameters, first.arguments) if first.format_version == 1 else first.arguments)
    for place, code in zip(range(1, len(arguments), 2), first.code if row.entry else (), strict=False):
        name, colon, settings = arguments[place].partition(":")
        if name.endswith(".py"):
            file = code_folder(Path("leaderboard/submissions", row.entry), code.own_hash) / next(iter(code.files), name)
            arguments[place] = file.as_posix() + colon + settings
    return arguments
