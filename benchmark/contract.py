"""What a method is, and the helpers that any method may use. docs/methods.md is the guide.

A **pooler** is a `torch.nn.Module` that needs no import from here:

- `__init__(self, in_dim, ...)` sets `self.out_dim`. Further parameters have defaults.
- `forward(x, mask)` takes `x` of shape (batch, time, in_dim) and a boolean `mask` of shape (batch, time) that is
  True on real steps. Padding is at the end. It returns (batch, out_dim) and leaves its inputs as they were.

Optional: `name`, `citation`, `family`, `search_space` (a list of values for each parameter that `--tune` may choose),
`init_from_features(features)`, which gets up to 50,000 training steps as
(n, in_dim) before training, the fast path that `Stepwise` describes, and two methods that shape training:

- `auxiliary_loss()` returns a scalar tensor from the last `forward`, which is added to the training loss. It leaves
  out padded steps. With a fast path, compute it in `pool_steps`, because training then never calls `forward`.
- `parameter_groups()` returns a list of dicts. Each has `params`, which are parameters of the pooler, and may have
  `lr_scale`, a multiple of the protocol's learning rate, and `weight_decay`. Other parameters train as usual.

An **encoder** has `fit(videos)`, which sees a fold's training `Videos` without labels, and `encode(video)`, which
turns a `Video` into a vector. Its constructor's parameters all have defaults. It sets `needs_saliency` if it ranks
videos by saliency.
"""

import torch
from torch import Tensor, nn

from benchmark.methods.matmul import linear, operand_type, product
from benchmark.methods.videos import Video, Videos
lazy from benchmark.kernels import loops
lazy from benchmark.kernels.gru import gru_states
lazy from benchmark.kernels.lstm import beats_torchs_lstm, lstm_states

__all__ = [
    "Stepwise",
    "Video",
    "Videos",
    "beats_torchs_lstm",
    "gru_states",
    "last_step",
    "linear",
    "loops",
    "lstm_states",
    "masked_mean",
    "mean_weights",
    "operand_type",
    "product",
    "require_end_padding",
    "reverse_steps",
]


class Stepwise(nn.Module):
    """The fast path, for a pooler that starts by treating each step on its own.

    Joins and looping repeat steps, so the harness calls `embed_steps` once for each distinct step of a batch.
    Any module with these two methods gets the same treatment. This class only saves writing `forward`.

    If `embed_steps` only ever multiplies its input by matrices, set `takes_operands = True`. The steps then come
    already rounded to the run's precision, instead of in float32.
    """

    def embed_steps(self, steps: Tensor) -> Tensor:
        """Map (n, in_dim) to (n, width). Each row of the result must depend only on the same row of `steps`."""
        raise NotImplementedError

    def pool_steps(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """Pool (batch, time, width) into (batch, out_dim)."""
        raise NotImplementedError

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        require_end_padding(mask)
        return self.pool_steps(self.embed_steps(x.flatten(0, 1)).unflatten(0, mask.shape), mask)


def require_end_padding(mask: Tensor) -> None:
    """Raise ValueError unless each row of `mask` has at least one real step, and all its padding at the end.

    >>> require_end_padding(torch.tensor([[True, True, False]]))
    """
    if mask.is_cuda and torch.cuda.is_current_stream_capturing():  # A CUDA graph cannot wait for an answer.
        return
    if mask.dtype != torch.bool or not (mask[:, 0].all() & (mask[:, :-1] >= mask[:, 1:]).all()):
        raise ValueError("mask must be boolean, and each row must start with its real steps (True). Pad at the end.")


def mean_weights(mask: Tensor, like: Tensor) -> Tensor:
    """Return (batch, time) weights that average the real steps. They have the type of `like`, but at least float32.

    >>> mean_weights(torch.tensor([[True, True, False]]), torch.empty(0))
    tensor([[0.5000, 0.5000, 0.0000]])
    """
    weights = mask.to(torch.promote_types(like.dtype, torch.float32))
    return weights / weights.sum(1, keepdim=True)


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Average `x`, of shape (batch, time, width), over its real steps.

    >>> masked_mean(torch.tensor([[[1.0], [3.0], [9.0]]]), torch.tensor([[True, True, False]]))
    tensor([[2.]])
    """
    return (x * mean_weights(mask, x)[..., None]).sum(1)


def last_step(x: Tensor, mask: Tensor) -> Tensor:
    """Return the last real step of `x`, which has the shape (batch, time, width) and its padding at the end.

    >>> last_step(torch.tensor([[[1.0], [3.0], [9.0]]]), torch.tensor([[True, True, False]]))
    tensor([[3.]])
    """
    return x[torch.arange(len(x), device=x.device), mask.sum(1) - 1]


def reverse_steps(x: Tensor, mask: Tensor) -> Tensor:
    """Reverse the real steps of `x`, of shape (batch, time, width). The padding stays at the end.

    >>> reverse_steps(torch.tensor([[[1.0], [3.0], [9.0]]]), torch.tensor([[True, True, False]])).flatten()
    tensor([3., 1., 9.])
    """
    time = torch.arange(x.shape[1], device=x.device)
    return x.take_along_dim(torch.where(mask, mask.sum(1, keepdim=True) - 1 - time, time)[..., None], 1)
