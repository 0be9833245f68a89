"""`repro vary`, on a made-up torch whose result depends on its settings."""

from types import SimpleNamespace

import pytest
from rich.console import Console
from support.index import FakeIndex

from repro.commands.explaining import VaryOptions
from repro.commands.vary.command import vary
from repro.commands.vary.factors import Setting
from repro.commands.vary.trying import try_factor
from repro.criteria.behaviour import behaviour_of
from repro.criteria.influence import Equality
from repro.errors import NoAnswerError
from repro.model.observation import Observation
from repro.progress import Progress
from repro.render.terminal.vary import show_vary

TORCH = """
import os
class _C:
    pass
def get_num_threads():
    return int(os.getenv("OMP_NUM_THREADS", 4))
def use_deterministic_algorithms(on):
    pass
def total():
    return 1.5 if get_num_threads() == 1 else os.getpid()
def compile(model, backend="inductor"):
    if backend not in ("eager", "aot_eager"):
        raise RuntimeError("no lowering")
    return model
"""


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    with FakeIndex() as index:
        index.add_torch("2.0.0", TORCH)
        yield index.variables(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def varied(variables, tmp_path, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.chdir(tmp_path)

    def varied(code, **options):
        (tmp_path / "bug.py").write_text(f"import torch\n{code}\n")
        return vary(["bug.py"], VaryOptions(torch="2.0.0", **options), Progress())

    return varied


def test_the_setting_under_which_runs_agree_is_named_and_no_other(varied):
    result = varied("print('total', torch.total())")
    assert not result.steady
    assert {one["name"]: one["matters"] for one in result.to_json()["factors"]} == {
        "threads": True,
        "cpu_capability": False,
        "onednn": None,
        "deterministic": False,
        "PYTHONHASHSEED": False,
    }
    show_vary(console := Console(record=True, width=200), result)
    assert "7 runs agree with one thread" in console.export_text()


def test_the_order_of_a_set_is_put_down_to_the_hash_seed_and_shown(varied, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    result = varied("print('start')\nprint(*set('abcdefghijklmnop'))")
    assert result.summary.endswith("the result depends on PYTHONHASHSEED.")
    assert [line[0] for line in result.diff] == [" ", "-", "+"]
    show_vary(console := Console(record=True, width=200), result)
    assert result.diff[1] in console.export_text()


def test_a_setting_that_steadies_a_rare_difference_is_not_cleared():
    def sample(lines):
        runs = [Observation("passed", stdout=line) for line in lines]
        run_at_least = lambda size: [behaviour_of(run) for run in runs[: max(size, 4)]]  # noqa: E731
        return SimpleNamespace(
            runs=runs, run_at_least=run_at_least, has_marker=lambda _: False, setting=Setting("x", "")
        )

    assert try_factor("x", sample("aaab" * 5), [sample("a" * 20)], Equality()).matters is None


def test_threads_are_varied_from_the_number_asked_for(varied):
    result = varied("print(torch.get_num_threads() * 100)", threads=1)
    assert result.build.threads == 1
    assert [one.detail for one in result.factors if one.matters] == ["another result with 2 threads"]


def test_the_first_backend_that_fails_is_named(varied):
    result = varied("print(torch.compile(abs)(-1))")
    assert [one.name for one in result.factors if one.matters] == ["backend"]
    assert result.factors[0].detail.startswith("aot_eager_decomp_partition is the first backend that fails")
    assert result.notes[0].startswith("As it is, the target fails in 3 of 3 runs: RuntimeError: no lowering")


def test_a_target_that_cannot_run_gets_no_answer(varied):
    with pytest.raises(NoAnswerError, match=r"cannot run on torch 2\.0\.0: AttributeError"):
        varied("torch.missing()")


def test_written_files_are_compared_as_numbers(varied):
    code = "open('sum.json', 'w').write(str([1 + torch.get_num_threads() / 1000]))"
    threads = varied(code, compare=["*.json"]).factors[0]
    assert threads.matters
    assert threads.diff[0].startswith("! sum.json")
    assert varied(code, compare=["*.json"], rtol=0.01).factors[0].matters is False
    with pytest.raises(NoAnswerError, match=r"wrote no file that matches \*\.npy"):
        varied(code, compare=["*.npy"])
