import torch
from torch import Tensor, nn

from benchmark.contract import last_step


class LSTM(nn.Module):
    """The last output of a long short-term memory."""

    citation = "Hochreiter and Schmidhuber, Long Short-Term Memory, Neural Computation, 1997"
    search_space = {"units": [128, 256, 512, 1024]}

    def __init__(self, in_dim: int, units: int = 512) -> None:
        super().__init__()
        self.out_dim = units
        self.cell = nn.LSTM(in_dim, units, batch_first=True)
        with torch.no_grad():
            self.cell.get_parameter("bias_ih_l0")[units : 2 * units] = 1  # The forget gate starts open.

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return last_step(self.cell(x)[0], mask)
