"""Decoding, the feature cache and extractors."""

import os
import shutil
import signal
import time
from importlib.util import find_spec

import av
import numpy as np
import pytest
import timm
import torch
from PIL import Image

from datasets_builders import UserError, build, extraction, limits, load
from datasets_builders.decoding import Resize, count_frames, read_frames
from datasets_builders.extractors.registry import open_extractor
from datasets_builders.extractors.resnext3d import ResNeXt3D
from datasets_builders.extractors.steps import StepJob
from datasets_builders.hardware import choose_precision
from datasets_builders.reading import BuiltDataset
from datasets_builders.sampling import Sampling
from tests import making
from tests.making import numbered_frames, video, write

QUICK = {"extractor": "pixels:side=2", "folds": 2, "workers": 1}


def features(folder):
    return {row["id"]: row["features"] for split in load(folder).values() for row in split}


def phone_video(path, times, rotation=0):
    """Bright in its stored top left corner."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=32, height=16)
        stream.set_display_rotation(rotation)
        for pts in times:
            picture = np.zeros((16, 32, 3), np.uint8)
            picture[:8, :16] = 255
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = pts
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def test_real_folders_build(tmp_path):
    def grey(count, *size):
        return [np.full((*size, 3), 100, np.uint8)] * count

    first, second = tmp_path / "raw/Café [1]", tmp_path / "raw/b c"
    video(first / "GREY.AVI", grey(3, 24, 32), "ffv1", "gray")
    video(first / "ten bit.mkv", grey(4, 24, 32), "ffv1", "yuv420p10le")
    video(first / "odd.avi", grey(5, 17, 31))
    video(second / "one frame.avi", grey(1, 24, 32))
    phone_video(second / "variable.mp4", [0, 1, 9, 10, 50, 51])
    phone_video(second / "turned.mov", [0, 1], rotation=-90)
    (second / "frames").mkdir()
    for number in (10, 9, 100):
        Image.new("L", (8, 8), number).save(second / f"frames/img{number}.png")
    for junk in (".DS_Store", "Thumbs.db", "._odd.avi", "__MACOSX/x.avi", "notes.txt"):
        write(first / junk, "junk")
    build("folder", source=tmp_path / "raw", out=tmp_path / "ds", **QUICK)
    found = {name.split("/")[1]: steps for name, steps in features(tmp_path / "ds").items()}
    lengths = {"GREY": 3, "ten bit": 4, "odd": 5, "one frame": 1, "variable": 6, "turned": 2, "frames": 3}
    assert {name: len(steps) for name, steps in found.items()} == lengths
    assert all(np.abs(255 * found[name] - 100).max() < 4 for name in list(lengths)[:4])
    assert (255 * found["frames"][:, 0]).round().tolist() == [9, 10, 100]
    # A quarter turn clockwise takes the top left corner to the top right.
    assert [found[name][0].reshape(4, 3).sum(1).argmax() for name in ("variable", "turned")] == [0, 1]


@pytest.mark.parametrize("decoder", ["pyav", "decord"])
def test_decoders_return_the_frames_that_were_asked_for(tmp_path, decoder):
    path = video(tmp_path / "numbered.avi", numbered_frames(120))
    if decoder == "decord" and not find_spec("decord"):
        pytest.skip("decord has no wheel for this platform")
    frames = extraction.Video(path, decoder, worker := extraction.Worker()).read([0, 33, 64, 119], Resize())
    assert [frame[0, 0, 0] for frame in frames] == [0, 33, 64, 119]
    worker.close()


@pytest.mark.parametrize("window", [1, 2, 16])
def test_only_whole_windows_become_steps(tmp_path, window):
    class FrameNumbers:
        def __call__(self, frames):
            return frames[..., 0, 0, 0].reshape(len(frames), -1)

    FrameNumbers.window, worker = window, extraction.Worker()
    job, inside = StepJob(FrameNumbers(), {}, Sampling("windows", 3), "cpu", "float32"), {1: [8], 2: [4, 12]}
    for length in (1, 9, 15, 16, 21, 27, 28, 39, 40, 70):
        path = video(tmp_path / f"{length}.avi", numbered_frames(length))
        starts = [start for start in (0, 12, 24) if start + 16 <= length] or [0]
        expected = [[(start + offset) % length for offset in inside.get(window, range(16))] for start in starts]
        assert np.concatenate(list(job(extraction.Video(path, "pyav", worker)))).tolist() == expected
    worker.close()


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    with av.open(str(path := tmp_path / "tagged.avi"), "w") as container:
        container.metadata["title"] = "XXXXXXXX"
        stream = container.add_stream("mpeg4", rate=25, width=32, height=24)
        container.mux([*stream.encode(av.VideoFrame(32, 24, "yuv420p")), *stream.encode()])
    path.write_bytes(path.read_bytes().replace(b"XXXXXXXX", b"\xff\xfe" * 4))
    assert list(count_frames(path, None)) == [1]


def test_all_bad_videos_are_named_and_nothing_is_decoded_twice(tmp_path, fresh_cache, capsys):
    source = making.video_folder(tmp_path / "raw", takes=3)
    write(source / "down/8.avi", "not a video")
    write(source / "down/9.mp4", "")
    odd = video(source / "down/7.avi", numbered_frames(2), "mpeg4", "yuv420p")
    odd.write_bytes(odd.read_bytes().replace(b"FMP4", b"ZZZZ"))
    with pytest.raises(UserError, match=r"(?s)7\.avi[^\n]*no decoder for its codec.*8\.avi.*9\.mp4"):
        build("folder", source=source, out=tmp_path / "ds", **QUICK)
    assert not (tmp_path / "ds").exists()
    for path in (odd, source / "down/8.avi", source / "down/9.mp4"):
        path.unlink()
    first = build("folder", source=shutil.move(source, tmp_path / "moved"), out=tmp_path / "ds", **QUICK)
    assert "0 videos to decode, 6 in the cache" in capsys.readouterr().err

    changed = tmp_path / "moved/down/0.avi"
    before = changed.stat()
    os.utime(video(changed, numbered_frames(4)), ns=(before.st_atime_ns, before.st_mtime_ns))
    second = build("folder", source=tmp_path / "moved", out=tmp_path / "ds", **QUICK)
    assert "1 videos to decode" in capsys.readouterr().err and len(features(tmp_path / "ds")["down/0"]) == 4
    third = build("folder", source=tmp_path / "moved", out=tmp_path / "ds", **QUICK | {"extractor": "pixels:side=3"})
    assert "6 videos to decode" in capsys.readouterr().err
    assert len({first.fingerprint, second.fingerprint, third.fingerprint}) == 3

    for entry in (fresh_cache / "features").iterdir():
        entry.write_bytes(entry.read_bytes()[:-20])
    again = build("folder", source=tmp_path / "moved", out=tmp_path / "ds", **QUICK | {"workers": 2})
    assert (again.fingerprint, again.features_hash) == (second.fingerprint, second.features_hash)


def test_a_decoder_that_hangs_or_crashes_costs_a_named_error(tmp_path, fresh_cache, monkeypatch):
    def faulty(source, *arguments):
        if source.name == "2.avi" and source.parent.name == "down":
            time.sleep(600)
        if source.name == "3.avi" and source.parent.name == "down":
            os.kill(os.getpid(), signal.SIGABRT)
        return count_frames(source, *arguments)

    monkeypatch.setattr(extraction, "count_frames", faulty)
    monkeypatch.setattr(limits, "DECODER_SILENCE_SECONDS", 5)
    with pytest.raises(UserError, match=r"(?s)2\.avi: .*hung.*3\.avi: .*(died|exited)"):
        build("folder", source=making.video_folder(tmp_path / "raw", takes=4), out=tmp_path / "ds", **QUICK)
    assert len(list((fresh_cache / "features").iterdir())) == 6


def test_a_plug_in_extractor_is_rerun_when_it_is_edited(tmp_path):
    source = making.video_folder(tmp_path / "raw", takes=2)
    code = "class Colour:\n    window = 2\n    def __call__(self, x): return x.float().mean((1, 2, 3)) * {}\n"
    for factor in (1, 2):
        plug_in = write(tmp_path / "colour.py", code.format(factor))
        build("folder", source=source, out=tmp_path / f"ds{factor}", **QUICK | {"extractor": str(plug_in)})
    once, twice = (BuiltDataset(tmp_path / f"ds{factor}") for factor in (1, 2))
    assert once.manifest.commands[0][-1] == "colour.py" and once.manifest.step_shape == [3]
    np.testing.assert_array_equal(2 * once.mapped_steps, twice.mapped_steps)


def extract(spec, frames, precision="float32"):
    job, _ = open_extractor(spec, Sampling("windows", 16), "cpu", precision)
    job.warm_up()
    with torch.inference_mode():
        return job.extractor(frames).float()


@pytest.mark.parametrize("name", ["inception_v3", "resnet18", "efficientnet_b0", "vit_tiny_patch16_224"])
@torch.no_grad()
def test_rewritten_networks_equal_timms_own(tmp_path, name):
    torch.manual_seed(0)
    config = (model := timm.create_model(name)).pretrained_cfg
    frames = torch.randint(256, (2, *config["input_size"][1:], 3), dtype=torch.uint8)
    x = ((frames / 255 - torch.tensor(config["mean"])) / torch.tensor(config["std"])).permute(0, 3, 1, 2)
    for module in model.modules():
        module.momentum = 1.0
    model(x)  # Gives batch normalisation statistics that are not the identity.
    torch.save(model.eval().state_dict(), tmp_path / "weights.pth")
    model.reset_classifier(0)
    expected, spec = model(x), f"{name}:weights={tmp_path / 'weights.pth'}"
    assert (extract(spec, frames) - expected).norm() < 2e-3 * expected.norm()
    found, maps = extract(f"{spec},output=map", frames), model.forward_features(x)
    expected = maps.permute(0, 2, 3, 1) if maps.ndim == 4 else maps[:, 1:]
    assert (found - expected).norm() < 2e-3 * expected.norm()


def test_resnext_loads_the_authors_key_layout_and_only_tensors(tmp_path):
    torch.manual_seed(0)
    model = ResNeXt3D().eval()
    state = {f"module.{key}": value for key, value in model.state_dict().items() if "num_batches" not in key}
    state |= {"module.fc.weight": torch.zeros(101, 2048), "module.fc.bias": torch.zeros(101)}
    assert state["module.layer3.22.conv2.weight"].shape == (512, 16, 3, 3, 3)
    assert state["module.layer1.0.downsample.0.weight"].shape == (256, 64, 1, 1, 1)
    with_kinetics_head = sum(parameter.numel() for parameter in model.parameters()) + 2049 * 400
    assert round(with_kinetics_head / 1e6, 2) == 48.34
    torch.save({"arch": "resnext-101", "state_dict": state}, path := tmp_path / "checkpoint.pth")
    frames = torch.randint(256, (1, 16, 48, 48, 3), dtype=torch.uint8)
    with torch.no_grad():
        expected = model((frames - torch.tensor([114.7748, 107.7354, 99.4750])).permute(0, 4, 1, 2, 3))
    torch.testing.assert_close(extract(f"resnext101-3d:weights={path}", frames), expected, rtol=1e-3, atol=1e-5)
    torch.save({"state_dict": {}, "more": Resize()}, path)
    with pytest.raises(UserError, match="more than tensors"):
        extract(f"resnext101-3d:weights={path}", frames)


def test_default_backbone_gives_the_published_features(data):
    path = next((data / "ucf101/UCF-101/Archery").iterdir())
    expected = torch.from_numpy(np.load(next((data / "ucf101/inception-features").rglob(f"{path.stem}.npy")))[:3])
    frames = [frame for frame in read_frames(path, [8, 20, 32], Resize((299, 299)), "pyav") if frame is not None]
    found = extract("inception_v3.tv_in1k", torch.from_numpy(np.stack(frames)), choose_precision("auto", "cpu"))
    assert torch.cosine_similarity(found, expected.float()).min() > 0.985


def test_a_transformers_video_model_from_a_folder(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.VideoMAEModel(transformers.VideoMAEConfig(image_size=32, num_frames=4, **sizes)).eval()
    processor = transformers.VideoMAEImageProcessor(do_resize=False, do_center_crop=False)
    for part in (model, processor):
        part.save_pretrained(tmp_path / "tiny")
    frames = torch.randint(256, (1, 4, 32, 32, 3), dtype=torch.uint8)
    expected = model(**processor(list(frames[0].numpy()), return_tensors="pt")).last_hidden_state.mean(1)
    torch.testing.assert_close(extract(f"transformers:{tmp_path / 'tiny'}", frames), expected, rtol=1e-3, atol=1e-4)
