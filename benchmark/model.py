"""Front end, pooler and classifier."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmark.sequences import Steps

HIDDEN_UNITS = 512


def has_fast_path(pooler: nn.Module) -> bool:
    """A subclass that overrides `forward` alone has left the fast path of its parent."""
    for cls in type(pooler).__mro__:
        if "embed_steps" in vars(cls) or "pool_steps" in vars(cls):
            return hasattr(pooler, "embed_steps") and hasattr(pooler, "pool_steps")
        if "forward" in vars(cls):
            break
    return False


class OnlyStep(nn.Module):
    """Stands in for a pooler where an encoder has already made the vector."""

    def __init__(self, in_dim: int) -> None:
        super().__init__()
        self.out_dim = in_dim

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return x[:, 0]


class Model(nn.Module):
    def __init__(self, front_end: Any, pooler: Any, classes: int, input_dropout: float = 0.0) -> None:
        """`front_end(x, mask)` returns the sequence and mask that the pooler sees. Frozen features need none."""
        super().__init__()
        self.front_end, self.pooler = front_end, pooler
        self.is_fast = front_end is None and has_fast_path(pooler)
        self.classifier = nn.Sequential(
            nn.Dropout(input_dropout),
            nn.Linear(pooler.out_dim, HIDDEN_UNITS),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(HIDDEN_UNITS, classes),
        )

    def pool(self, steps: Steps, rows: np.ndarray, real: np.ndarray) -> Tensor:
        mask = torch.from_numpy(real).to(steps.device)
        if self.is_fast:
            # Gathered with time as the outer axis, which is the order in which a recurrence reads it.
            distinct, places = np.unique(rows.T, return_inverse=True)
            # oneDNN compiles a kernel for each new shape, so the number of rows is rounded up.
            embedded = self.pooler.embed_steps(steps.take(np.resize(distinct, len(distinct) + -len(distinct) % 32)))
            gathered = embedded.index_select(0, torch.from_numpy(places.reshape(-1)).to(steps.device))
            return self.pooler.pool_steps(gathered.unflatten(0, rows.T.shape).transpose(0, 1), mask)  # type: ignore[no-any-return]
        x = steps.take(rows)
        if not real.all():
            x[~mask] = 0
        return self.pooler(*(self.front_end(x, mask) if self.front_end else (x, mask)))  # type: ignore[no-any-return]
