"""A competent script for a suite, with nothing of poolbench. perf/suite.py writes the jobs that it reads.

python -m perf.plain_suite FOLDER

Each core takes one job at a time, the longest first. It uses fused AdamW, and pads a batch to its longest example.
"""

import runpy
import sys
import time
from copy import deepcopy
from multiprocessing import Pool
from pathlib import Path

import torch
from torch import nn

from perf.plain_poolers import HoistedReBoF


class Learner(nn.Module):
    def __init__(self, pooler, classes, dtype):
        super().__init__()
        self.pooler, self.dtype = pooler, dtype
        self.head = nn.Sequential(nn.Linear(pooler.out_dim, 512), nn.ReLU(), nn.Dropout(0.5), nn.Linear(512, classes))

    def start(self):
        matrices, others = ([each for each in self.parameters() if (each.ndim > 1) == kind] for kind in (True, False))
        groups = [{"params": matrices, "weight_decay": 0.05}, {"params": others, "weight_decay": 0}]
        self.optimiser = torch.optim.AdamW(groups, fused=True)
        return self

    def forward(self, x, mask):
        with torch.autocast(x.device.type, torch.bfloat16, self.dtype != torch.float32):
            pooled = self.pooler(x, mask).float()
            if self.training:
                shift = pooled.mean(0)
                scale = ((pooled - shift).square().mean() + 1e-12).rsqrt()
                if len(x) >= 16:
                    self.moments = shift.detach(), scale.detach()
            else:
                shift, scale = self.moments
            return self.head((pooled - shift) * scale).float()

    def update(self, x, mask, labels, rate):
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        self.optimiser.zero_grad()
        nn.functional.cross_entropy(self(x, mask), labels, label_smoothing=0.1).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1)
        self.optimiser.step()


def batches(steps, side, order, size=64):
    for chosen in order.split(size):
        lengths = side["lengths"][chosen, None]
        time = torch.arange(lengths.max())
        rows = side["rows"][side["starts"][chosen, None] + time.minimum(lengths - 1)]
        yield steps.index_select(0, rows.flatten()).unflatten(0, rows.shape), time < lengths, side["labels"][chosen]


@torch.no_grad()
def accuracy(learner, steps, side):
    chosen = batches(steps, side, side["lengths"].argsort())
    hits = sum((learner.eval()(x, mask).argmax(1) == labels).sum() for x, mask, labels in chosen)
    return 100 * hits.item() / len(side["labels"])


def work(path):
    """A stage trains at one rate from `first` to `last` epochs. The next one at that rate goes on from `constant`."""
    started, job = time.perf_counter(), torch.load(path)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(job["seed"])
    steps, train, kept = job["steps"], job["train"], {}
    if job["method"].endswith(".py"):
        [cls] = [item for item in runpy.run_path(job["method"]).values() if isinstance(item, type)]
    else:
        cls = HoistedReBoF
    untrained = Learner(cls(steps.shape[1], 128), job["classes"], steps.dtype)
    updates = -(-len(train["labels"]) // job["batch_size"])
    for rate, first, constant, last in job["stages"]:
        learner = kept.pop(rate) if first else deepcopy(untrained).start()
        for epoch in range(first, last):
            if epoch == constant:
                kept[rate] = deepcopy(learner)
            order = torch.randperm(len(train["labels"]))
            for update, batch in enumerate(batches(steps, train, order, job["batch_size"]), epoch * updates):
                share = min(1, (update + 1) / 31, (last * updates - update) / ((last - constant) * updates))
                learner.train().update(*batch, rate * share)
            if (epoch + 1) % job["interval"] == 0 or epoch + 1 == last:
                accuracy(learner, steps, job["validation"])
    return job["task"], accuracy(learner, steps, job["test"]), time.perf_counter() - started


if __name__ == "__main__":
    with Pool() as pool:
        for result in pool.imap_unordered(work, sorted(Path(sys.argv[1]).glob("*.pt"))):
            print(*result, sep="\t")
