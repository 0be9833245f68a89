import operator

import numpy as np
import torch

from .common import assert_identical, outcome
from .multinomial import seeded
from .remainder import numpy
from .sparse_add import assert_is_sum, sparse


def check_every_spelling_of_modulo(fixes, device):
    a, b = np.array([1e38, -1e9] * 32, np.float32), np.full(64, 1e-3, np.float32)
    spellings = [
        ("remainder", False, lambda x, y: torch.remainder(x, y)),
        ("remainder", False, lambda x, y: torch.remainder(input=x, other=y)),
        ("remainder", False, lambda x, y: x.remainder(other=y)),
        ("remainder", False, operator.mod),
        ("remainder", True, lambda x, y: torch.remainder(x, y, out=x)),
        ("remainder", True, lambda x, y: x.remainder_(y)),
        ("remainder", hasattr(torch.Tensor, "__imod__"), operator.imod),
        ("fmod", False, lambda x, y: torch.fmod(x, y)),
        ("fmod", False, lambda x, y: x.fmod(y)),
        ("fmod", True, lambda x, y: x.fmod_(y)),
    ]
    for name, in_place, spelling in spellings:
        for y in (torch.from_numpy(b).to(device), 1e-3):
            for x in (torch.tensor(a, device=device), torch.tensor(np.stack([a, a], 1), device=device)[:, 0]):
                with fixes.patched():
                    result = spelling(x, y)
                assert_identical(result, numpy(name, a, b))
                assert (result is x) == in_place
    divisor = torch.from_numpy(b).to(device)
    if torch.is_tensor(outcome(operator.mod, 1e38, divisor)):
        with fixes.patched():
            assert_identical(1e38 % divisor, numpy("remainder", a[0], b))


def check_every_spelling_of_multinomial(fixes, device):
    weights = torch.arange(1, 500, dtype=torch.float32, device=device)
    expected = seeded(fixes.multinomial, 0, weights, 4)
    with fixes.patched():
        assert_identical(seeded(torch.multinomial, 0, weights, 4), expected)
        assert_identical(
            seeded(torch.multinomial, 0, input=weights, num_samples=4, replacement=False), expected
        )
        assert_identical(seeded(weights.multinomial, 0, num_samples=4), expected)


def check_every_spelling_of_add(fixes, device):
    random = np.random.RandomState(0)
    spellings = [
        (1, False, operator.add),
        (2, False, lambda x, y: torch.add(x, y, alpha=2)),
        (2, False, lambda x, y: torch.add(input=x, other=y, alpha=2)),
        (2, False, lambda x, y: x.add(2, y)),
        (1, True, operator.iadd),
        (2, True, lambda x, y: x.add_(y, alpha=2)),
    ]
    for alpha, in_place, spelling in spellings:
        a, b = (sparse(random, device, (9,), (3,), 5, layout) for layout in ("transposed", "expanded"))
        before = a.clone()
        with fixes.patched():
            total = spelling(a, b)
        assert (total is a) == in_place
        assert_is_sum(total, before, b, alpha)


def check_training_is_untouched(fixes, device):
    def train():
        torch.manual_seed(0)
        model = torch.nn.Linear(3, 2).to(device)
        optimiser = torch.optim.Adam(model.parameters())
        for _ in range(2):
            (1 + model(torch.ones(4, 3, device=device)) + 2).sum().backward()
            optimiser.step()
        return model.weight

    with fixes.patched():
        got = train()
    assert_identical(got, train())


def check_sparse_training_agrees(fixes, device):
    def train():
        torch.manual_seed(0)
        table = torch.nn.Embedding(9, 2, sparse=True).to(device)
        optimiser = torch.optim.SGD(table.parameters(), lr=0.1, momentum=0.5)
        for rows in ([1, 2], [2, 5, 5, 7], [0]):
            optimiser.zero_grad()
            (table(torch.tensor(rows, device=device)) ** 2).sum().backward()
            optimiser.step()
        return table.weight

    expected = outcome(train)
    if torch.is_tensor(expected):  # In some releases, stock refuses to add to the momentum.
        with fixes.patched():
            assert torch.allclose(train(), expected)


def check_everything_is_restored(fixes, device):
    def names():
        kinds = ("add", "mod", "remainder", "multinomial")
        return [
            {name: value for name, value in vars(owner).items() if any(kind in name for kind in kinds)}
            for owner in (torch, torch.Tensor)
        ]

    def fail_inside():
        with fixes.patched():
            inside = names()
            with fixes.patched():
                assert names() == inside
            assert names() == inside != before
            raise KeyError

    before = names()
    assert isinstance(outcome(fail_inside), KeyError)
    assert names() == before


def shifted(x):
    return torch.add(torch.remainder(x, 3.0), x)


def check_torchscript_still_compiles(fixes, device):
    with fixes.patched():
        script = getattr(torch.jit, "script", lambda function: function)  # The newest releases have none.
        assert script(shifted)(torch.tensor([4.0], device=device)).tolist() == [5]
