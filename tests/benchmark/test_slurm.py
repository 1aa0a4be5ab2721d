"""Builds and runs on a real one-node Slurm, which slurm.sh starts on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import benchmark
from datasets_builders import UserError, build
from tests import making

can_start = all(map(shutil.which, ("slurmctld", "slurmd", "munged"))) and os.geteuid() == 0
pytestmark = pytest.mark.skipif(not can_start, reason="it needs root, and Debian's slurm-wlm and munge")


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        with subprocess.Popen(["sh", Path(__file__).with_name("slurm.sh"), folder, str(port)]) as daemons:
            try:
                wait_for(lambda: Path(folder, "slurmd.pid").exists() and "idle" in output("sinfo"))
                yield
            finally:
                output("scancel", "--partition=main")
                daemons.terminate()


def test_shards_give_the_same_dataset_and_name_bad_videos(tmp_path, fresh_cache):
    settings = {"source": making.video_folder(tmp_path / "raw", 3), "extractor": "pixels", "out": tmp_path / "ds"}
    bad = making.write(tmp_path / "raw/down/9.avi", "not a video")
    with pytest.raises(UserError, match=r"9\.avi: Invalid data"):
        build("folder", executor="slurm:shards=2", **settings)
    bad.unlink()
    sharded = build("folder", executor="slurm:shards=2", **settings)
    shutil.rmtree(fresh_cache)
    assert build("folder", **settings).features_hash == sharded.features_hash


def test_a_pre_empted_run_ends_as_an_undisturbed_one(joins, tmp_path, monkeypatch):
    monkeypatch.setenv("POOLBENCH_CHECKPOINT_SECONDS", "0.1")
    settings = {"seeds": 1, "epochs": 600, "precision": "float32", "quiet": True}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(benchmark.run, joins, "mean", executor="slurm", out=tmp_path / "slurm", **settings)
        wait_for(lambda: running.done() or list(tmp_path.rglob("*.checkpoint")))
        job = output("squeue", "--noheader", "--format=%i").strip()
        output("scontrol", "requeue", job)  # What Slurm does to a job that it pre-empts.
        wait_for(lambda: "Restarts=1" in output("scontrol", "show", "job", job))
        [expected], [found] = benchmark.run(joins, "mean", out=tmp_path / "local", **settings), running.result()
    assert (found.curve, found.top_predictions()) == (expected.curve, expected.top_predictions())


def test_an_unknown_partition_is_a_clear_error(joins, tmp_path):
    with pytest.raises(UserError, match=r"Slurm refused the jobs: .*partition"):
        benchmark.run(joins, "mean", executor="slurm:partition=absent", out=tmp_path)
