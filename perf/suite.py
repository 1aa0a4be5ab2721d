"""`bench` for one pooler, as a whole command, against perf/plain_suite.py with the same trials and updates.

python -m perf.suite SUITE DATA [SEEDS] [METHOD ...]

DATA holds the sources of the suite, whose tasks must have been built. The script is given its splits and scaled
features for nothing, and makes no checks, stress tests or report.
"""

import math
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from benchmark.runs.validation import as_sequences, input_scaling, split_validation
from benchmark.training.batches import Steps
from benchmark.training.stopping import Schedule
from datasets_builders.common.cache import cache_root
from datasets_builders.execution.hardware import choose_precision
from datasets_builders.store.reader import BuiltDataset
from leaderboard.records import RECORD_PATTERN, Record, read
from perf.timing import compare, race, show
from tests.making import COMMAND

METHODS = ["rebof:codewords=128", *map(str, sorted(Path(__file__).with_name("poolers").glob("*.py")))]


def stages(record):
    """The epochs that poolbench trained for this record. Seed 0 also pays for the search, and continues its winner."""
    reached, listed, share = defaultdict(int), [], 1 - record.recipe.decay_share
    for probe in record.search.probes if record.seed == 0 else ():
        listed.append(
            (probe.learning_rate, reached[probe.learning_rate], probe.epochs, math.ceil(probe.epochs / share))
        )
        reached[probe.learning_rate] = probe.epochs
    rate, last = record.search.learning_rate, len(record.curve)
    constant = int(share * last)
    return [*listed, (rate, min(reached[rate], constant), constant, last)]


def write_job(record, built, method, folder):
    recipe, examples = record.recipe, built.examples(record.fold, "train")
    sides = *split_validation(built, record.fold, examples, record.seed, recipe), built.examples(record.fold, "test")
    train, validation, test = (as_sequences(built, side) for side in sides)
    steps = Steps(built.mapped_steps, torch.device("cpu"), input_scaling(built, train, recipe)).resident
    job = {
        name: {key: torch.as_tensor(getattr(side, key)) for key in ("rows", "starts", "lengths", "labels")}
        for name, side in {"train": train, "validation": validation, "test": test}.items()
    }
    job |= {
        "task": record.dataset,
        "method": method,
        "seed": record.seed,
        "steps": steps.to(getattr(torch, choose_precision("auto", "cpu"))),
        "classes": len(built.manifest.classes),
        "stages": stages(record),
        "batch_size": recipe.batch_size,
        "interval": Schedule(recipe, math.ceil(len(train) / recipe.batch_size)).interval,
    }
    torch.save(job, folder / f"{10**9 - round(1000 * own_seconds(record))} {record.fold} {record.seed}.pt")


def own_seconds(record):
    return sum(record.seconds.values()) + record.search.seconds * (record.seed == 0)


def contest(suite, data, seeds, method, folder):
    command = [
        COMMAND,
        "bench",
        f"--suite={suite}",
        f"--method={method}",
        f"--data={data}",
        f"--seeds={seeds}",
        f"--out={folder}",
        "--quiet",
    ]
    seconds = race({"poolbench": lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)}, 1, False)
    datasets = [BuiltDataset(path.parent) for path in cache_root().glob("datasets/*/manifest.json")]
    built = {each.manifest.fingerprint: each for each in datasets}
    records = [each for path in folder.rglob(RECORD_PATTERN) if (each := read(path, Record)).trial is None]
    for record in records:
        write_job(record, built[record.fingerprint], method, folder)
    rows = [(each.dataset, "ours", each.metrics["accuracy"], own_seconds(each)) for each in records]

    def script():
        printed = subprocess.check_output([sys.executable, "-m", "perf.plain_suite", folder], text=True)
        for task, accuracy, spent in (line.split("\t") for line in printed.splitlines()):
            rows.append((task, "theirs", float(accuracy), float(spent)))

    seconds |= race({"the script": script}, 1, False)
    table = pd.DataFrame(rows, columns=["task", "side", "accuracy", "seconds"]).groupby(["task", "side"])
    print(
        method,
        table.agg({"accuracy": "mean", "seconds": "sum"}).unstack().round(1).to_string(),
        seconds,
        sep="\n",
        flush=True,
    )
    return seconds


def main(suite, data, seeds=3, *methods):
    rows, ratios = [], []
    for method in methods or METHODS:
        with TemporaryDirectory() as folder:
            seconds = contest(suite, data, seeds, method, Path(folder))
        rows += compare(f"bench -m {Path(method).name}", seconds)
        ratios.append(seconds["the script"] / seconds["poolbench"])
    show(rows)
    print(f"Geometric mean: {math.prod(ratios) ** (1 / len(ratios)):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
