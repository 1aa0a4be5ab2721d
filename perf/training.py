"""One training step of ReBoF and GRU on Complex UCF's shapes (batch 64, 32 steps of 2,048, size 512), on one core.

On a CPU with bfloat16 instructions, ONEDNN_MAX_CPU_ISA=AVX2 shows what a CPU without them gets.
"""

import numpy as np
import torch
from torch import nn

from baselines.gru import GRU
from baselines.rebof import ReBoF
from benchmark.model import Model
from benchmark.protocols import Recipe
from benchmark.sequences import Sequences, Steps
from benchmark.training import Trainer
from datasets_builders.hardware import choose_precision
from perf.timing import compare, one_core, race, show
from tests.references.poolers import rebof

WIDTH, SIZE, BATCH, CLASSES = 2048, 512, 64, 90
RANDOM = np.random.default_rng(0)


def joins():
    """820 clips of 7 to 16 steps, looped to 16 and paired. The real ones average 11.4 steps."""
    lengths = RANDOM.integers(7, 17, 820)
    clips = [start + np.arange(16) % length for start, length in zip(lengths.cumsum() - lengths, lengths, strict=True)]
    pairs = [(a, b, i) for a in range(10) for b in range(10) if a != b for i in range(82)]
    rows = [np.concatenate([clips[82 * a + i], clips[82 * b + i]]) for a, b, i in pairs]
    features = np.abs(RANDOM.normal(0, 0.5, (lengths.sum(), WIDTH))).astype(np.float16)
    return features, Sequences.of(rows, [index // 82 for index in range(len(rows))])


class PlainReBoF(nn.Module):
    def __init__(self):
        super().__init__()
        start = ReBoF(WIDTH, SIZE)
        self.inputs, self.recurrent = (nn.ParameterList(w.detach().chunk(3)) for w in (start.inputs, start.recurrent))

    def forward(self, x):
        return rebof(x.transpose(0, 1), self.inputs, self.recurrent)


class PlainGRU(nn.GRU):
    def __init__(self):
        super().__init__(WIDTH, SIZE, batch_first=True)

    def forward(self, x):
        return super().forward(x)[1][0]


def plain_step(pooler, features, examples, autocast):
    model = nn.Sequential(pooler, nn.Linear(SIZE, 512), nn.ReLU(), nn.Dropout(0.5), nn.Linear(512, CLASSES))
    optimiser = torch.optim.Adam(model.parameters(), 1e-5)
    chosen = RANDOM.permutation(len(examples))[:BATCH]
    x = torch.from_numpy(features[examples.padded(chosen)[0]]).float()  # Its batch is ready-made, and costs it nothing.

    def step():
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            loss = nn.functional.cross_entropy(model(x), examples.labels[chosen])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def our_step(cls, features, examples, precision):
    steps = Steps(features, torch.device("cpu"))
    trainer = Trainer(Model(None, cls(WIDTH, SIZE), CLASSES), steps, Recipe(1e-5, BATCH), precision)
    pool = trainer.pooling(examples)

    def step():
        chosen = RANDOM.permutation(len(examples))[:BATCH]
        trainer.update(pool, chosen, examples.labels[chosen])

    return step


if __name__ == "__main__":
    one_core()
    data, rows = joins(), []
    precisions = list(dict.fromkeys([choose_precision("auto", "cpu"), "float32"]))
    for name, ours, plain, rival in (
        ("ReBoF", ReBoF, PlainReBoF, "plain loop"),
        ("GRU", GRU, PlainGRU, "torch.nn.GRU"),
    ):
        rivals = {f"{rival}, {p}": plain_step(plain(), *data, p == "bfloat16") for p in precisions}
        seconds = race(rivals | {f"poolbench {p}": our_step(ours, *data, p) for p in precisions}, rounds=9)
        for precision in precisions:
            fair = {key: value for key, value in seconds.items() if key.endswith(("float32", precision))}
            rows += compare(f"{name} step, {precision}", fair, f"poolbench {precision}")
    show(rows)
