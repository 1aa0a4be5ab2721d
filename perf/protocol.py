"""Compare the default protocol with a generous search, on training groups that neither uses for any choice.

    python -m perf.protocol OUT DATASET [DATASET ...] [--as-large]

The generous search trains five learning rates for four times the default's updates, and keeps the best on validation.
Each result is a file in OUT, so the command resumes, and several copies of it share the work. It reads no test split.
With --as-large, a small dataset gets the batch size and the lengths of a large one.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from filelock import FileLock, Timeout
from tabulate import tabulate

from benchmark.methods.registry import resolve
from benchmark.protocols.protocol import parse_protocol
from benchmark.runs.pooler import start_model
from benchmark.runs.validation import as_sequences, split_validation
from benchmark.runtime import environment
from benchmark.runtime.timing import Stopwatch
from benchmark.training.checkpoints import Checkpoint
from benchmark.training.rate_search import search_rate
from benchmark.training.trainer import Diverged, Trainer
from datasets_builders.execution.hardware import choose_precision
from datasets_builders.store.reader import BuiltDataset

METHODS = (
    "segments",
    "linear-bof:codewords=64",
    "netvlad:width=32",
    "local-conv:width=64",
    "rebof:codewords=64",
    "gru:units=64",
    "s4d:width=32",
    "transformer:width=32,layers=1",
)
GENEROUS_RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
SEED, JUDGE_SEED = 2, 52
CPU = torch.device("cpu")


def exhaust(generator):
    try:
        while True:
            next(generator)
    except StopIteration as stop:
        return stop.value


def compare(built, method, as_large=False):
    train = built.examples(fold := next(iter(built.manifest.folds)), "train")
    recipe = parse_protocol("standard").recipe("", False, "", "", False, 0 if as_large else len(train))
    rest, judged = split_validation(built, fold, train, JUDGE_SEED, recipe)
    fit, validation = (as_sequences(built, side) for side in split_validation(built, fold, rest, SEED, recipe))
    judge = as_sequences(built, judged)

    def start(recipe):
        model, steps = start_model(built, resolve(method)[0], recipe, fit, SEED, Stopwatch(CPU))
        return Trainer(model, steps, recipe, choose_precision("auto", "cpu"))

    def outcome(trainer, checkpoint=None):
        exhaust(trainer.fit(fit, validation, SEED, checkpoint))
        chosen = trainer.curve[trainer.chosen_epoch - 1]
        return {
            "rate": trainer.recipe.lr,
            "epochs": len(trainer.curve),
            "validation": [chosen.validation_accuracy, -chosen.validation_loss],
            "accuracy": 100 * (trainer.logits(judge).argmax(1) == judge.labels).double().mean().item(),
        }

    with TemporaryDirectory() as folder:
        search = exhaust(search_rate(start(recipe), fit, validation, SEED, lambda rate: Path(folder, f"{rate}.x")))
        checkpoint = Checkpoint(Path(folder, f"{search.learning_rate}.x"), Stopwatch(CPU))
        default = outcome(start(replace(recipe, lr=search.learning_rate)), checkpoint)
    constant = round(4 * default["epochs"] * (1 - recipe.decay_share))
    generous = []
    for rate in GENEROUS_RATES:
        try:
            long = replace(recipe, lr=rate, max_epochs=constant, max_updates=0, patience_epochs=constant)
            long = replace(long, validation_updates=4 * recipe.validation_updates)
            generous.append(outcome(start(long)))
        except Diverged:
            continue
    return {"default": default, "generous": generous, "judged": len(judge)}


def main(out, *given):
    datasets, as_large = [each for each in given if each != "--as-large"], "--as-large" in given
    environment.prepare(CPU, 1)
    Path(out).mkdir(exist_ok=True)
    paths = {(each, method): Path(out, f"{Path(each).name} {method}.json") for each in datasets for method in METHODS}
    for (dataset, method), path in paths.items():
        try:
            with FileLock(f"{path}.lock", blocking=False):
                if not path.exists():
                    path.write_text(json.dumps(compare(BuiltDataset(dataset), method, as_large)))
        except Timeout:
            continue
    rows, gaps = {method: [f"`{method}`"] for method in METHODS}, []
    for (_, method), path in paths.items():
        if not path.exists():
            return  # Another copy is still at work, and will print the table.
        result = json.loads(path.read_text())
        default, generous = result["default"], max(result["generous"], key=lambda each: each["validation"])
        gaps.append(generous["accuracy"] - default["accuracy"])
        rows[method].append(f"{default['accuracy']:.1f} / {generous['accuracy']:.1f}")
    print(tabulate(rows.values(), ["Method", *(Path(each).name for each in datasets)], "github"))
    print(f"The default is {sum(gaps) / len(gaps):.2f} points behind on average, and {max(gaps):.1f} at worst.")


if __name__ == "__main__":
    main(*sys.argv[1:])
