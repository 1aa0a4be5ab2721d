"""`verify`: check a submission. Only `rerun` executes any of its code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from benchmark.protocols.protocol import stored_protocol
from benchmark.protocols.rates import winner
from benchmark.submissions.packed_code import code_faults, parts_of
from benchmark.submissions.rerun import repeat_row
from datasets_builders.common.errors import UserError, refuse, require
from datasets_builders.schema.manifest import read_manifest
from leaderboard import submission_format
from leaderboard.errors import ResultsError
from leaderboard.recipes import without_defaults
from leaderboard.records import Examples, Record
from leaderboard.reports.markup import one_line
from leaderboard.stats.metrics import score
from leaderboard.stats.rows import Row
from leaderboard.submission_format import Score, Submission

FEWEST_SEEDS = 3


def verify(
    submissions: str | Path | None = None,
    *,
    rerun: bool = False,
    datasets: Sequence[str | Path] = (),
    mark: bool = False,
    quiet: bool = False,
) -> list[Submission]:
    """Check every submission under a folder (by default, the published ones), and raise `UserError` on any fault.

    `rerun` also repeats each row on those of `datasets` that it used, which runs the submitted code. `mark` then
    repeats every seed, and lists those rows as verified in a file beside the submissions.

        benchmark.verify("leaderboard/submissions/idea", rerun=True, datasets=["shapes"])
    """
    root = submission_format.PUBLISHED if submissions is None else Path(submissions)
    require(rerun or not (mark or datasets), "--dataset and --mark go with --rerun.")
    require(not rerun or bool(datasets), "--rerun needs --dataset, a build of the submission's dataset.")
    folders, built = (
        submission_format.find(root),
        {read_manifest(Path(path)).fingerprint: Path(path) for path in datasets},
    )
    require(bool(folders), f"There is no {submission_format.CLAIMS} under {root}. Give a folder that `submit` wrote.")
    found, problems = [], []
    for folder in folders:
        submission, faults = inspect_submission(folder)
        problems += [one_line(f"{folder}: {fault}") for fault in faults]
        found += [submission] if submission else []
    refuse(problems, "Verification failed", "Make the submission again from the results, with `poolbench submit`.")
    repeated = [(entry, row) for entry in found for row in entry.rows if row.first.fingerprint in built]
    require(not rerun or bool(repeated), "No --dataset has the fingerprint of a submitted row. Check how it was built.")
    for entry, row in repeated:
        outcome = repeat_row(entry, row, built[row.first.fingerprint], every_seed=mark)
        if mark:
            entry.mark_verified([row])
        row.status = "verified"
        print(end="" if quiet else f"{one_line(outcome)}\n")
    for entry in () if quiet else found:
        counts = ", ".join(f"{count} {status}" for status, count in Counter(row.status for row in entry.rows).items())
        print(f"{entry.folder}: scores, hashes, protocol, tuning budget and seeds are in order ({counts}).")
    return found


def inspect_submission(folder: Path) -> tuple[Submission | None, list[str]]:
    try:
        if faults := list(_file_faults(folder)):
            return None, faults
        entry = submission_format.read_submission(folder)
        faults = [fault for table in entry.examples.values() for fault in _table_faults(table)]
        for row in entry.rows:
            faults += [f"{row.method} on {row.first.dataset}: {fault}" for fault in _row_faults(entry, row)]
        if sum(len(row.counted) for row in entry.rows) != len(entry.records) or not entry.records:
            faults.append("it holds no runs, or runs that are repeated, failed, unfinished, or of other code or tuning")
        if not faults and sorted(map(repr, entry.claims.scores)) != sorted(repr(Score.of(row)) for row in entry.rows):
            faults.append(f"the scores or fingerprints in {submission_format.CLAIMS} are not those of the predictions")
    except (ResultsError, UserError) as error:
        return None, [str(error)]
    except (KeyError, TypeError, ValueError, IndexError, ZeroDivisionError) as error:  # A stranger wrote these files.
        return None, [f"its records are not as `run` writes them ({type(error).__name__}: {error})"]
    return entry, list(dict.fromkeys(faults))


def _file_faults(folder: Path) -> Iterator[str]:
    """The folder is listed, so no name in submission.json is ever opened."""
    paths = {
        path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_symlink() or path.is_file()
    }
    paths = {name: path for name, path in paths.items() if "__pycache__" not in name and path.name != ".DS_Store"}
    if odd := [
        name for name, path in paths.items() if path.is_symlink() or path.stat().st_size > submission_format.MOST_BYTES
    ]:
        yield f"{', '.join(odd)}: a link, or past the limit of {submission_format.MOST_BYTES >> 20} MiB"
        return
    listed = submission_format.read_claims(folder).files
    for name in sorted((listed.keys() | paths.keys()) - {submission_format.CLAIMS}):
        if name not in paths or listed.get(name) != submission_format.file_hash(name, paths[name].read_bytes()):
            yield f"{name} is missing, unlisted, or has another hash than {submission_format.CLAIMS} gives"


def _table_faults(table: Examples) -> Iterator[str]:
    if table.true_fingerprint() != table.fingerprint:
        yield f"the test examples do not give the fingerprint {table.fingerprint[:12]}"
    if table.class_parts and ["+".join(parts) for parts in table.class_parts] != table.classes:
        yield "the joined classes are not made of their listed parts"


def _row_faults(entry: Submission, row: Row) -> Iterator[str]:
    if not (table := entry.examples.get(row.first.fingerprint)):
        yield f"there are no test examples for its fingerprint {row.first.fingerprint[:12]}"
        return
    if len(row.seeds) < FEWEST_SEEDS or list(row.seeds) != list(range(len(row.seeds))):
        yield f"its seeds are {list(row.seeds)}, not 0, 1, 2 and so on without a gap; {FEWEST_SEEDS} are the fewest"
    if any({record.fold for record in folds} != table.folds.keys() for folds in row.seeds.values()):
        yield "a seed does not cover every fold"
        return
    protocol, recipe = stored_protocol(row.first), row.first.recipe
    data = table.kind, table.builder, bool(table.class_parts), table.training_examples
    expected = asdict(protocol.recipe(row.name, recipe.classifier != "shared", *data))
    if without_defaults(row.first.protocol_settings) != without_defaults(expected):
        yield f"its settings are not those of the protocol {row.first.protocol}"
    for record in row.counted:
        predicted, labels = record.top_classes(), table.folds[record.fold].label
        fits = len(predicted) == len(labels) and 0 <= min(predicted) <= max(predicted) < len(table.classes)
        if not fits or record.metrics != score(predicted, labels, table.class_parts):
            yield f"the score of seed {record.seed} is not that of its predictions"
        if not _followed_search(record):
            yield "its learning rate is not the one that its protocol gives, or that its search chose"
        if not _kept_budget(record):
            yield f"its tuning is not the best of the {recipe.tune} trials that its protocol allows"
    method = parts_of(row.first, entry.folder)[0]
    if method.parameters != row.label.settings:
        yield "its label does not give the parameters that it ran with"
    if not method.files and method.name != row.name:
        yield f"it is labelled {row.name} but ran {method.name}"
    if any(record.arguments != row.first.arguments for record in row.counted):
        yield "its runs name different methods"
    yield from code_faults(row.first, entry.folder)


def _followed_search(record: Record) -> bool:
    if record.search is None:
        return not record.recipe.probe_updates
    return bool(record.recipe.probe_updates) and record.search.learning_rate == winner(record.search.probes)


def _kept_budget(record: Record) -> bool:
    if not (trials := record.recipe.tune):
        return not record.tuning
    tried, scores = record.tuning.get("tried", []), record.tuning.get("validation_accuracy", [])
    best = max((value for value in scores if value is not None), default=None)
    return len(tried) == len(scores) == trials and record.tuning["chosen"] == tried[scores.index(best)]
