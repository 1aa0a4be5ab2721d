import pytest

import benchmark
from tests.making import write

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
    write(folder / "gains.py", "GAIN = 1\n")
    methods = [write(folder / "ends.py", POOLER), "mean", "max", "segments:parts=2,3"]
    benchmark.run(joins, methods, epochs=12, precision="float32", out=folder / "results", quiet=True)
    return folder / "results"
