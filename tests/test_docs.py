"""Every command and piece of code in the manual, in its order, on small generated data and for one epoch."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
import pytest
import typer

import leaderboard
from benchmark import cli
from benchmark.diagnostics import latency_memory, stress
from benchmark.training.trainer import Trainer
from datasets_builders.builders.ucf import PAPER_CLASSES
from leaderboard.collect import load_boards
from leaderboard.reports.tables import overview_table
from tests import making
from tests.making import write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ONLY_PARSED = re.compile(r"--download|--cuda-graphs|slurm|biisc|~/data")


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """What the manual takes a reader to have."""
    folder = tmp_path_factory.mktemp("downloads")
    write(folder / "ucfTrainTestlist/classInd.txt", "\n".join(f"{n} {name}" for n, name in enumerate(PAPER_CLASSES, 1)))
    for side, groups in (("train", (8, 9)), ("test", (1,))):
        stems = [f"{name}/v_{name}_g0{group}_c01" for name in PAPER_CLASSES for group in groups]
        write(folder / f"ucfTrainTestlist/{side}list01.txt", "".join(f"{stem}.avi\n" for stem in stems))
        for index, stem in enumerate(stems):
            making.video(folder / f"UCF-101/{stem}.avi", making.numbered_frames(1, mark=index + 50 * (side == "test")))
            write(folder / f"ucf-features/{stem}.npy", making.values(index + 50 * (side == "test"), 3, 8))
    rows = ["path,label,subject"]
    for label, take in ((label, take) for label in "ab" for take in range(4)):
        frames = ((255 * making.values(100 * ord(label) + take + time, 24, 32, 3)).astype("u1") for time in range(13))
        shutil.copy(making.video(folder / f"videos/{label}/{take}.avi", frames), folder / "clip.avi")
        rows.append(f"{label}/{take}.avi,{label},s{take}")
    write(folder / "labels.csv", "\n".join(rows))
    making.idx_folder(folder / "fashion")
    own_data(folder)
    return folder


def own_data(folder):
    """The forms of a reader's own data that docs/datasets.md lists."""
    clips = [(label, take, making.values(10 * ord(label) + take, 6, 4)) for label in "ab" for take in range(4)]
    for label, take, steps in clips:
        write(folder / f"features/{label}/{take}.npy", steps)
        write(folder / f"people/{'abcd'[take] * 3}/{label}/1.npy", steps)
        write(folder / f"gtea/features/{label}{take}.npy", steps.T)
        write(folder / f"gtea/groundTruth/{label}{take}.txt", "take\n" * 2 + "pour\n" * 4)
        for time, stream in enumerate(("rgb", "flow")):
            write(folder / f"streams/{label}/v{take}_{stream}.npy", steps + time)
            write(folder / f"poses/{label}/{take}/{time}.npy", steps + time)
    for take, side in enumerate(("train", "val", "test")):
        write(folder / f"annotations/{side}.txt", f"a/{take}.mp4 0\nb/{take}.mp4 1\n")
        write(folder / f"gtea/splits/{side}.split1.bundle", f"a{take}.txt\nb{take}.txt\n")
    write(folder / "study.csv", "file,emotion,who,room\n" + "".join(f"{c}/{n},{c},p{n},{n % 2}\n" for c, n, _ in clips))
    write(folder / "segments.csv", "path,label,start,end\n" + "".join(f"a/{n},x,0,1\na/{n},y,1,2\n" for n in (0, 1)))
    np.savez(folder / "features.npz", **{f"{label}/{take}": steps for label, take, steps in clips})
    rows = [{"label": label, "features": steps} for label, _, steps in clips]
    datasets.Dataset.from_list(rows).save_to_disk(folder / "saved-dataset")


@pytest.fixture
def workspace(downloads, tmp_path, monkeypatch, in_process):
    start = Trainer.__init__

    def briefly(self, model, steps, recipe, *rest):
        start(self, model, steps, replace(recipe, epochs=1), *rest)

    monkeypatch.setattr(Trainer, "__init__", briefly)
    monkeypatch.setattr("datasets_builders.schema.sampling.STRIDE", 1)  # Exported videos are then short.
    monkeypatch.setattr(stress, "MOST_EXAMPLES", 10)
    monkeypatch.setattr(latency_memory.measure_costs.__wrapped__, "__defaults__", ((16,),))
    monkeypatch.chdir(shutil.copytree(downloads, tmp_path / "work"))


def carry_out(line):
    program, *arguments = shlex.split(line, comments=True)
    command = typer.main.get_command(cli.app)
    if program == "poolbench" and ONLY_PARSED.search(line):
        command.commands[arguments[0]].make_context(arguments[0], arguments[1:])
    elif program == "poolbench":
        assert not command.main(arguments, standalone_mode=False)
    else:
        assert program in ("cd", "git", "make", "pip", "python", "python3", "source"), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, workspace):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", text)):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.+)", linked.read_text("utf-8"), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]
    if "After `poolbench demo`" in text:
        carry_out("poolbench demo")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if named := re.match(r"# (\S+\.(py|toml))\n", code):
            write(Path(named[1]), code)
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                carry_out(line)


def test_notebook(workspace):
    namespace = {"__name__": "__main__"}
    for cell in json.loads((ROOT / "examples/new-pooler.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    assert {"Curves", "Curves:curves=6", "rebof"} <= set(leaderboard.report("results", published=True).method)


@pytest.mark.parametrize("page", ["README.md", "docs/leaderboard.md"])
def test_the_printed_leaderboard_is_the_committed_one(page):
    table = overview_table(load_boards(None, published=True, bootstrap=False))
    published = {method.removesuffix(" †"): [cell.lstrip("†") for cell in cells] for method, *cells in table.rows}
    printed = re.findall(r"^\| `([\w:=-]+)` \|(.* ± .*)\|$", (ROOT / page).read_text("utf-8"), re.M)
    assert len(printed) >= (len(published) if "docs" in page else 4)
    for method, cells in printed:
        assert set(re.findall(r"[\d.]+ ± [\d.]+", cells)) <= set(published[method])
