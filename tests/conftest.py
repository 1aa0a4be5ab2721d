import os
from pathlib import Path

import pytest
import torch

import benchmark
import datasets_builders
from datasets_builders import UserError
from datasets_builders.execution import probing
from datasets_builders.execution.executors import Local
from tests import making

torch.set_num_threads(1)
# httpcore2 2.19 raises OverflowError for a timeout of over 24 days, which some machines set to mean "never".
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    os.environ.update(POOLBENCH_CACHE=str(folder / "poolbench"), HF_DATASETS_CACHE=str(folder / "datasets"))


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POOLBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def data():
    if not Path(folder := os.environ.get("POOLBENCH_TEST_DATA", "/nonexistent")).is_dir():
        pytest.skip("POOLBENCH_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def in_process():
    """Spares a test the seconds that a worker takes to import torch."""

    def run(self, function, tasks, watch):
        for index, task in enumerate(tasks):
            try:
                for item in function(task):
                    watch(index, item)
            except UserError as error:
                yield index, error
            else:
                yield index, None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Local, "run", run)
        patch.setattr(probing, "find_dependencies", lambda trials: [next(probing.probe(t)) for t in trials])
        yield


@pytest.fixture(scope="module")
def as_large():
    """Toy datasets are small, and would otherwise be trained for three times as many updates."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("benchmark.protocols.protocol.SMALL_SET", 0)
        yield


@pytest.fixture(scope="session")
def clips(tmp_path_factory, private_caches):
    """Four classes of ragged feature sequences, split by subject."""
    folder = tmp_path_factory.mktemp("clips")
    datasets_builders.build("folder", **making.feature_folder(folder / "toy"), out=folder / "built", quiet=True)
    return folder / "built"


@pytest.fixture(scope="session")
def joins(tmp_path_factory, clips):
    folder = tmp_path_factory.mktemp("joins") / "built"
    datasets_builders.join(clips, out=folder, quiet=True)
    return folder


@pytest.fixture(scope="session")
def descriptors(tmp_path_factory, private_caches):
    folder = tmp_path_factory.mktemp("descriptors")
    making.video_folder(folder / "videos", takes=24)
    settings = {"extractor": "hmg:rate=1,cell_frames=2", "folds": 2, "workers": 1, "quiet": True}
    datasets_builders.build("folder", source=folder / "videos", out=folder / "built", **settings)
    return folder / "built"


POOLER = """
import os
import torch
from gains import GAIN

if "MARKER" in os.environ:
    open(os.environ["MARKER"], "w").close()

class Ends(torch.nn.Module):
    citation = "A } brace, 100% <b>bold</b>"
    def __init__(self, in_dim):
        super().__init__()
        self.out_dim = 2 * in_dim

    def forward(self, x, mask):
        return GAIN * torch.cat([x[:, 0], x[torch.arange(len(x)), mask.sum(1) - 1]], 1)
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory, joins, in_process):
    folder = tmp_path_factory.mktemp("run")
    making.write(folder / "gains.py", "GAIN = 1\n")
    methods = [making.write(folder / "ends.py", POOLER), "mean", "max", "segments:parts=2,3"]
    benchmark.run(joins, methods, epochs=12, precision="float32", out=folder / "results", quiet=True)
    return folder / "results"
