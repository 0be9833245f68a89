"""Euclidean distances that stay accurate for points that are close to each other and far from zero.

torch computes |a|² + |b|² - 2ab by a matrix product, which cancels for such points. Here the points are
centred first, and any pair that still cancels is recomputed from a - b. If many pairs would need that, the
product is done in float64.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from . import _stock, _usage

_IF_NECESSARY, _ALWAYS = "use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist"
_MOST_POINTS_WITHOUT_PRODUCT = 25
# By the matrix product's dtype: a squared distance below this fraction of |a|² has lost too many digits.
_CANCELLED = {torch.float32: 2.0**-2, torch.float64: 2.0**-24}
# The matrix product is in float32 only for points with this many coordinates. With fewer, too many pairs are
# close and must be recomputed. With more, float32's own sums drift.
_FOR_FLOAT32 = range(16, 2**13)
# Recomputing one pair from its differences costs about as much as this many pairs in float64.
_PAIR_COST = 100
# Squared distances are computed in tiles that fit in the cache, of about _TILE elements. The search for
# inaccurate ones takes the minimum of each _GROUP columns first.
_TILE, _FEWEST_ROWS, _GROUP = 2**20, 256, 64

_cdist: Any = getattr(torch, "cdist", None)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = _IF_NECESSARY) -> Tensor:
    """`torch.cdist`. A Euclidean distance whose square fits the dtype has a relative error of about 1e-5."""
    mode: dict[str, Any] = {} if compute_mode == _IF_NECESSARY else {"compute_mode": compute_mode}
    stock: Callable[..., Tensor] = partial(_cdist or torch.cdist, p=p, **mode)
    if not _uses_product(x1, x2, p, compute_mode):
        return stock(x1, x2)
    _usage.note("cdist")
    # Call torch's cdist on one pair of points, to raise its errors and to learn the dtype and batch shape.
    model = stock(x1.detach()[..., :1, :], x2.detach()[..., :1, :], compute_mode=_ALWAYS)
    if _stock.is_transformed() or _stock.is_forward_mode():
        return stock(x1, x2, compute_mode="donot_use_mm_for_euclid_dist")
    batch, dtype = model.shape[:-2], model.dtype if model.dtype == torch.float64 else torch.float32
    first, second = (x.to(dtype).expand(*batch, *x.shape[-2:]).reshape(-1, *x.shape[-2:]) for x in (x1, x2))
    shape = (*batch, x1.size(-2), x2.size(-2))
    return _Distances.apply(first, second).view(shape).to(model.dtype)  # type: ignore[no-untyped-call, no-any-return]


def _uses_product(x1: Tensor, x2: Tensor, p: float, compute_mode: str) -> bool:
    if _stock.RELEASE < (1, 4) or _stock.is_compiling() or p != 2:
        return False
    if not all(
        _stock.is_dense(x) and x.dim() > 1 and x.numel() and x.dtype in _stock.FLOATS for x in (x1, x2)
    ):
        return False
    is_many = max(x1.size(-2), x2.size(-2)) > _MOST_POINTS_WITHOUT_PRODUCT
    return compute_mode == _ALWAYS or (compute_mode == _IF_NECESSARY and is_many)


class _Distances(torch.autograd.Function):
    """Distances between points of shape (batch, rows, coordinates) and (batch, columns, coordinates)."""

    @staticmethod
    def forward(context: Any, first: Tensor, second: Tensor) -> Tensor:
        result = _distances(first, second)
        context.save_for_backward(first, second, result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        first, second, result = context.saved_tensors
        centre = _centre(first)
        # Append a coordinate of 1, so that each matrix product below also gives the sum of the weights.
        a, b = (
            torch.cat([x - centre, torch.ones_like(x[..., :1]).double()], -1)
            for x in (first.double(), second.double())
        )
        pulls_on_a, pulls_on_b = torch.zeros_like(a), torch.zeros_like(b)
        for batches, rows in _tiles(*result.shape):
            distances = result[batches, rows]
            weights = (gradient[batches, rows] / distances.masked_fill(distances == 0, float("inf"))).double()
            pulls_on_a[batches, rows] = weights @ b[batches]
            pulls_on_b[batches] += weights.transpose(1, 2) @ a[batches, rows]
        return tuple(
            (x * pulls[..., -1:] - pulls)[..., :-1].to(result.dtype)
            for x, pulls in ((a, pulls_on_a), (b, pulls_on_b))
        )


def _centre(points: Tensor) -> Tensor:
    """Returns the mean of each batch's points, with 0 where it is not finite. Any nearby point would do."""
    centre = points.detach().mean(1, keepdim=True).double()
    return centre.masked_fill(~torch.isfinite(centre), 0)


