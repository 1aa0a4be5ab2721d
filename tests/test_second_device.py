"""The code for a GPU, on the stand-in device. tests/benchmark/runs/test_cuda.py needs a real one."""

import numpy as np
import pytest
import timm
import torch
from torch import nn

import benchmark
from benchmark.checks.examine import examine
from benchmark.methods.registry import GROUP, resolve
from benchmark.runtime.environment import prepare
from benchmark.training.trainer import Trainer
from datasets_builders import build
from datasets_builders.common.plugins import registered
from datasets_builders.store.reader import BuiltDataset
from tests import making
from tests.making import outcome, pooler
from tests.stand_in_gpu import NAME, stand_in_gpu

SMALL = {"units": 4, "codewords": 4, "width": 8, "heads": 2, "hidden": 4, "words": 2, "regions": 2, "clusters": 2}
QUICK = {"seeds": 1, "quiet": True}


@pytest.fixture
def gpu(in_process, monkeypatch):
    monkeypatch.setattr("benchmark.diagnostics.stress.MOST_EXAMPLES", 4)
    monkeypatch.setattr("benchmark.diagnostics.latency_memory.measure_costs.__wrapped__.__defaults__", ((4,),))
    with stand_in_gpu():
        yield


def small(name):
    [method] = resolve(name)
    settings = ",".join(f"{key}={value}" for key, value in SMALL.items() if key in method.defaults)
    return f"{name}:{settings}".rstrip(":")


def test_the_stand_in_holds_values_and_keeps_them_from_the_cpu(gpu):
    x = torch.arange(3.0).to("cuda")
    assert (x.device.type, (x * torch.ones(3, device=x.device)).sum().item()) == ("cuda", 3)
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3)
    with pytest.raises(TypeError, match="to numpy"):
        np.asarray(x)


@pytest.mark.parametrize("name", registered(GROUP))
def test_every_method_passes_its_checks_and_runs(clips, descriptors, tmp_path, name, gpu):
    [record, *_] = benchmark.run(descriptors if "sst" in name else clips, small(name), epochs=1, out=tmp_path, **QUICK)
    assert (record.device, record.machine) == ("cuda", NAME) and record.metrics["examples"] > 0


@pytest.mark.parametrize("protocol", ["paper", "paper:classifier=svm"])
def test_encoders_under_the_paper_protocol(descriptors, tmp_path, protocol, gpu):
    [record, _] = benchmark.run(descriptors, "bovw:words=4", protocol=protocol, out=tmp_path, **QUICK)
    assert record.device == "cuda" and record.metrics["accuracy"] > 90


def test_the_check_catches_a_tensor_left_on_the_cpu(gpu):
    stranded = pooler(lambda self, x, mask: x[:, 0] * torch.ones(self.out_dim))
    assert list(examine(resolve(stranded)[0], 8).failed) == ["cuda"]


def test_the_check_calls_init_from_features_on_the_device(gpu):
    class ThroughNumPy(pooler(lambda self, x, mask: x[:, 0])):
        def init_from_features(self, features):
            features.numpy()

    assert list(examine(resolve(ThroughNumPy)[0], 8).failed) == ["cuda"]


def test_the_callers_generator_is_left_alone(tmp_path, gpu):
    before = torch.cuda.get_rng_state()
    benchmark.check("trn:width=4", quiet=True)
    build("folder", source=making.video_folder(tmp_path / "raw", 2), extractor="pixels", out=tmp_path / "ds")
    assert torch.equal(before, torch.cuda.get_rng_state())


def test_a_run_refuses_operations_that_would_not_repeat(gpu):
    prepare(torch.device("cuda"), 1)
    assert torch.are_deterministic_algorithms_enabled() and not torch.is_deterministic_algorithms_warn_only_enabled()


def test_a_run_resumes_with_the_devices_generator(clips, tmp_path, monkeypatch, gpu, as_large):
    monkeypatch.setenv("POOLBENCH_CHECKPOINT_SECONDS", "0")
    settings, started, epoch = QUICK | {"protocol": "standard:patience_updates=4,lr=0.003"}, [], Trainer._epoch
    [straight] = benchmark.run(clips, "attention:hidden=4", out=tmp_path / "straight", **settings)

    def interrupted(self, number, *arguments):
        started.append(number)
        if started == [1, 2, 3]:
            raise KeyboardInterrupt
        return epoch(self, number, *arguments)

    monkeypatch.setattr(Trainer, "_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        benchmark.run(clips, "attention:hidden=4", out=tmp_path / "resumed", **settings)
    [resumed] = benchmark.run(clips, "attention:hidden=4", out=tmp_path / "resumed", **settings)
    assert started[:5] == [1, 2, 3, 3, 4] and outcome(resumed) == outcome(straight)


def test_the_front_end_for_images(tmp_path, gpu):
    build("mnist", source=making.idx_folder(tmp_path / "raw", 20, 10), out=tmp_path / "ds")
    [record] = benchmark.run(tmp_path / "ds", "netvlad:clusters=2", epochs=2, out=tmp_path / "results", **QUICK)
    assert record.device == "cuda" and len(record.curve) == 2


def test_the_spatial_front_end_and_a_model_that_is_saved_for_the_cpu(tmp_path, gpu):
    build("folder", **making.feature_folder(tmp_path / "raw", shape=(2, 2, 8)), out=tmp_path / "ds")
    settings = {"spatial": "neural-bof:codewords=6", "protocol": "standard:lr=0.02", "epochs": 20, "save": True}
    [record] = benchmark.run(tmp_path / "ds", "max", out=tmp_path / "results", **settings, **QUICK)
    [[(best, _)]] = benchmark.predict(tmp_path / "results", tmp_path / "raw/c/11-0.npy", top=1).values()
    assert (record.device, best) == ("cuda", "c")


@pytest.mark.parametrize("kind", ["timm", "plug-in"])
def test_extraction_agrees_with_the_cpu(tmp_path, kind, request):
    if kind == "timm":
        torch.save(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "weights.pth")
        extractor = f"test_resnet:weights={weights},side=32"
    else:
        code = "import torch\nclass Colours(torch.nn.Linear):\n    def __init__(self): super().__init__(3, 4)\n"
        code += "    def forward(self, frames): return super().forward(frames.float().mean((1, 2)))\n"
        extractor = str(making.write(tmp_path / "colours.py", code))
    settings = {"source": making.video_folder(tmp_path / "raw", 2), "extractor": extractor}
    build("folder", device="cpu", out=tmp_path / "cpu", **settings)
    request.getfixturevalue("gpu")
    devices = set()
    with nn.modules.module.register_module_forward_hook(lambda module, x, y: devices.add(y.device.type)):
        build("folder", out=tmp_path / "cuda", **settings)
    expected, found = (BuiltDataset(tmp_path / device).mapped_steps for device in ("cpu", "cuda"))
    assert "cuda" in devices and np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)
