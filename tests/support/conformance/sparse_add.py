import itertools

import numpy as np
import torch

from .common import RELEASE, array, assert_identical, outcome, scaled, threads

LAYOUTS = {
    "contiguous": lambda values: values,
    "transposed": lambda values: values.transpose(0, -1).contiguous().transpose(0, -1),
    "sliced": lambda values: torch.stack([values, values], values.dim())[..., 1],
    "expanded": lambda values: values.view(-1)[0].expand(values.shape),
}


def sparse(
    random, device, sizes, row_shape, entries, layout="contiguous", dtype=torch.float32, coalesce=False
):
    indices = np.array([random.randint(0, size, entries) for size in sizes], np.int64)
    if coalesce and entries:
        indices = np.unique(indices, axis=1)
    values = 100 * random.randn(indices.shape[1], *row_shape)
    values = (torch.from_numpy(values) if values.size else torch.empty(values.shape)).to(device, dtype)
    values = LAYOUTS[layout](values) if values.numel() else values
    indices = torch.tensor(indices.tolist(), dtype=torch.int64, device=device)
    tensor = torch.sparse_coo_tensor(indices, values, (*sizes, *row_shape))
    return tensor._coalesced_(coalesce)


def assert_is_sum(total, a, b, alpha=1):
    """`total` is coalesced, and holds the entries of a and then b, added in that order."""
    rows = {}
    for tensor, factor in ((a, 1), (b, alpha)):
        values = array(tensor._values())
        for index, row in zip(
            map(tuple, array(tensor._indices()).T.tolist()), values * values.dtype.type(factor)
        ):
            rows[index] = rows[index] + row if index in rows else row
    assert total.is_coalesced() and total.shape == a.shape and total.sparse_dim() == a.sparse_dim()
    assert list(map(tuple, array(total._indices()).T.tolist())) == sorted(rows)
    if rows:
        assert_identical(total._values(), np.array([rows[index] for index in sorted(rows)]))


def check_any_strides_order_and_dimensions(fixes, device):
    random = np.random.RandomState(0)
    shapes = [((30,), ()), ((30,), (3,)), ((5, 4), (2, 9)), ((3, 2**40, 3), (1,))]
    cases = list(itertools.product(shapes, LAYOUTS, LAYOUTS, (False, True)))
    for shape, left, right, coalesce in cases[:: 1 if scaled(50) > 1 else 7]:
        dtype, alpha = [(torch.float32, 1), (torch.float32, -0.1), (torch.float64, 0.3)][random.randint(3)]
        a, b = (sparse(random, device, *shape, 25, layout, dtype, coalesce) for layout in (left, right))
        assert_is_sum(fixes.sparse_add(a, b, alpha=alpha), a, b, alpha)


def check_many_duplicates_on_any_thread_count(fixes, device):
    random = np.random.RandomState(1)
    a, b = (sparse(random, device, (scaled(5000),), (32,), scaled(10_000), "transposed") for _ in range(2))
    for count in (1, 3):
        with threads(count):
            assert_is_sum(fixes.sparse_add(a, b, alpha=0.7), a, b, 0.7)


def check_empty_operands_and_integers(fixes, device):
    random = np.random.RandomState(2)
    for entries, row_shape, dtype in itertools.product(
        [(0, 0), (0, 4), (4, 0), (4, 4)], [(), (2,), (0,)], (torch.float32, torch.int64)
    ):
        a, b = (sparse(random, device, (6,), row_shape, count, dtype=dtype) for count in entries)
        assert_is_sum(fixes.sparse_add(a, b, alpha=-2), a, b, -2)


def check_accumulation_does_not_grow(fixes, device):
    step = sparse(np.random.RandomState(3), device, (99,), (3,), 40, "expanded", coalesce=True)
    total = step
    for _ in range(5):
        total, before = fixes.sparse_add(total, step), total
        assert_is_sum(total, before, step)
    assert total._nnz() == step._nnz()


def check_out_may_be_an_operand(fixes, device):
    for position in range(3):
        random = np.random.RandomState(4)
        tensors = [sparse(random, device, (9,), (3,), 5, "transposed") for _ in range(3)]
        a, b = tensors[0].clone(), tensors[1].clone()
        assert fixes.sparse_add(*tensors[:2], alpha=2, out=tensors[position]) is tensors[position]
        assert_is_sum(tensors[position], a, b, 2)


def check_mismatches_go_as_in_stock(fixes, device):
    random = np.random.RandomState(5)
    a = sparse(random, device, (4,), (3,), 3, coalesce=True)
    others = [sparse(random, device, *shape, 3) for shape in [((5,), (3,)), ((4, 3), ())]]
    others += [a.to_dense(), 2]
    if RELEASE >= (1, 5):  # Before it, only dense sums mix dtypes.
        others.append(sparse(random, device, (4,), (3,), 3, dtype=torch.float64, coalesce=True))
    for pair in [*((a, other) for other in others), (a.to_dense(), a)]:
        expected, got = outcome(torch.add, *pair), outcome(fixes.sparse_add, *pair)
        assert type(got) is type(expected), (pair, got, expected)
        if torch.is_tensor(got):
            assert_identical(*(each.to_dense() if each.is_sparse else each for each in (got, expected)))


def check_gradients(fixes, device):
    def gradients(add):
        indices = torch.tensor([[[1, 3, 7]], [[0, 3, 7]]], device=device)
        leaves = [torch.ones(3, 2, device=device, requires_grad=True) for _ in range(2)]
        a, b = (torch.sparse_coo_tensor(at, values, (8, 2)) for at, values in zip(indices, leaves))
        values = add(a, b, alpha=3).coalesce().values()
        (values * torch.arange(8, dtype=torch.float32, device=device).view(4, 2)).sum().backward()
        return [leaf.grad.tolist() for leaf in leaves]

    if not isinstance(outcome(gradients, torch.add), Exception):
        assert gradients(fixes.sparse_add) == [[[2, 3], [4, 5], [6, 7]], [[0, 3], [12, 15], [18, 21]]]
