"""`bench`, on a lab's own small suite."""

import json
import shlex
import shutil

import pandas as pd
import pytest
import typer

import benchmark
import leaderboard
from benchmark import cli
from benchmark.commands.list_names import describe
from benchmark.workflows import builds
from datasets_builders import UserError
from datasets_builders.sources.downloads import Download
from leaderboard.records import RECORD_PATTERN
from tests import making
from tests.benchmark.workflows.lab import bench, write_series, write_zip

pytestmark = pytest.mark.usefixtures("lab")

IDEA = """
import torch

class Ends(torch.nn.Module):
    def __init__(self, in_dim):
        super().__init__()
        self.out_dim = in_dim
        {start}

    def forward(self, x, mask):
        return x[torch.arange(len(x)), mask.sum(1) - 1] - x[:, 0]
"""


def idea(lab, start=""):
    return making.write(lab / "idea.py", IDEA.format(start=start))


def carry_out(command):
    typer.main.get_command(cli.app).main(shlex.split(command)[1:], standalone_mode=False)


def test_the_score_is_the_mean_over_tasks_and_report_gives_the_same_table(lab):
    overall = bench(["mean", "max"]).set_index("method")
    summary = pd.read_csv(lab / "out/report/summary.csv")
    assert overall.score.to_dict() == pytest.approx(summary.groupby("method").accuracy_mean.mean().to_dict())
    assert set(overall.tasks) == {3}
    shutil.rmtree(lab / "cache")
    leaderboard.report("out/results", out="again", highlight="mean,max", quiet=True)
    for name in ("overall.csv", "main-table.tex"):
        assert (lab / "again" / name).read_bytes() == (lab / "out/report" / name).read_bytes()


def test_a_method_is_ranked_among_the_published_rows(lab, capsys):
    settings = {"tasks": "waves", "seeds": 3, "epochs": 10}
    bench(["mean", "max"], out="theirs", **settings)
    benchmark.submit("theirs/results", name="baselines", out="published")
    capsys.readouterr()
    overall = bench(idea(lab), **settings)
    printed = capsys.readouterr().out
    assert "and ranks 1 of 3 methods (2 published)" in printed and "Beats (2): m" in printed
    assert "--baselines" not in printed and list(overall.is_published) == [False, True, True]


def test_a_missing_task_is_named_with_how_to_get_it_and_the_others_run(lab, capsys):
    shutil.rmtree(lab / "data/old")
    assert bench("mean").tasks.item() == 1
    printed = capsys.readouterr().out
    assert "Cannot build clips, joined:" in printed and "from the lab's drive" in printed and "1 of 3 tasks" in printed


def test_an_unusable_source_is_named_and_the_others_run(lab, capsys):
    (lab / "data/old/2019/Toy-Clips/a/0-0.npy").unlink()
    assert bench("mean").tasks.item() == 1
    assert "a/0-0.npy" in capsys.readouterr().out


def test_a_build_that_fails_is_named_and_the_others_run(lab, capsys):
    making.write(lab / "data/old/2019/Toy-Clips/a/0-1.npy", "not an array")
    assert bench("mean").tasks.item() == 1
    assert "Cannot build clips, joined:" in (printed := capsys.readouterr().out) and "0-1.npy" in printed


def test_without_any_data_it_says_where_to_get_core_and_points_to_the_demo(lab):
    with pytest.raises(
        UserError, match=r"(?s)Cannot build pairs, buried, apart:.*UCF101\.rar.*allsigns.*poolbench demo"
    ):
        benchmark.bench("mean", data="data")
    assert not (lab / "core").exists()


def test_download_fetches_only_what_is_not_there(lab, monkeypatch):
    files, fetched = {path.name: path.read_bytes() for path in (lab / "data/UEA").iterdir()}, []
    archive = write_zip(lab / "server/Waves.zip", files)
    monkeypatch.setattr(Download, "fetch", lambda self, option: fetched.append(self.url) or archive)
    bench("mean", tasks="waves", download=True, estimate=True)
    assert not fetched
    shutil.rmtree(lab / "data/UEA")
    assert bench("mean", tasks="waves", download=True).tasks.item() == 1
    assert [url.rpartition("/")[2] for url in fetched] == ["Waves.zip"]


