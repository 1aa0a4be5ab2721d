"""What the gated recurrences share."""

import torch
from torch import Tensor, nn

from benchmark.contract import Stepwise, linear


def glorot_stack(count: int, size: int, in_dim: int) -> Tensor:
    return torch.cat([nn.init.xavier_uniform_(torch.empty(size, in_dim)) for _ in range(count)])


class GatedRecurrence(Stepwise):
    """Three input matrices, applied to all steps in one product, and three recurrent ones."""

    def __init__(self, in_dim: int, size: int) -> None:
        super().__init__()
        self.out_dim = size
        self.inputs = nn.Parameter(glorot_stack(3, size, in_dim))
        self.recurrent = nn.Parameter(torch.cat([nn.init.orthogonal_(torch.empty(size, size)) for _ in range(3)]))

    def embed_steps(self, steps: Tensor) -> Tensor:
        return linear(steps, self.inputs)


sigmoid_gradient = torch.ops.aten.sigmoid_backward
tanh_gradient = torch.ops.aten.tanh_backward
