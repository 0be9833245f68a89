"""`repro new`: the entries that it writes, run here as the worker would run them."""

import runpy
import sys
from types import SimpleNamespace

import pytest
import torch

from repro.commands.new import create_entry
from repro.errors import UsageError
from repro.targets.catalogue.entries import load_entry


def start(tmp_path, source):
    (tmp_path / "bug.py").write_text(source)
    return create_entry("mine", tmp_path / "catalogue", tmp_path / "bug.py")


def outcome(folder, ops=torch):
    (check,) = runpy.run_path(folder / "reproducer.py")["CHECKS"].values()
    return check(ops, 1000, "cpu", 0)


def test_the_example_entry_loads_passes_and_can_fail(tmp_path):
    folder, _ = create_entry("mine", tmp_path / "new" / "catalogue", None)
    assert load_entry("mine", [folder.parent]).sizes == (1, 10, 100, 1000)
    assert outcome(folder) == (0, 1000)
    assert outcome(folder, SimpleNamespace(sqrt=torch.neg)) == (1000, 1000)


@pytest.mark.parametrize(
    "source",
    [
        "import torch\nassert torch.ones(1).item() == {answer}",
        "import sys\nsys.exit({answer} - 1)",
        "def main():\n\tassert {answer} == 1\nif __name__ == '__main__':\n\tmain()",
        '"""Docs."""\nfrom __future__ import division\n1\nfrom math import *\nassert e > {answer} + 1',
        "text = '''a\nb'''\nassert len(text) == {answer} + 2",
        "count = 0\ndef bump():\n    global count\n    count += 1\nbump()\nassert count == {answer}",
        "import math; ops = 'é'\nimport torch\nassert torch.add(torch.ones(1), 0).item() == {answer}",
        "import torch\nx = torch.ones(1)\nimport torch.nn\nassert x.item() == {answer}",
    ],
)
@pytest.mark.parametrize(("answer", "errors"), [(1, 0), (2, 1)])
def test_a_script_behaves_as_a_check_as_it_did_alone(tmp_path, source, answer, errors):
    folder, _ = start(tmp_path, source.format(answer=answer))
    assert outcome(folder)[:2] == (errors, 1)


def test_a_scripts_operators_go_through_ops_and_its_text_does_not(tmp_path):
    source = (
        "import torch\n# torch.fmod\nassert ('é torch.fmod', torch.fmod(1, 2)) == ('é torch' + '.fmod', 7)\n"
    )
    folder, _ = start(tmp_path, source)
    assert outcome(folder, SimpleNamespace(fmod=lambda a, b: 7))[:2] == (0, 1)
    assert "# torch.fmod" in (folder / "reproducer.py").read_text()


def test_an_assertion_keeps_its_message(tmp_path):
    folder, _ = start(tmp_path, "assert 1 > 2, 'one is small'")
    assert outcome(folder) == (1, 1, {"failure": "one is small"})


def test_the_default_size_is_set_once(tmp_path):
    folder, _ = create_entry("mine", tmp_path, None)
    reproducer = folder / "reproducer.py"
    reproducer.write_text(reproducer.read_text().replace("DEFAULT_SIZE = 1_000", "DEFAULT_SIZE = 7"))
    assert load_entry("mine", [tmp_path]).default_size == 7
    reproducer.write_text("CHECKS = {}")
    with pytest.raises(UsageError, match="default_size is missing"):
        load_entry("mine", [tmp_path])


def test_a_wrapped_script_runs_alone_and_keeps_its_packages(tmp_path, monkeypatch):
    folder, _ = start(tmp_path, '# /// script\n# dependencies = ["scipy"]\n# ///\nassert False\n')
    assert load_entry("mine", [folder.parent]).requirements == ("scipy",)
    monkeypatch.setattr(sys, "argv", ["reproducer.py"])
    with pytest.raises(SystemExit, match="True"):
        runpy.run_path(folder / "reproducer.py", run_name="__main__")


def test_what_would_not_carry_over_is_said(tmp_path):
    (tmp_path / "helper.py").touch()
    _, (no_assert, neighbour) = start(tmp_path, "import helper\nprint(1)\n")
    assert "no assert" in no_assert
    assert "imports helper" in neighbour


def test_a_reproducer_is_copied_with_its_metadata(tmp_path):
    original = load_entry("multinomial-offbyone")
    create_entry("mine", tmp_path, original.path)
    copy = load_entry("mine", [tmp_path])
    assert (copy.source, copy.sizes, copy.expected) == (original.source, original.sizes, original.expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [("../up", "cannot name"), ("a.py", "cannot name"), ("remainder-nan", "exists"), ("notes", "exists")],
)
def test_a_name_must_be_plain_and_free(tmp_path, name, message):
    (tmp_path / "notes").mkdir()
    with pytest.raises(UsageError, match=message):
        create_entry(name, tmp_path, None)


def test_a_broken_script_leaves_no_entry(tmp_path):
    with pytest.raises(UsageError, match="cannot become a check"):
        start(tmp_path, "x = (")
    assert not (tmp_path / "catalogue").exists()
