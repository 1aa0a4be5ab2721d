"""`submit`, `verify` and the published rows."""

import gzip
import json
import re
import shlex
import shutil

import msgspec
import pytest

import benchmark
import leaderboard
from benchmark.submissions.rerun import allowed_difference
from datasets_builders import UserError
from leaderboard import submission_format
from leaderboard.collect import load_boards, load_standings
from leaderboard.reports.sections import Section
from leaderboard.reports.site.page import render_site
from leaderboard.stats.metrics import score
from tests import making
from tests.making import LAST, source, write


@pytest.fixture
def entry(results, tmp_path):
    return benchmark.submit(results, out=tmp_path / "submissions")


def rehash(entry):
    """As a careful forger would."""
    claims = json.loads((entry / submission_format.CLAIMS).read_text())
    claims["files"] = {name: submission_format.file_hash(name, (entry / name).read_bytes()) for name in claims["files"]}
    write(entry / submission_format.CLAIMS, json.dumps(claims))


def edit(entry, name, change):
    items = [json.loads(line) for line in gzip.decompress((entry / name).read_bytes()).splitlines()]
    for item in items:
        change(item)
    write(entry / name, gzip.compress("\n".join(map(json.dumps, items)).encode()))
    rehash(entry)


def replace_everywhere(entry, old, new):
    for name in (submission_format.RECORDS, submission_format.PREDICTIONS, submission_format.EXAMPLES):
        write(
            entry / name,
            gzip.compress(gzip.decompress((entry / name).read_bytes()).replace(old.encode(), new.encode())),
        )
    write(entry / submission_format.CLAIMS, (entry / submission_format.CLAIMS).read_text().replace(old, new))
    rehash(entry)


def test_a_submission_holds_the_method_and_its_helper(entry, results):
    packed = {path.name: path.read_bytes() for path in entry.rglob("*.py")}
    assert entry.name == "ends" and packed == {path.name: path.read_bytes() for path in results.parent.glob("*.py")}


def test_verify_runs_no_code_until_it_is_told_to_rerun(entry, joins, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MARKER", str(marker := tmp_path / "ran"))
    [[row]] = (submission.rows for submission in benchmark.verify(entry))
    assert row.status == leaderboard.report(entry).status.item() == "self-reported" and not marker.exists()
    benchmark.verify(entry.parent, rerun=True, datasets=[joins], mark=True)
    assert marker.exists() and "with the same predictions" in capsys.readouterr().out
    assert leaderboard.report(entry).status.item() == "verified"
    benchmark.verify(entry)


def test_a_tampered_score_fails(entry):
    original = (entry / submission_format.CLAIMS).read_text()
    write(entry / submission_format.CLAIMS, original.replace('"accuracy_mean": ', '"accuracy_mean": 1'))
    with pytest.raises(UserError, match="not those of the predictions"):
        benchmark.verify(entry)
    write(entry / submission_format.CLAIMS, original)
    edit(
        entry,
        submission_format.RECORDS,
        lambda record: record["metrics"].update(correct=record["metrics"]["correct"] - 1),
    )
    with pytest.raises(UserError, match="score of seed 0 is not that of its predictions"):
        benchmark.verify(entry)


def test_a_swapped_prediction_file_fails(entry, results):
    other = benchmark.submit(results, methods="mean", out=entry.parent)
    shutil.copy(other / submission_format.PREDICTIONS, entry)
    with pytest.raises(UserError, match="has another hash"):
        benchmark.verify(entry)
    rehash(entry)
    with pytest.raises(UserError, match="predictions of other runs"):
        benchmark.verify(entry)
    edit(entry, submission_format.PREDICTIONS, lambda item: item.update(run=item["run"].replace("mean", "ends")))
    with pytest.raises(UserError, match="not that of its predictions"):
        benchmark.verify(entry)


def test_a_wrong_fingerprint_fails_even_if_it_is_wrong_everywhere(entry):
    replace_everywhere(entry, submission_format.read_claims(entry).scores[0].fingerprint[:12], "5d1aa71c7c64")
    with pytest.raises(UserError, match="do not give the fingerprint 5d1aa71c7c64"):
        benchmark.verify(entry)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            submission_format.EXAMPLES,
            lambda table: table["folds"]["default"]["label"].reverse(),
            "do not give the fingerprint",
        ),
        (
            submission_format.RECORDS,
            lambda record: record["protocol_settings"].update(lr=0.5),
            "not those of the protocol",
        ),
        (submission_format.RECORDS, lambda record: record.update(tuning={"chosen": {}}), "best of the 0 trials"),
        (
            submission_format.RECORDS,
            lambda record: record.update(arguments=["--method", "ends.py:gain=2"]),
            "its label",
        ),
        (
            submission_format.RECORDS,
            lambda record: record.update(arguments=["--method", "../ends.py"]),
            "not a plain name",
        ),
        (submission_format.RECORDS, lambda record: record.update(protocol_settings={}), "not as `run` writes them"),
    ],
)
def test_other_forgeries_fail(entry, name, change, message):
    edit(entry, name, change)
    with pytest.raises(UserError, match=message):
        benchmark.verify(entry)


