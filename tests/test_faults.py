"""Kills, full disks, damaged files and shared folders. POOLBENCH_TEST_KILLS sets the number of kills a command."""

import ctypes
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch

import benchmark
import leaderboard
from benchmark.protocols.protocol import definitions
from benchmark.runs import execute
from benchmark.training.trainer import Trainer
from datasets_builders import UserError, build, cache_usage, load, prune_cache
from datasets_builders.schema.manifest import read_manifest
from datasets_builders.store.reader import BuiltDataset
from datasets_builders.store.staging import scratch_folder
from leaderboard.records import RECORD_PATTERN, Record, read
from tests import making
from tests.making import COMMAND, poolbench, wait_for, write

KILLS = int(os.environ.get("POOLBENCH_TEST_KILLS", 2))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's signals and limits")


def outcomes(results):
    records = (read(path, Record) for path in results.rglob(RECORD_PATTERN))
    return {(r.method, r.fold, r.seed): (r.error, r.curve, r.top_predictions(), r.stress) for r in records}


def timed(*arguments):
    started = time.monotonic()
    assert poolbench(*arguments).returncode == 0
    return time.monotonic() - started


def kill_at_random(arguments, usual_seconds, number):
    """SIGKILL goes to the command alone, and Ctrl-C to its whole group, as from a terminal."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = subprocess.Popen([COMMAND, *map(str, arguments)], start_new_session=True, **quiet)
    time.sleep(usual_seconds * random.Random(number).uniform(0.35, 0.98))
    workers, was_running = psutil.Process(command.pid).children(recursive=True), command.poll() is None
    if was_running:
        os.killpg(command.pid, signal.SIGINT) if number % 2 else command.kill()
    command.wait(60)
    wait_for(lambda: not any(map(is_alive, workers)), 20, "a worker outlived its command")
    print(f"{arguments[0]}: {'killed' if was_running else 'had finished'}")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@on_linux
def test_killed_builds(tmp_path, fresh_cache):
    source, out = making.video_folder(tmp_path / "raw", 40), tmp_path / "ds"
    arguments = "build", "folder", "--source", source, "--extractor", "pixels:side=64", "--out", out
    seconds, expected = timed(*arguments), read_manifest(out)
    for number in range(KILLS):
        shutil.rmtree(fresh_cache)
        if number % 3:
            shutil.rmtree(out)
        kill_at_random(arguments, seconds, number)
        assert not out.exists() or load(out)["test"][15]["features"].shape[1] == 64 * 64 * 3
        found = build("folder", source=source, extractor="pixels:side=64", out=out)
        assert (found.fingerprint, found.features_hash) == (expected.fingerprint, expected.features_hash)


@on_linux
def test_killed_runs(joins, tmp_path, monkeypatch):
    monkeypatch.setenv("POOLBENCH_CHECKPOINT_SECONDS", "0.05")
    methods = "-m", "trn:width=8,segments=2", "--protocol", "standard:patience_updates=10,batch_size=16"
    arguments = "run", joins, *methods, "--seeds", 2, "--out", tmp_path / "results"
    seconds, expected = timed(*arguments), outcomes(tmp_path / "results")
    for number in range(KILLS):
        if number % 2 == 0:  # Otherwise the kill hits a command that is itself resuming.
            shutil.rmtree(tmp_path / "results")
        kill_at_random(arguments, seconds * (1 if number % 2 == 0 else 0.6), number // 2 + number * 2)
        assert all(expected[run] == outcome for run, outcome in outcomes(tmp_path / "results").items())
        if number % 2 or number == KILLS - 1:
            timed(*arguments)
            assert outcomes(tmp_path / "results") == expected and not list(tmp_path.rglob("*.checkpoint"))


@on_linux
@pytest.mark.usefixtures("in_process")
def test_killed_reports(joins, tmp_path):
    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "report").glob("[!.]*")}

    benchmark.run(joins, ["mean", "max"], epochs=1, out=tmp_path / "results")
    arguments = "report", tmp_path / "results", "--out", tmp_path / "report"
    seconds, expected = timed(*arguments), files()
    for number in range(KILLS):
        kill_at_random(arguments, seconds, number)
        assert files() == expected or ("index.html" not in files() and files().items() <= expected.items())
        leaderboard.report(tmp_path / "results", out=tmp_path / "report")
        assert files() == expected


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("method", ["trn:width=8,segments=3", "vlad:words=2"])
def test_a_long_run_resumes_from_its_checkpoint(joins, tmp_path, monkeypatch, method):
    monkeypatch.setenv("POOLBENCH_CHECKPOINT_SECONDS", "0")
    settings = {"seeds": 1, "protocol": "standard:patience_updates=20,lr=0.003"}
    monkeypatch.setitem(definitions()["standard"].cases[-1].settings, "max_updates", 60)
    monkeypatch.setattr("benchmark.protocols.protocol.SMALL_SET", 0)
    benchmark.run(joins, method, out=tmp_path / "straight", **settings)
    started, epoch = [], Trainer._epoch

    def interrupted(self, number, *arguments):
        started.append(number)
        if started == [1, 2, 3, 4, 5]:
            raise KeyboardInterrupt
        return epoch(self, number, *arguments)

    monkeypatch.setattr(Trainer, "_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        benchmark.run(joins, method, out=tmp_path / "resumed", **settings)
    assert not outcomes(tmp_path / "resumed")
    benchmark.run(joins, method, out=tmp_path / "resumed", **settings)
    assert started[4:7] == [5, 5, 6] and outcomes(tmp_path / "resumed") == outcomes(tmp_path / "straight")


def test_a_killed_builds_leftovers_go_and_a_live_builds_stay(tmp_path):
    left, foreign = write(tmp_path / ".poolbench-dead/in-use", ""), write(tmp_path / ".poolbench-notes/mine.txt", "")
    with scratch_folder(tmp_path) as live, scratch_folder(tmp_path):
        assert live.exists() and foreign.exists() and not left.parent.exists()


@on_linux
def test_an_ascii_locale_changes_nothing(tmp_path):
    source = making.video_folder(tmp_path / "vidéos", 3)
    (source / "down").rename(source / "déscente")
    archive, method = shutil.make_archive(tmp_path / "été", "zip", source), benchmark.new(tmp_path / "idée")
    expected = build("folder", source=source, extractor="pixels", folds=2, out=tmp_path / "expected")
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in (
        ["build", "folder", "--source", archive, "--extractor=pixels", "--folds=2", "--out=données"],
        ["run", "données", "-m", method, "--epochs=1", "--seeds=1", "--workers=1", "--out=résultats"],
        ["report", "résultats", "--out=rapport"],
    ):
        done = poolbench(*arguments, env=plain, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert read_manifest(tmp_path / "données").fingerprint == expected.fingerprint
    assert "idée" in (tmp_path / "rapport/summary.md").read_text("utf-8")


def test_two_commands_share_a_cache_and_their_folders(tmp_path, fresh_cache):
    source, ds = making.video_folder(tmp_path / "raw"), tmp_path / "ds"
    for arguments in (
        ["build", "folder", "--source", source, "--extractor", "pixels:side=4", "--folds", "2", "--out", ds],
        ["run", ds, "-m", "vlad:words=2", "-m", "max", "--epochs", "3", "--out", tmp_path / "results"],
    ):
        commands = [subprocess.Popen([COMMAND, *arguments, "--workers", "1", "--quiet"]) for _ in range(2)]
        assert [command.wait() for command in commands] == [0, 0]
    assert leaderboard.report(tmp_path / "results").runs.tolist() == [6, 6] and len(load(ds)["test"]) == 6


@on_linux
@pytest.mark.usefixtures("in_process")
def test_a_full_disk_and_a_read_only_folder_keep_finished_work(joins, clips, tmp_path):
    import resource

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    def obey_permissions():
        ctypes.CDLL(None).prctl(24, 1)  # Root gives up its right to ignore them.

    results, ds = tmp_path / "results", shutil.copytree(clips, tmp_path / "ds")
    benchmark.run(joins, "mean", seeds=1, epochs=1, out=results)
    kept, raw = outcomes(results), making.feature_folder(tmp_path / "raw", shape=(64,))["source"]
    (tmp_path / "locked").mkdir(mode=0o555)
    for arguments, limit, cause in (
        (
            ["run", joins, "-m", "max", "--epochs=1", "--save", "--out", results],
            small_files,
            "safetensors: File too large",
        ),
        (["build", "folder", "--source", raw, "--out", ds], small_files, f"{ds}: "),
        (["report", results, "--out", tmp_path / "locked"], obey_permissions, "Permission denied"),
        (["build", "folder", "--source", raw, "--out", tmp_path / "locked"], obey_permissions, "Permission denied"),
    ):
        done = poolbench(*arguments, preexec_fn=limit)
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert outcomes(results) == kept and load(ds)["test"][0]["features"].shape[1] == 8
    assert not [*tmp_path.rglob("*.partial"), *ds.glob(".poolbench-*")]


@pytest.mark.usefixtures("in_process")
def test_a_diverged_seed_is_shown_as_failed(clips, tmp_path, capsys):
    class Unstable(torch.nn.Module):
        def __init__(self, in_dim):
            super().__init__()
            self.out_dim, self.gain = in_dim, torch.nn.Parameter(torch.ones(()))

        def forward(self, x, mask):
            return x[:, 0] * self.gain / float(torch.initial_seed() != 2 or len(x) < 20)

    with pytest.raises(UserError, match="The loss was not finite in epoch 1"):
        benchmark.run(clips, Unstable, epochs=2, out=tmp_path)
    assert leaderboard.report(tmp_path).failed_seeds.item() == 1
    printed = capsys.readouterr().out
    assert "2 of 3" in printed and "seed 2 failed (The loss was not finite" in printed


@pytest.mark.usefixtures("in_process")
def test_truncated_files_are_made_again_or_named(clips, tmp_path, fresh_cache):
    def truncate(path):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    ds, results = shutil.copytree(clips, tmp_path / "ds"), tmp_path / "results"
    [record] = benchmark.run(ds, "vlad:words=2", seeds=1, epochs=2, out=results)
    expected = outcomes(results)
    execute._open.cache_clear()  # A real command starts new workers, which have no file mapped yet.
    for path in (record.path(results), *(fresh_cache / "steps").iterdir(), *(fresh_cache / "fitted").iterdir()):
        truncate(path)
    write(record.beside(results, ".checkpoint"), "cut short")
    with pytest.raises(leaderboard.ResultsError, match=r"seed0\.record\.json is damaged"):
        leaderboard.report(results)
    benchmark.run(ds, "vlad:words=2", seeds=1, epochs=2, out=results)
    assert outcomes(results) == expected


def test_pruning_removes_only_our_own_entries_of_that_age(clips, fresh_cache):
    BuiltDataset(clips).mapped_steps.sum()
    mine = write(fresh_cache / "steps/mine.txt", "not ours")
    assert prune_cache(older_than=1) == 0 < cache_usage()["steps"][1] == prune_cache() and mine.exists()


def test_a_truncated_table_is_named(clips, tmp_path, fresh_cache):
    table = next((shutil.copytree(clips, tmp_path / "ds") / "data").glob("steps-*"))
    os.truncate(table, table.stat().st_size // 2)
    with pytest.raises(UserError, match=f"{table.name} is missing or damaged"):
        benchmark.run(tmp_path / "ds", "mean", out=tmp_path / "results")
