"""Dense descriptors, flow and saliency in vectorised NumPy, straight from their definitions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal


def correlate(image, taps, axis):
    """Along the rows (-2) or columns (-1), with replicated borders."""
    margin, size = len(taps) // 2, image.shape[axis]
    padding = [(0, 0)] * image.ndim
    padding[axis] = (margin, margin)
    padded = np.pad(image, padding, mode="edge")
    rest = (slice(None),) * (-axis - 1)
    return sum(tap * padded[(..., slice(i, i + size), *rest)] for i, tap in enumerate(taps) if tap)


def horn_schunck(earlier, later):
    dx = correlate(correlate(later, [-1, 0, 1], -1), [1, 2, 1], -2) / 8
    dy = correlate(correlate(later, [-1, 0, 1], -2), [1, 2, 1], -1) / 8
    dt, scale, flow = later - earlier, 1 + dx**2 + dy**2, np.zeros((2, *later.shape), later.dtype)
    for _ in range(10):
        p = np.pad(flow, [(0, 0)] * (flow.ndim - 2) + [(1, 1)] * 2, mode="edge")
        u, v = (p[..., :-2, 1:-1] + p[..., 2:, 1:-1] + p[..., 1:-1, :-2] + p[..., 1:-1, 2:]) / 4
        error = (dx * u + dy * v + dt) / scale
        flow = np.stack([u - dx * error, v - dy * error])
    return flow


def lucas_kanade(earlier, later):
    derivative, smooth = [tap / 12 for tap in (1, -8, 0, 8, -1)], [tap / 16 for tap in (1, 4, 6, 4, 1)]
    dx, dy, dt = correlate(later, derivative, -1), correlate(later, derivative, -2), later - earlier
    xx, xy, yy, xt, yt = (
        correlate(correlate(p, smooth, -1), smooth, -2) for p in (dx * dx, dx * dy, dy * dy, dx * dt, dy * dt)
    )
    tensor = np.stack([xx, xy, xy, yy], -1).reshape(*xx.shape, 2, 2)
    passing = (np.linalg.eigvalsh(tensor) >= 0.0039).sum(-1)
    flow, both, one = np.zeros((*xx.shape, 2), later.dtype), passing == 2, passing == 1
    flow[both] = -np.linalg.solve(tensor[both], np.stack([xt, yt], -1)[both][..., None])[..., 0]
    g = tensor[one].sum(-1)
    flow[one] = -g * ((xt + yt)[one] / (g**2).sum(-1))[:, None]
    return np.moveaxis(flow, -1, 0)


def gradient(images):
    field = np.zeros((2, *images.shape), images.dtype)
    field[0, :, 1:-1, 1:-1] = images[:, 1:-1, :-2] - images[:, 1:-1, 2:]
    field[1, :, 1:-1, 1:-1] = images[:, :-2, 1:-1] - images[:, 2:, 1:-1]
    return field


def _pooling(length, cell, dtype):
    count = length // cell
    weights = np.zeros((count, length), dtype)
    for index in range(count):
        offset = np.arange(count * cell) + 0.5 - (index + 0.5) * cell
        row = np.maximum(0, 1 - np.abs(offset) / cell)
        row[((index == 0) & (offset < 0)) | ((index == count - 1) & (offset > 0))] = 1
        weights[index, length % cell // 2 :][: count * cell] = row / row.sum()
    return weights


def descriptors(rgb, kind, cell=4, rate=6, flow=horn_schunck, dtype=np.float64):
    """(time, rows, columns, 144) from uint8 (frames, height, width, 3)."""
    grey = rgb[::rate].astype(dtype) @ np.array([299, 587, 114], dtype) / 255_000
    if kind in ("hog", "hmg"):
        field = gradient(grey if kind == "hog" else grey[:-1] - grey[1:])
    else:
        field = flow(grey[:-1], grey[1:])
        field = field if kind == "hof" else gradient(field[("mbhx", "mbhy").index(kind)])
    depth = 6 // rate
    layers, excess = divmod(field.shape[1], depth)
    across, down = field[:, excess // 2 : excess // 2 + layers * depth]
    magnitude, angle = np.sqrt(across**2 + down**2), np.arctan2(down, across) * (4 / np.pi)
    lower = np.floor(angle)
    upper_share, lower = (angle - lower) * magnitude, lower.astype(np.intp)[:, None] & 7
    votes = np.zeros((len(angle), 8, *angle.shape[1:]), dtype)
    np.put_along_axis(votes, lower, (magnitude - upper_share)[:, None], 1)
    np.put_along_axis(votes, (lower + 1) & 7, upper_share[:, None], 1)
    votes = votes.reshape(layers, depth, *votes.shape[1:]).sum(1) if depth > 1 else votes
    cells = _pooling(votes.shape[2], cell, dtype) @ votes @ _pooling(votes.shape[3], cell, dtype).T
    windows = sliding_window_view(cells, (2, 3, 3), (0, 3, 2))  # t, bin, row, column, then time, column, row
    return windows.transpose(0, 2, 3, 1, 4, 5, 6).reshape(layers - 1, *windows.shape[2:4], 144)


def saliency(image):
    """The printed and Hou's score of one (3, height, 64) image."""
    spectrum = fft.dctn(image, norm="ortho", axes=(1, 2))
    rebuilt = fft.idctn(np.where(np.abs(spectrum) > 1e-10, np.sign(spectrum), 0), norm="ortho", axes=(1, 2))
    window = signal.windows.gaussian(12, 2.88)
    kernel = np.outer(window, window) / window.sum() ** 2
    printed, hou = (signal.convolve2d(m, kernel)[6:-5, 6:-5] for m in (rebuilt.mean(0) ** 2, (rebuilt**2).mean(0)))
    return printed.sum(), ((hou - hou.min()) / np.ptp(hou)).sum() if np.ptp(hou) else 0.0