def _tiles(batches: int, rows: int, columns: int) -> Iterator[tuple[slice, slice]]:
    height = min(rows, max(_FEWEST_ROWS, _TILE // columns))
    depth = max(1, _TILE // (height * columns))
    for batch in range(0, batches, depth):
        for row in range(0, rows, height):
            yield slice(batch, batch + depth), slice(row, row + height)


def _distances(first: Tensor, second: Tensor) -> Tensor:
    result = first.new_empty(len(first), first.size(1), second.size(1))
    is_narrow = first.dtype == torch.float32 and first.size(2) in _FOR_FLOAT32 and _has_true_float32(first)
    product = _Product(first, second, torch.float32 if is_narrow else torch.float64)
    for batches, rows in _tiles(*result.shape):
        tile = result[batches, rows]
        places = product.fill(tile, batches, rows)
        if product.dtype == torch.float32 and len(places) * _PAIR_COST > tile.numel():
            product = _Product(first, second, torch.float64)
            places = product.fill(tile, batches, rows)
        step = max(_TILE // first.size(2), 1)
        for start in range(0, len(places), step):
            batch, row, column = places[start : start + step].unbind(1)
            gaps = first[batches, rows][batch, row] - second[batches][batch, column]
            tile[batch, row, column] = gaps.double().pow_(2).sum(-1).to(tile.dtype)
        tile.sqrt_()
    return result


def _has_true_float32(points: Tensor) -> bool:
    """Returns whether float32 matrix products use full precision. torch can be set to use fewer bits."""
    try:
        return torch.get_float32_matmul_precision() == "highest"
    except AttributeError:
        return not points.is_cuda
    except RuntimeError:  # The precision was set for a single backend.
        return False


class _Product:
    """Computes squared distances, |a|² + |b|² - 2ab, as one matrix product of the centred points."""

    def __init__(self, first: Tensor, second: Tensor, dtype: torch.dtype) -> None:
        self.dtype, centre = dtype, _centre(first).to(dtype)
        self._a, b = _extended(first, centre), _extended(second, centre)
        self._limits = (self._a[..., -2] * _CANCELLED[dtype]).to(first.dtype)
        self._a[..., :-2] *= -2
        b[..., -1], b[..., -2] = b[..., -2], 1
        self._b, self._buffer = b.transpose(1, 2), b.new_empty(0)

    def fill(self, tile: Tensor, batches: slice, rows: slice) -> Tensor:
        """Writes the squared distances into `tile`, and returns the indices of those that lost digits."""
        squares = tile if tile.dtype == self.dtype else self._buffer.resize_(tile.shape)
        torch.bmm(self._a[batches, rows], self._b[batches], out=squares)
        return torch.cat(list(_indices_below(tile.copy_(squares), self._limits[batches, rows])))


def _extended(points: Tensor, centre: Tensor) -> Tensor:
    """Turns each point p into the row `[*(p - centre), |p - centre|², 1]`, in the centre's dtype."""
    extended = centre.new_empty(*points.shape[:2], points.size(2) + 2)
    coordinates = extended[..., :-2].copy_(points).sub_(centre)
    extended[..., -2], extended[..., -1] = _stock.functions.norm(coordinates, 2, -1) ** 2, 1
    return extended


def _indices_below(squares: Tensor, limits: Tensor) -> Iterator[Tensor]:
    """Yields the (batch, row, column) of each squared distance that is under its row's limit, or is NaN."""
    whole = squares.size(2) // _GROUP * _GROUP
    for start, width in ((0, whole), (whole, squares.size(2) - whole)):
        if width:
            size = min(width, _GROUP)
            groups = squares.narrow(2, start, width).unfold(2, size, size)
            least = groups.amin(-1) if hasattr(groups, "amin") else groups.min(-1)[0]
            batch, row, group = torch.where(~(least >= limits[..., None]))
            which, offset = torch.where(~(groups[batch, row, group] >= limits[batch, row, None]))
            yield torch.stack([batch[which], row[which], start + group[which] * size + offset], 1)