def test_a_task_is_built_once_for_all_output_folders(lab, monkeypatch):
    bench(pin=True)
    for name in ("build_listing", "join", "list_clips"):
        monkeypatch.setattr(builds, name, lambda *_, **__: pytest.fail("it was built again"))
    assert bench("mean", tasks="joined", out="other").tasks.item() == 1


def test_a_task_and_its_joins_are_built_again_when_a_file_changes(lab, capsys):
    bench("mean", tasks="joined")
    making.write(lab / "data/old/2019/Toy-Clips/a/0-0.npy", making.values(7, 5, 8).astype("float32"))
    bench("mean", tasks="joined")
    assert leaderboard.report("out/results", quiet=True).fingerprint.nunique() == 2


def test_a_second_command_does_only_the_runs_that_are_left(lab, capsys):
    bench("mean", tasks="waves", seeds=2)
    next((lab / "out/results").rglob(RECORD_PATTERN)).unlink()
    capsys.readouterr()
    bench("mean", tasks="waves", seeds=2)
    assert "1 runs to do, 1 finished" in capsys.readouterr().err


def test_the_estimate_comes_before_any_build(lab, capsys):
    assert bench("mean", estimate=True) is None
    assert "It takes roughly" in capsys.readouterr().err
    assert not (lab / "out").exists() and not list((lab / "cache").glob("datasets/*"))


def test_the_estimate_leaves_out_features_that_are_cached(lab):
    settings = {"source": making.video_folder(lab / "videos", takes=2), "extractor": "pixels", "folds": 2}
    first, second = (builds.Build(lab / "built", "folder", settings, builds.Machine(workers=1)) for _ in range(2))
    assert first.workload.build_seconds > 0 == second.workload.build_seconds


def test_tasks_that_run_in_separate_commands_add_up_in_the_results_folder(lab):
    bench("mean", tasks="clips")
    bench(["mean", "max"], tasks="waves")
    leaderboard.report("out/results", out="all", quiet=True)
    overall = pd.read_csv(lab / "all/overall.csv").set_index("method")
    assert overall.tasks.to_dict() == {"mean": 2, "max": 1} and overall.score.isna().to_dict() == {
        "mean": False,
        "max": True,
    }


def test_a_method_that_fails_on_one_task_gets_no_overall_score(lab, capsys):
    with pytest.raises(UserError, match="On waves"):
        bench(idea(lab, "assert in_dim > 1"), tasks="clips,waves")
    assert "idea has no overall score, because it has no result on waves" in capsys.readouterr().out
    assert pd.read_csv(lab / "out/report/overall.csv").score.isna().all()


def test_a_wrong_method_is_refused_before_any_build(lab):
    with pytest.raises(UserError, match="idea: it fails `poolbench check`"):
        bench(idea(lab, "self.out_dim += 1"))
    assert not list((lab / "cache").glob("datasets/*"))


def test_a_task_that_does_not_suit_the_method_is_left_out(lab, capsys):
    making.idx_folder(lab / "data/digits")
    extra = '[datasets.digits]\nbuilder = "mnist"\nfind.source.holds = ["train-images*"]\n'
    making.write(lab / "lab.toml", (lab / "lab.toml").read_text() + extra)
    assert bench("vlad:words=2", tasks="clips,digits").tasks.item() == 1
    assert "On digits: vlad:words=2 is not applicable" in capsys.readouterr().out


def test_the_suites_own_methods_run_beside_the_users(lab):
    making.write(lab / "lab.toml", 'methods = ["max"]\n' + (lab / "lab.toml").read_text())
    assert set(bench("mean", tasks="waves").method) == {"mean", "max"}


