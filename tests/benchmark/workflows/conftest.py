import pytest

from benchmark.diagnostics import latency_memory, stress
from leaderboard import submission_format
from tests import making
from tests.benchmark.workflows.lab import SUITE, write_series


@pytest.fixture
def lab(tmp_path, monkeypatch, fresh_cache, in_process):
    """A working folder with a lab's suite and its downloads. Nothing is published, and no figure is drawn."""
    making.feature_folder(tmp_path / "data/old/2019/Toy-Clips", classes="abc", subjects=6)
    write_series(tmp_path / "data/UEA")
    making.write(tmp_path / "lab.toml", SUITE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(submission_format, "PUBLISHED", tmp_path / "published")
    monkeypatch.setattr("leaderboard.reports.assemble.FIGURES", {})
    monkeypatch.setattr("leaderboard.reports.assemble.OVERALL_FIGURES", {})
    monkeypatch.setattr(stress, "MOST_EXAMPLES", 2)
    monkeypatch.setattr(latency_memory.measure_costs.__wrapped__, "__defaults__", ((4,),))
    return tmp_path
