"""Causes, `--package` and the ladder of backends, on made-up releases that are really installed."""

from pathlib import Path

import pytest
from support.index import FakeIndex
from support.shell import without_inherited

import repro
from repro.errors import UsageError

TORCH = """
def compile(model, backend="inductor"):
    if __version__ == "2.1.0" and backend != "eager":
        raise RuntimeError("no functionalization")
    return model
"""
HELPERS = {"1.0": "2030-01-01", "1.1": "2030-03-01", "1.1.1": "2030-03-02", "2.0": "2030-06-01"}


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    with FakeIndex() as index:
        index.add_torch("2.0.0", TORCH, uploaded="2030-01-01", requires=["helper"])
        index.add_torch("2.1.0", TORCH, uploaded="2030-06-01", requires=["helper"])
        for version, day in (HELPERS | {"3.0rc1": "2031-01-01"}).items():
            index.add("helper", version, {"helper.py": f"OK = {version < '1.1.1'}"}, uploaded=day)
        yield index.variables(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def bisect(variables, tmp_path, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)

    def bisect(code="import helper\nassert helper.OK", **options):
        (tmp_path / "bug.py").write_text(f"import torch\n{code}\n")
        return repro.bisect("bug.py", **options)

    return bisect


def test_a_dependency_is_blamed_and_its_releases_can_be_searched(bisect):
    result = bisect(out="out")
    (change,) = result.changes
    assert (change.after, change.cause) == ("2.1.0", "helper")
    assert "/compare/" not in Path("out/report.md").read_text()
    assert (
        without_inherited(change.commands[-1])
        == "repro bisect bug.py --from 1.0 --to 2.0 --package helper --torch 2.1.0"
    )

    result = bisect(package="helper", torch="2.1.0", from_="1.1")
    (change,) = result.changes
    assert (change.kind, change.before, change.after) == ("introduced", "1.1", "1.1.1")
    assert [entry.version for entry in result.timeline] == ["1.1", "1.1.1", "2.0"]
    assert result.summary.startswith(
        "Releases of helper, on torch 2.1.0. Present in the newest release (2.0)"
    )
    assert without_inherited(change.commands[0]) == "repro exec 2.1.0 --with helper==1.1 -- python bug.py"


def test_the_first_backend_with_the_bug_is_named(bisect):
    result = bisect("torch.compile(abs)(-1)", out="out")
    assert [(one.cause, one.backend) for one in result.changes] == [("torch", "aot_eager")]
    assert "the first backend that shows it is aot" in Path("out/report.md").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"torch": "2.1.0"}, "--torch is for --package"),
        ({"package": "Torch"}, "Leave out --package"),
        ({"package": "helper>1"}, "only a name"),
        ({"package": "helper", "with_": ["helper==1.0"]}, "Unpin it"),
        ({"package": "helper", "torch": "all"}, "one torch, and there are 2"),
        ({"package": "hleper", "torch": "2.1.0"}, "no index has a package called 'hleper'"),
        ({"package": "helper", "torch": "2.1.0", "bad": "7"}, "no release '7'.* 1.0 to 2.0"),
    ],
)
def test_a_package_search_that_cannot_be_made_is_refused(bisect, options, message):
    with pytest.raises(UsageError, match=message):
        bisect(**options)