def test_baselines_run_as_the_suite_lists_them_and_a_tasks_additions_stay_out_of_the_overall_table(lab, monkeypatch):
    monkeypatch.setattr("benchmark.workflows.bench.registered", lambda _: ["max", "linear-bof"])
    suite = (lab / "lab.toml").read_text()
    making.write(lab / "lab.toml", f'baselines = ["linear-bof:codewords=auto"]\n{suite}baselines = ["linear-bof"]')
    overall = bench(baselines=True, tasks="clips,waves").set_index("method")
    assert overall.tasks.to_dict() == {"max": 2, "linear-bof:codewords=auto": 2}
    summary = leaderboard.report("out/results", quiet=True)
    assert len(summary) == 5 and list(summary.method).count("linear-bof") == 1
    records = [json.loads(path.read_text()) for path in (lab / "out/results").rglob(RECORD_PATTERN)]
    matched = [record for record in records if record["method"].endswith("auto")]
    assert all(record["parameters"]["codewords"] == record["model"]["output_size"] != 512 for record in matched)


def test_a_misspelt_baseline_is_refused(lab):
    making.write(lab / "lab.toml", 'baselines = ["gru:unit=auto"]\n' + (lab / "lab.toml").read_text())
    with pytest.raises(UserError, match="Did you mean units"):
        bench(baselines=True)


def test_joins_share_their_groups_and_other_sources_do_not(lab):
    bench("mean", tasks="waves")
    [stored] = (lab / "out/results").glob("*.suite.json")
    assert [task["source"] for task in json.loads(stored.read_text())["tasks"]] == ["clips", "clips", "waves"]


def test_files_that_differ_from_the_pins_are_named_one_by_one(lab, capsys):
    bench(pin=True)
    folder = lab / "data/old/2019/Toy-Clips"
    making.write(folder / "a/0-0.npy", making.values(7, 5, 8).astype("float32"))
    (folder / "b/1-1.npy").rename(folder / "b/extra.npy")
    making.write(folder / "labels.csv", (folder / "labels.csv").read_text().replace("b/1-1", "b/extra"))
    bench("mean", tasks="clips")
    expected = ["a/0-0 has other contents", "b/1-1 is absent", "b/extra is not among the pinned files"]
    assert "\n  ".join(expected) in capsys.readouterr().out
    assert list(pd.read_csv(lab / "out/report/differences.csv").difference) == expected


def test_another_split_of_the_pinned_files_is_noticed(lab, capsys):
    bench(pin=True)
    labels = lab / "data/old/2019/Toy-Clips/labels.csv"
    making.write(labels, labels.read_text().replace("s4,test", "s4,train"))
    bench("mean", tasks="clips")
    assert "its files match, but its fingerprint is" in capsys.readouterr().out


def test_a_build_that_differs_has_its_own_table_and_a_command_for_its_baselines(lab, capsys, monkeypatch):
    bench(pin=True)
    write_series(lab / "data/UEA", shift=100)
    assert bench("mean", tasks="clips,waves").tasks.item() == 1
    [command] = [line for line in capsys.readouterr().out.splitlines() if "--baselines" in line]
    monkeypatch.setattr("benchmark.workflows.bench.registered", lambda _: ["max"])
    carry_out(command)
    whole = pd.read_csv(lab / "out/report/lab-2-tasks-overall.csv").set_index("method")
    assert whole.tasks.to_dict() == {"mean": 2, "max": 2} and whole.score.notna().all()


def test_of_two_copies_the_pinned_one_is_used(lab, capsys):
    bench(pin=True, tasks="waves")
    write_series(lab / "data", shift=100)
    bench("mean", tasks="waves", estimate=True)
    assert f"waves: from {lab / 'data/UEA/Waves_TRAIN.ts'}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": "wavs"}, "Did you mean waves"),
        ({"suite": "cor"}, "Did you mean core"),
        ({"data": "nowhere"}, "nowhere does not exist"),
        ({"methods": []}, "Give --method"),
        ({"seeds": 0}, "--seeds must be"),
        ({"executor": "slum"}, "Did you mean slurm"),
        ({"pin": True}, "--pin only builds"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(UserError, match=message):
        bench(**{"methods": "mean"} | settings)


def test_list_names_the_suites_and_their_tasks():
    assert "papers" in (listed := describe("suites")) and "pairs, buried, apart" in listed
