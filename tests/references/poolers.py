"""Poolers transcribed from their papers, for one unpadded sequence (time, width). Slow on purpose."""

import torch


def rebof(x, inputs, recurrent):
    """Equations 8 to 13, times K. `x` may also be (time, batch, width)."""
    (w_r, w_z, v), (u_r, u_z, v_h) = inputs, recurrent
    size = len(v)
    state, states = x.new_full((*x.shape[1:-1], size), 1 / size), []
    for step in x:
        reset = torch.sigmoid(step @ w_r.T + state @ u_r.T)
        update = torch.sigmoid(step @ w_z.T + state @ u_z.T)
        similarity = torch.sigmoid(step @ v.T + (reset * state) @ v_h.T)
        state = (1 - update) * state + update * similarity / similarity.sum(-1, keepdim=True)
        states.append(state)
    return size * torch.stack(states).mean(0)


def linear_bof(x, codebook):
    similarity = (x @ codebook.T).abs()
    return len(codebook) * (similarity / similarity.sum(-1, keepdim=True)).mean(0)


def neural_bof(x, codebook, sharpness):
    return torch.softmax(-(x[:, None] - codebook).norm(dim=2) * sharpness, 1).mean(0)
