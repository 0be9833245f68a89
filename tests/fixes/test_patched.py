import pickle
import threading

import pytest
import torch
from repro.fixes import patched
from support.conformance.common import paths_taken

from repro import fixes


def is_fixed():
    return not (torch.full((64,), 1e38) % 1e-3).isnan().any()


def test_only_the_fixes_and_patched_are_public():
    public = {name for name in vars(fixes) if not name.startswith("_")}
    assert public == set(fixes.__all__)


def test_the_patch_lasts_until_the_last_thread_leaves():
    entered, release = threading.Event(), threading.Event()

    def hold():
        with patched():
            entered.set()
            release.wait()

    thread = threading.Thread(target=hold)
    with patched():
        thread.start()
        entered.wait()
    still_fixed = is_fixed()
    release.set()
    thread.join()
    assert still_fixed
    assert not is_fixed()


def test_each_call_runs_one_kernel(caplog):
    with patched(), caplog.at_level("DEBUG", fixes.__name__):
        fixes.remainder(torch.ones(3), 2.0)
        2.0 % torch.ones(3)
        torch.distributions.Categorical(torch.ones(3)).sample()
    assert [record.args[0].split(".")[-2] for record in caplog.records] == ["_remainder"] * 2 + [
        "_multinomial"
    ]


def test_what_is_not_broken_reaches_no_kernel():
    x = torch.arange(1, 4)
    with patched(), paths_taken(fixes) as taken:
        assert (x % 2).tolist() == [1, 0, 1]
        assert (1 + x + x.float()).tolist() == [3, 5, 7]
        assert (x + x.to_sparse()).tolist() == [2, 4, 6]
    assert not taken


def test_a_foreign_operand_gets_its_reflected_operator():
    class Foreign:
        def __radd__(self, other):
            return "added"

        def __rmod__(self, other):
            return "divided"

    with patched():
        assert (torch.ones(1) + Foreign(), torch.ones(1) % Foreign()) == ("added", "divided")


def test_a_plain_subclass_is_fixed_and_keeps_its_class():
    class Tagged(torch.Tensor):
        pass

    x = torch.full((64,), 1e38).as_subclass(Tagged)
    with patched():
        results = [x % 1e-3, x.multinomial(2), x + 1]
    assert [type(result) for result in results] == [Tagged] * 3
    assert not results[0].isnan().any()


@pytest.mark.parametrize("table_is_made_inside", [False, True])
def test_an_overriding_subclass_finds_operators_in_its_table(table_is_made_inside):
    def make_table():
        return {torch.add: "function", torch.Tensor.add: "method", torch.multinomial: "draws"}

    class Overriding(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return table[function]

    x, table = torch.ones(2).as_subclass(Overriding), make_table()
    with patched():
        table = make_table() if table_is_made_inside else table
        assert [torch.add(x, 1), x + 1, torch.multinomial(x, 1)] == ["function", "method", "draws"]


def test_a_default_device_does_not_hide_the_fix():
    x = torch.full((64,), 1e38)
    with patched(), torch.device("meta"):
        results = x % 1e-3, x.multinomial(64)
    assert not results[0].isnan().any()
    assert sorted(results[1].tolist()) == list(range(64))


def test_wrong_calls_get_stock_errors():
    x = torch.ones(2)
    calls = [lambda: x.remainder(2, out=x), lambda: torch.fmod(x), lambda: torch.multinomial(x, 1, input=x)]
    with patched():
        for call in calls:
            with pytest.raises(TypeError):
                call()


def test_compiled_code_and_pickle_still_work():
    with patched():
        compiled = torch.compile(lambda x: torch.add(x % 3, x).add_(1), backend="eager", fullgraph=True)
        assert compiled(torch.tensor([4.0])).item() == 6
        stored = pickle.dumps(torch.add)
    assert pickle.loads(stored) is torch.add