def test_edited_code_fails(entry):
    write(next(entry.rglob("gains.py")), "GAIN = 2\n")
    rehash(entry)
    with pytest.raises(UserError, match="packed code does not have the hash"):
        benchmark.verify(entry)


def test_made_up_predictions_pass_as_self_reported_and_fail_a_rerun(results, joins, tmp_path):
    forged = benchmark.submit(results, methods=["segments:parts=3"], name="forged", out=tmp_path)
    mean = benchmark.run(joins, "mean", epochs=12, precision="float32", out=results)[0]
    segments = submission_format.read_submission(forged).records[0]
    replace_everywhere(forged, segments.method, "mean")
    code = {"code_hash": mean.code_hash, "code": msgspec.to_builtins(mean.code)}
    edit(forged, submission_format.RECORDS, lambda record: record.update(code))
    benchmark.verify(forged)
    with pytest.raises(UserError, match="the rerun gives"):
        benchmark.verify(forged, rerun=True, datasets=[joins])


def test_picked_seeds_are_refused_and_a_tuned_method_is_accepted(joins, tmp_path, in_process):
    settings = {"epochs": 1, "tune": 2, "out": tmp_path / "results"}
    benchmark.run(joins, "mean", seeds=[0, 2, 7], **settings)
    with pytest.raises(UserError, match=r"its seeds are \[0, 2, 7\]"):
        benchmark.submit(tmp_path / "results", out=tmp_path / "submissions")
    assert not list((tmp_path / "submissions").iterdir())
    benchmark.run(joins, "mean", seeds=8, **settings)
    assert (
        submission_format.read_claims(benchmark.submit(tmp_path / "results", out=tmp_path / "submissions"))
        .scores[0]
        .seeds
        == 8
    )


def test_a_report_takes_published_rows_of_its_own_datasets(results, joins, clips, tmp_path, monkeypatch):
    monkeypatch.setattr(submission_format, "PUBLISHED", tmp_path / "published")
    benchmark.submit(results, methods=["ends", "mean"], name="theirs", out=tmp_path / "published")
    for dataset, expected in ((joins, {"ends": "self-reported", "mean": ""}), (clips, {"mean": ""})):
        benchmark.run(dataset, "mean", epochs=12, seeds=1, out=(own := tmp_path / str(len(expected))))
        assert leaderboard.report(own, published=True).set_index("method").status.to_dict() == expected
    assert "mean is worse than ends" in leaderboard.compare(tmp_path / "2", "mean", "ends", published=True)[0]


def test_every_committed_submission_verifies():
    rows = [row for submission in benchmark.verify() for row in submission.rows]
    assert len({row.first.fingerprint for row in rows}) >= 8


