"""The operators in which the map has found errors, from their definitions, in NumPy.

Each takes torch's arguments, but honours only those that operators.py gives it.
"""

from typing import Any

import numpy as np

Array = Any


def logsumexp(x: Array, dim: int) -> Array:
    return np.log(np.exp(x).sum(dim))


def log_softmax(x: Array, dim: int, **_: Any) -> Array:
    return x - np.expand_dims(logsumexp(x, dim), dim)


def softmax(x: Array, dim: int, **_: Any) -> Array:
    return np.exp(log_softmax(x, dim))


def cosine_similarity(x: Array, y: Array, dim: int) -> Array:
    return (x * y).sum(dim) / np.sqrt((x * x).sum(dim) * (y * y).sum(dim))


def cdist(x: Array, y: Array, **_: Any) -> Array:
    return np.linalg.norm(x[:, None] - y, axis=-1)


def _standardized(x: Array, axes: Any) -> Array:
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def _by_channel(x: Array, weight: Array, bias: Array) -> Array:
    return np.moveaxis(np.moveaxis(x, 1, -1) * weight + bias, -1, 1)


def batch_norm(x: Array, *_: Any, weight: Array, bias: Array, **__: Any) -> Array:
    return _by_channel(_standardized(x, (0, *range(2, x.ndim))), weight, bias)


def group_norm(x: Array, groups: int, weight: Array, bias: Array, **_: Any) -> Array:
    return _by_channel(_standardized(x.reshape(len(x), groups, -1), 2).reshape(x.shape), weight, bias)


def layer_norm(x: Array, _shape: Any, weight: Array, bias: Array, **_: Any) -> Array:
    return _standardized(x, -1) if weight is None else _standardized(x, -1) * weight + bias


def nll_loss(x: Array, target: Array, **_: Any) -> Array:
    return -np.take_along_axis(x, target[:, None], 1).mean()


def cross_entropy(x: Array, target: Array, **_: Any) -> Array:
    return nll_loss(log_softmax(x, 1), target)


def kl_div(x: Array, target: Array, **_: Any) -> Array:
    return (target * (np.log(np.where(target > 0, target, 1)) - x)).sum() / len(x)


def ctc_loss(x: Array, target: Array, *_: Any, **__: Any) -> Array:
    """torch's gradient is that of this loss plus the sum of the probabilities, as if they were normalised."""
    labels = np.zeros(2 * target.size + 1, int)
    labels[1::2] = target[0]
    may_skip = np.r_[False, False, labels[2:] != labels[:-2]]
    paths = np.r_[0, np.full(len(labels) - 1, -np.inf)]
    for step in x[:, 0]:
        padded = np.r_[-np.inf, -np.inf, paths]
        skipped = np.where(may_skip, padded[:-2], -np.inf)
        paths = np.logaddexp.reduce([paths, padded[1:-1], skipped]) + step[labels]
    return (np.exp(x).sum() - np.logaddexp(*paths[-2:])) / target.size


def adaptive_avg_pool3d(x: Array, size: int) -> Array:
    return x.reshape(*x.shape[:2], *[size, x.shape[2] // size] * 3).mean((3, 5, 7))


def scaled_dot_product_attention(query: Array, key: Array, value: Array) -> Array:
    return softmax(query @ key.swapaxes(-1, -2) / np.sqrt(query.shape[-1]), -1) @ value


def getitem(x: Array, index: Array) -> Array:
    return x[index]


def embedding(index: Array, weight: Array, **_: Any) -> Array:
    return weight[index]


def embedding_bag(index: Array, weight: Array, **_: Any) -> Array:
    return weight[index].mean(1)


def index_add(x: Array, _dim: int, index: Array, source: Array) -> Array:
    return x + np.bincount(index, source, len(x))


def index_put(x: Array, indices: Any, source: Array, _accumulate: bool) -> Array:
    return index_add(x, 0, np.asarray(indices[0]), source)


def interpolate(x: Array, size: int, **_: Any) -> Array:
    length = x.shape[-1]
    return np.interp((np.arange(size) + 0.5) * length / size - 0.5, np.arange(length), x[0, 0])


def grid_sample(x: Array, grid: Array, **_: Any) -> Array:
    side = x.shape[-1]
    across, down = (
        np.maximum(0, 1 - np.abs((grid[0, :, :, axis, None] + 1) / 2 * (side - 1) - np.arange(side)))
        for axis in (0, 1)
    )
    return np.einsum("hwi,ij,hwj->hw", down, x[0, 0], across)
