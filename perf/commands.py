"""Start-up times, a large report, and how time and memory grow. Needs Linux and 12 GB of disk.

python -m perf.commands [start] [report] [tenfold] [ucf101] [unn]
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil
from scipy.ndimage import gaussian_filter

import benchmark
import leaderboard
from datasets_builders import build, join
from leaderboard.records import save
from perf.timing import race
from tests import making


def measure(title, *arguments):
    """Memory is the proportional set size, which counts a page that several processes share once."""
    started, total, largest = time.perf_counter(), 0, 0
    command = psutil.Popen([making.COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        with suppress(psutil.Error):
            uses = [process.memory_full_info() for process in (command, *command.children(recursive=True))]
            total, largest = max(total, sum(use.pss for use in uses)), max(largest, *(use.rss for use in uses))
        with suppress(psutil.TimeoutExpired):
            assert command.wait(1) == 0
    seconds = time.perf_counter() - started
    print(
        f"{title}: {seconds:.1f} s, {total / 1e9:.2f} GB in all, {largest / 1e9:.2f} GB in the largest process",
        flush=True,
    )


def features(folder, classes, train, test, steps):
    random = np.random.default_rng(0)
    pool = random.random((4096, 2048), np.float32).astype(np.float16)
    for side, count in (("train", train), ("test", test)):
        for index in range(count):
            making.write(folder / side / f"c{index % classes}/{index}.npy", pool[random.integers(4096, size=steps)])
    return folder


def stand_in(folder, times=1):
    build(
        "folder",
        source=features(folder / "raw", 10, 820 * times, 320 * times, 12),
        frames=16,
        out=folder / "clips",
        quiet=True,
    )
    join(folder / "clips", out=folder / "joins", quiet=True)
    return folder / "joins"


def start(folder):
    run = ["run", stand_in(folder), "-m", "mean", "-m", "rebof:codewords=8", "--epochs=1", "--out", folder / "results"]
    commands = {"--help": ["--help"], "list": ["list"], "run, nothing left": run}
    print(
        race(
            {name: lambda given=given: making.poolbench(*given).check_returncode() for name, given in commands.items()}
        )
    )


def report(folder):
    [record] = benchmark.run(stand_in(folder), "mean", seeds=1, epochs=5, out=folder / "results", quiet=True)
    for index in range(1, 10_000):
        name = "mean" if index < 400 else f"method-{index // 400}"
        save(msgspec.structs.replace(record, method=name, seed=index % 400), folder / "results")
    measure("Report of 10,000 records", "report", folder / "results", "--no-bootstrap", "--out", folder / "report")


def tenfold(folder):
    for times in (1, 10):
        methods = "-m", "mean", "-m", "rebof:codewords=128", "--epochs=1", "--seeds=2", "--quiet"
        measure(
            f"{times} x the stand-in's size",
            "run",
            stand_in(folder / str(times), times),
            *methods,
            "--out",
            folder / "out",
        )


def ucf101(folder):
    source = features(folder / "raw", 101, 9537, 3783, 40)
    measure("Build of UCF101's size", "build", "folder", "--source", source, "--out", folder / "ds", "--quiet")
    measure(
        "Run", "run", folder / "ds", "-m", "rebof", "--epochs=1", "--seeds=2", "--out", folder / "results", "--quiet"
    )


def unn(folder):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(200, 240, 320, 3)), (2, 2, 2, 0))
    frames = (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    for index in range(36):
        making.video(folder / f"raw/c{index % 6}/{index}.avi", frames[index : index + 150], "mpeg4", "yuv420p")
    options = "--extractor=hog", "--folds=2", "--quiet"
    measure("Build of UNN-6's size", "build", "folder", "--source", folder / "raw", *options, "--out", folder / "ds")
    methods = "-m", "fv:words=32", "-m", "sst-fv:words=32", "-m", "sst-fv:words=32,select=descriptors", "--quiet"
    measure("Its largest encoders", "run", folder / "ds", *methods, "--protocol=paper", "--out", folder / "results")
    print(
        leaderboard.report(folder / "results", quiet=True)
        .set_index("method")
        .filter(like="_seconds")
        .round(1)
        .to_string()
    )


if __name__ == "__main__":
    for part in (start, report, tenfold, ucf101, unn):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            with TemporaryDirectory() as scratch:
                os.environ["POOLBENCH_CACHE"] = str(Path(scratch, "cache"))
                part(Path(scratch))
