"""Time rivals side by side. Run each comparison from the repository's root, as `python -m perf.NAME`."""

import time
from statistics import median

import torch
from tabulate import tabulate

from benchmark import environment


def one_core():
    environment.prepare(torch.device("cpu"), threads=1)
    print(f"{environment.describe(torch.device('cpu'))['machine']}, torch {torch.__version__}")


def race(rivals, rounds=5, warm_up=True):
    """Median seconds of each. They take turns, so that a change in the machine's load falls on all alike."""
    seconds = {name: [] for name in rivals}
    for _ in range(rounds + warm_up):
        for name, function in rivals.items():
            start = time.perf_counter()
            function()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
    return {name: median(values[warm_up:]) for name, values in seconds.items()}


def compare(work, seconds, ours="poolbench"):
    """One row for each rival."""
    return [
        [work, name, f"{value:.4g}", f"{seconds[ours]:.4g}", f"{value / seconds[ours]:.1f}x"]
        for name, value in seconds.items()
        if not name.startswith("poolbench")
    ]


def show(rows):
    print(tabulate(rows, ["Work", "Against", "Theirs (s)", "Ours (s)", "Ratio"], "pipe", disable_numparse=True))
