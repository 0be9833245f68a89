"""list, plot, new and writeup, as a user runs them."""

import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from support.documents import bisect_result, check, row, run_result
from support.warm import run_repro

from repro.commands.plot.command import require_one_reproducer
from repro.commands.plot.saved_result import read_result
from repro.errors import UsageError
from repro.render.curves import build_sweep
from repro.targets.catalogue.entries import load_entry


@pytest.fixture
def repro(tmp_path):
    def run(*arguments, status=0):
        done = run_repro(arguments, tmp_path, os.environ)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_list_shows_a_new_entry_and_outlives_a_broken_one(repro, tmp_path):
    for name in ("good-one", "broken-one"):
        repro("new", name, "--catalogue", "mine")
    (tmp_path / "mine/broken-one/issue.toml").write_text("schema = 1\n")

    listed = repro("list", "--catalogue", "mine", status=2)
    assert re.search(r"good-one +not recorded", listed.stdout)
    assert re.search(r"remainder-precision +<1\.6\.0  ", listed.stdout)
    assert "broken-one/issue.toml: title is missing" in listed.stderr

    document = json.loads(repro("list", "--catalogue", "mine", "--json", status=2).stdout)
    assert "good-one" in [entry["name"] for entry in document["entries"]]
    assert [problem["target"] for problem in document["problems"]] == ["broken-one"]


def test_list_imports_nothing_heavy():
    code = "import sys\nfrom repro.cli.list import command\ncommand()\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"rich", "numpy", "matplotlib", "requests", "torch"} & set(loaded.splitlines()[-1].split())


def test_a_plain_script_is_told_what_to_add(repro, tmp_path):
    (tmp_path / "bug.py").write_text("assert False\n")
    assert "check(ops, size, device, seed)" in repro("plot", "bug.py", status=2).stderr


def test_a_saved_bisection_is_drawn_as_a_timeline(repro, tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(bisect_result("GgGB").to_json()))
    repro("plot", "result.json")
    assert (tmp_path / "bug-timeline.png").read_bytes().startswith(b"\x89PNG")


def test_a_result_with_only_the_promised_fields_can_be_drawn(tmp_path):
    measured = {"name": "a", "implementation": "stock", "device": "cpu", "size": 50, "errors": 1, "total": 9}
    skipped = {"name": "a", "implementation": "stock", "device": "cuda", "skipped": "no CUDA device"}
    rows = [{"target": "t", "version": "2.5.1", "verdict": "bad", "checks": [measured, skipped]}]
    (tmp_path / "result.json").write_text(json.dumps({"schema": 1, "command": "run", "results": rows}))
    sweep = build_sweep(read_result(tmp_path / "result.json"))
    assert (sweep.sizes, sweep.trials, sweep.curves[0].label) == ([50], 1, "stock 2.5.1")


def test_a_bisection_needs_only_what_is_drawn_and_may_hold_more(tmp_path):
    timeline = [{"id": one, "label": one, "tested": True, "verdict": "bad", "behaviour": 0} for one in "ab"]
    document = {
        "schema": 1,
        "command": "bisect",
        "target": "t",
        "summary": "",
        "timeline": timeline,
        "new": 1,
        "builds": [{"id": "a", "verdict": "bad", "detail": "", "new": 1}],
        "changes": [{"kind": "changed", "before_id": "a", "after_id": "b"}],
        "cost": {},
        "flaky": {},
        "problems": [{}],
        "suspects": {"b": [{}]},
    }
    (tmp_path / "result.json").write_text(json.dumps(document))
    assert [entry.label for entry in read_result(tmp_path / "result.json").timeline] == ["a", "b"]


FIGURES = {"count": 3, "flag": True, "share": 2.0, "huge": 10**30, "why": "nan", "none": None}


@pytest.mark.parametrize(
    "result",
    [
        run_result(row("1.0.0", [check(10**30, [1], figures=FIGURES)]), problems=["no"]),
        bisect_result("Gg.UB"),
    ],
    ids=["run", "bisect"],
)
def test_a_result_is_read_back_as_it_was_written(tmp_path, result):
    text = json.dumps(result.to_json())
    (tmp_path / "result.json").write_text(text)
    read = read_result(tmp_path / "result.json")
    assert (read, json.dumps(read.to_json())) == (result, text)


