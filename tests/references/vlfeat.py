"""VLFeat's encoders through ctypes. Debian ships the library as libvlfeat-dev."""

import ctypes
import ctypes.util
from ctypes import c_int, c_uint64, c_void_p

import numpy as np

_NAME = ctypes.util.find_library("vl")
library = ctypes.CDLL(_NAME) if _NAME else None
_FLOAT, _L2 = 1, 1
if library:
    library.vl_set_num_threads(c_uint64(1))
    library.vl_kmeans_new.restype = c_void_p


def _pointer(array):
    assert array.flags.c_contiguous and array.dtype in (np.float32, np.uint32)
    return array.ctypes.data_as(c_void_p)


def fisher(points, priors, means, variances, improved=False):
    words, width = map(c_uint64, means.shape)
    out = np.zeros(2 * means.size, np.float32)
    model = _pointer(means), width, words, _pointer(variances), _pointer(priors)
    library.vl_fisher_encode(
        _pointer(out), c_int(_FLOAT), *model, _pointer(points), c_uint64(len(points)), 3 * improved
    )
    return out


def vlad(points, centres, square_root=False):
    """L2-normalised, with VLFeat's own hard assignment."""
    words, width, count = *map(c_uint64, centres.shape), c_uint64(len(points))
    kmeans = c_void_p(library.vl_kmeans_new(_FLOAT, _L2))
    library.vl_kmeans_set_centers(kmeans, _pointer(centres), width, words)
    nearest, distances = np.zeros(len(points), np.uint32), np.zeros(len(points), np.float32)
    library.vl_kmeans_quantize(kmeans, _pointer(nearest), _pointer(distances), _pointer(points), count)
    library.vl_kmeans_delete(kmeans)
    assignments, out = np.zeros((len(points), len(centres)), np.float32), np.zeros(centres.size, np.float32)
    assignments[np.arange(len(points)), nearest] = 1
    data = _pointer(points), count, _pointer(assignments)
    library.vl_vlad_encode(_pointer(out), c_int(_FLOAT), _pointer(centres), width, words, *data, 2 * square_root)
    return out