def test_the_commands_on_the_page_rebuild_a_published_row(data, tmp_path):
    boards = load_boards(None, published=True)
    [standings] = load_standings(None, boards)
    board = standings.boards["pendigits"]
    [row] = [row for row in board.rows if row.method == "mean"]
    page = render_site([Section("", [], standings=standings), Section("", [], board=board)], [])
    [command] = re.findall(r"<pre>(poolbench bench --method mean .*?)</pre>", page)
    shutil.copytree(data / "pendigits", tmp_path / "data")
    assert making.poolbench(*shlex.split(command.replace("~", str(tmp_path)))[1:], cwd=tmp_path).returncode == 0
    [again] = load_boards(tmp_path / "rerun/results")[0].rows
    assert again.first.fingerprint == row.first.fingerprint
    assert again.accuracy == pytest.approx(row.accuracy, abs=allowed_difference(len(board.ranking.labels)))


def improve(submission, seeds, count):
    """Correct `count` wrong predictions of each of those seeds, and make every score and hash fit."""
    read = submission_format.read_submission(submission)
    [table] = read.examples.values()
    labels = table.folds["default"].label
    for record in (record for record in read.records if record.seed in seeds):
        predicted = record.top_classes()
        for index in [index for index, label in enumerate(labels) if predicted[index] != label][:count]:
            predicted[index] = labels[index]
        record.predictions = msgspec.Raw(msgspec.json.encode({"labels": [[label] for label in predicted]}))
        record.metrics = score(predicted, labels, table.class_parts)
    for name, data in submission_format.pack(read.rows, [], [table], {}).items():
        write(submission / name, data)


@pytest.fixture
def blind(results, tmp_path):
    """A submission that has wrong predictions to correct."""
    return benchmark.submit(results, methods="mean", out=tmp_path)


def test_on_the_same_machine_one_edited_prediction_is_not_marked(blind, joins):
    improve(blind, seeds=[1], count=1)
    with pytest.raises(UserError, match="are the same, yet seed 1 gives other predictions"):
        benchmark.verify(blind, rerun=True, datasets=[joins], mark=True)
    assert leaderboard.report(blind).status.item() == "self-reported"


def test_on_another_machine_a_small_difference_passes(blind, joins, capsys):
    improve(blind, seeds=[0, 1, 2], count=2)
    edit(blind, submission_format.RECORDS, lambda record: record.update(machine="another"))
    benchmark.verify(blind, rerun=True, datasets=[joins])
    assert "within the 3.0 points allowed" in capsys.readouterr().out


def test_on_another_machine_a_large_spread_does_not_widen_the_margin(blind, joins):
    improve(blind, seeds=[0], count=9)
    improve(blind, seeds=[1, 2], count=2)
    edit(blind, submission_format.RECORDS, lambda record: record.update(machine="another"))
    with pytest.raises(UserError, match=r"explains at most 3\.0 points"):
        benchmark.verify(blind, rerun=True, datasets=[joins])


def test_a_row_of_two_tuning_choices_fails(joins, tmp_path, in_process):
    benchmark.run(joins, "mean", epochs=1, tune=2, out=tmp_path / "results")
    submission = benchmark.submit(tmp_path / "results", out=tmp_path)

    def choose_by_seed(record):
        best = record["seed"] % 2
        record["tuning"].update(chosen=record["tuning"]["tried"][best], validation_accuracy=[1 - best, best])

    edit(submission, submission_format.RECORDS, choose_by_seed)
    with pytest.raises(UserError, match="other code or tuning"):
        benchmark.verify(submission)


def test_a_sweep_on_the_test_set_is_declared(results, tmp_path, capsys):
    submission = benchmark.submit(results, methods="segments:parts=3", out=tmp_path)
    assert [score.method for score in submission_format.read_claims(submission).siblings] == ["segments"]
    leaderboard.report(submission)
    assert "also saw the test results of 1 other version(s)" in capsys.readouterr().out


def test_earlier_code_that_was_tested_is_declared(clips, tmp_path, in_process):
    for gain in (1, 2, 3):
        benchmark.run(
            clips, write(tmp_path / "idea.py", source(f"{gain} * {LAST}")), epochs=1, out=tmp_path / "results"
        )
    assert len(submission_format.read_claims(benchmark.submit(tmp_path / "results", out=tmp_path)).siblings) == 2
