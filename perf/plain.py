"""What a researcher would write instead: materialised joins, one seed after another, and nothing of poolbench.

python -m perf.plain ARRAYS METHODS EPOCHS SEEDS STYLE [DEVICE]

STYLE is `float32`, or `autocast` for bfloat16, fused Adam and, with `compiled`, torch.compile on ReBoF's step.
"""

import runpy
import sys

import numpy as np
import torch
from torch import nn


class Mean(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.out_dim = width

    def forward(self, x, mask):
        return x.mean(1)


class LinearBoF(nn.Module):
    def __init__(self, width, size=512):
        super().__init__()
        self.out_dim, self.codebook = size, nn.Linear(width, size, bias=False)

    def forward(self, x, mask):
        similarity = self.codebook(x).abs()
        return self.out_dim * (similarity / similarity.sum(2, keepdim=True)).mean(1)


class GRU(nn.Module):
    def __init__(self, width, size=512):
        super().__init__()
        self.out_dim, self.gru = size, nn.GRU(width, size, batch_first=True)

    def forward(self, x, mask):
        return self.gru(x)[0][torch.arange(len(x)), mask.sum(1) - 1]


class ReBoF(nn.Module):
    def __init__(self, width, size=512, compiled=False):
        super().__init__()
        self.out_dim = size
        self.inputs = nn.ParameterList(nn.init.xavier_uniform_(torch.empty(width, size)) for _ in range(3))
        self.recurrent = nn.ParameterList(nn.init.orthogonal_(torch.empty(size, size)) for _ in range(3))
        self.step = torch.compile(rebof_step) if compiled else rebof_step

    def forward(self, x, mask):
        state, states = x.new_full((len(x), self.out_dim), 1 / self.out_dim), []
        for step in x.unbind(1):
            states.append(state := self.step(step, state, *self.inputs, *self.recurrent))
        return self.out_dim * (torch.stack(states, 1) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def rebof_step(x, state, w_r, w_z, v, u_r, u_z, v_h):
    reset, update = (x @ w_r + state @ u_r).sigmoid(), (x @ w_z + state @ u_z).sigmoid()
    similarity = (x @ v + (reset * state) @ v_h).sigmoid()
    return (1 - update) * state + update * similarity / similarity.sum(1, keepdim=True)


POOLERS = {"mean": Mean, "linear-bof": LinearBoF, "gru": GRU, "rebof": ReBoF}


class Learner:
    def __init__(self, method, style, width, classes, device="cpu", **size):
        if method.endswith(".py"):
            [cls] = [item for item in runpy.run_path(method).values() if isinstance(item, type)]
        else:
            cls, size = POOLERS[method], size | ({"compiled": True} if (method, style) == ("rebof", "compiled") else {})
        self.pooler, self.is_tuned, self.device = cls(width, **size).to(device), style != "float32", device
        head = nn.Linear(self.pooler.out_dim, 512), nn.ReLU(), nn.Dropout(0.5), nn.Linear(512, classes)
        self.head = nn.Sequential(*head).to(device)
        self.optimiser = torch.optim.Adam(
            [*self.pooler.parameters(), *self.head.parameters()], fused=self.is_tuned or None
        )

    def logits(self, x, mask=None):
        mask = torch.ones(x.shape[:2], dtype=torch.bool, device=x.device) if mask is None else mask
        with torch.autocast(self.device, torch.bfloat16, enabled=self.is_tuned):
            return self.head(self.pooler(x, mask)).float()

    def update(self, x, labels, mask=None):
        loss = nn.functional.cross_entropy(self.logits(x, mask), labels, label_smoothing=0.1)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()


def main(arrays, methods, epochs, seeds, style, device="cpu"):
    train, labels, test, answers = (torch.from_numpy(array).to(device) for array in np.load(arrays).values())
    train, test = train.float(), test.float()
    shift = train.mean((0, 1))
    scale = train.sub_(shift)[::10].square().mean().rsqrt()
    train, test = train.mul_(scale), test.sub_(shift).mul_(scale)
    for method in methods.split(","):
        for seed in range(int(seeds)):
            torch.manual_seed(seed)
            learner = Learner(method, style, train.shape[2], int(labels.max()) + 1, device)
            for batch in (batch for _ in range(int(epochs)) for batch in torch.randperm(len(train)).split(64)):
                learner.update(train[batch], labels[batch])
            learner.head.eval()
            with torch.no_grad():
                predicted = torch.cat([learner.logits(x).argmax(1) for x in test.split(128)])
            print(method.rpartition("/")[2].removesuffix(".py"), 100 * (predicted == answers).float().mean().item())


if __name__ == "__main__":
    main(*sys.argv[1:])