def saved(*rows, **changes):
    return json.dumps({**run_result(*rows).to_json(), **changes})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not the result of a run"),
        (saved(schema=2), "has schema 2"),
        (saved(results=[{"version": "1.0.0", "verdict": "bad"}]), r"field `target`.*results\[0\]"),
        (saved(results=[3]), r"got `int`.*results\[0\]"),
        (saved(machine=[]), "got `array`.*machine"),
        (saved(row("1.0.0", [replace(check(10, [1]), total=None)])), "'exact' at size 10 has no total"),
        (saved(row("1.0.0", [check("ten", [1])])), r"got `str`.*results\[0\].checks\[0\].size"),
        (saved(row("1.0.0", [check(10, [1001])])), "impossible"),
        (saved(row("1.0.0", [])), "no checks to draw"),
        (saved(row("1.0.0", [check(10, "skipped")])), "no measurement to draw"),
        (saved(*(row("1.0.0", [check(10, [1])], target=name) for name in "ab")), "has 2 targets"),
        (json.dumps({**bisect_result("GB").to_json(), "timeline": []}), "not in the timeline"),
    ],
    ids=lambda value: value[:20],
)
def test_a_result_that_cannot_be_drawn_says_why(tmp_path, text, message):
    path = tmp_path / "result.json"
    path.write_text(text)
    with pytest.raises(UsageError, match=message):
        require_one_reproducer(read_result(path), path)


@pytest.mark.releases
def test_plot_marks_a_real_crash_and_draws_the_same_again(repro, tmp_path):
    sweep = ("--torch", "1.0.0", "--sizes", "3,3e5", "--trials", "2", "--device", "cpu")
    measured = repro("plot", "sparse-add-noncontiguous", *sweep, "--out", "first")
    with (tmp_path / "first/error-rate.csv").open() as file:
        lines = [line for line in csv.DictReader(file) if line["check"] == "expanded"]
    assert {(line["implementation"], line["size"]): line["errors"] or line["status"] for line in lines} == {
        ("stock", "3"): "16",
        ("stock", "300000"): "crashed",
        ("fixed", "3"): "0",
        ("fixed", "300000"): "0",
    }

    assert repro("plot", "first/result.json", "--out", "again").stdout == measured.stdout
    # An SVG's ids are hashes of its layout, whose last bits vary.
    assert (tmp_path / "again" / "error-rate.svg").read_text().rstrip().endswith("</svg>")
    for name in ("result.json", "error-rate.png", "error-rate.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()


@pytest.mark.releases
def test_a_script_becomes_an_entry_with_a_writeup(repro, tmp_path):
    (tmp_path / "bug.py").write_text(example_in_writeup("remainder-precision"))
    repro("new", "wrap", "--script", "bug.py", "--catalogue", "mine")
    readme = tmp_path / "mine/wrap/README.md"
    readme.write_text(f"My own words.\n{readme.read_text()}")

    repro("writeup", "wrap", "--catalogue", "mine", "--torch", "1.5.1,1.6.0", "--trials", "2")
    text = readme.read_text()
    assert text.startswith("My own words.\n")
    assert re.search(
        r"1.5.1 \| 1 of 1 \(failure: no remainder.* \| good \|\n\| 1.6.0 \| 0 of 1 \| good", text
    )
    assert all((readme.parent / link).is_file() for link in re.findall(r"\]\((.+?)\)", text))


def example_in_writeup(name):
    text = load_entry(name).path.with_name("README.md").read_text()
    return re.search(r"```python\n(.+?)```", text, re.DOTALL)[1]


@pytest.mark.releases
def test_the_catalogue_and_its_examples_are_as_expected_on_real_releases(repro, tmp_path):
    bad_on = {
        "multinomial-offbyone": "1.6.0",
        "remainder-nan": "1.6.0",
        "remainder-precision": "1.0.0",
        "sparse-add-noncontiguous": "1.0.0",
    }
    (tmp_path / "examples").mkdir()
    for name in bad_on:
        (tmp_path / f"examples/{name}.py").write_text(example_in_writeup(name))

    for prefix, suffix, targets in (("", "", ["--check", *bad_on]), ("examples/", ".py", ["examples"])):
        rows = json.loads(repro("run", *targets, "--torch", "1.0.0,1.6.0", "--json").stdout)["results"]
        assert {(row["target"], row["version"]): row["verdict"] for row in rows} == {
            (prefix + name + suffix, version): "bad" if version == bad else "good"
            for name, bad in bad_on.items()
            for version in ("1.0.0", "1.6.0")
        }
        fixed = [one for row in rows for one in row.get("checks", []) if one["implementation"] == "fixed"]
        assert [one for one in fixed if one["device"] == "cpu" and one.get("errors") != 0] == []
