"""`repro.run` and `repro.bisect`, as a Python program uses them."""

import dataclasses
import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import repro
import repro.targets.script
from repro.commands.run import matrix
from repro.errors import UsageError
from repro.running.runner import Runner

SCRIPT = "import torch\nprint('loud')\nassert torch.halve(4) == 2\n"


def test_the_result_is_frozen_and_is_the_json_document_and_nothing_is_printed(write, capfd):
    result = repro.run(Path(write("bug.py", SCRIPT)), torch="2.1.0,2.2.0", max_output="1MB", out="out")
    assert capfd.readouterr() == ("", "")
    words = ["run", "bug.py", "--torch", "2.1.0,2.2.0", "--json"]
    printed = subprocess.run([sys.executable, "-m", "repro", *words], capture_output=True, check=True).stdout
    assert result.to_json() == json.loads(printed) == json.loads(Path("out/result.json").read_text())
    assert "repro run bug.py --max-output 1000000 --torch 2.1.0,2.2.0\n" in Path("out/report.md").read_text()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.results[0].verdict = "bad"


def test_keywords_are_the_options_names(write):
    answer = repro.bisect(write("bug.py", SCRIPT), good="2.1.0", from_="2.1", to="2.2", all=True)
    assert (answer.changes[0].after, answer.exhaustive) == ("2.2.0", True)
    assert {"good", "with_", "index_url", "yes"} <= inspect.signature(repro.bisect).parameters.keys()
    with pytest.raises(TypeError, match="goood"):
        repro.bisect("bug.py", goood="2.1.0")


def test_a_reports_code_runs_only_with_yes(write):
    report = write("report.md", f"```python\n{SCRIPT}```\n")
    with pytest.raises(UsageError, match="yes=True"):
        repro.run(report, torch="2.1.0")
    assert repro.run([report], torch="2.1.0", yes=True).results[0].output == "loud"


def test_a_second_call_sees_files_that_are_new(write):
    script = write("bug.py", "import torch\nprint(open('late.txt').read())\n")
    assert repro.run(script, torch="2.1.0").results[0].verdict == "untestable"
    write("late.txt", "here")
    assert repro.run(script, torch="2.1.0").results[0].output == "here"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"runs": 0}, "--runs takes a number from 1"),
        ({"timeout": -1}, "positive number"),
        ({"device": "tpu"}, "cpu, cuda"),
        ({"torch": 2.1}, "--torch takes a str"),
        ({"match": "("}, "not a regular expression"),
        ({"sizes": [1.5]}, "not a positive whole number"),
        ({"torch": "7.7"}, "no torch '7.7'"),
    ],
)
def test_bad_input_raises_our_own_error(write, options, cause):
    with pytest.raises(UsageError, match=cause):
        repro.run(write("bug.py", SCRIPT), **options)


def test_a_script_that_asks_for_another_python_is_not_called_bad(write):
    script = write("bug.py", '# /// script\n# requires-python = ">=4"\n# ///\nassert False')
    assert repro.run(script, torch="2.1.0").results[0].verdict == "untestable"


def test_whatever_one_file_does_the_others_get_their_answers(write, monkeypatch):
    os.mkdir("backlog")
    for terms in (900, 5000):
        total = " + ".join(["1"] * terms)
        write(f"backlog/sum_{terms}.py", f"import torch\nif {total}:\n    assert {total}")
        write(f"backlog/sum_{terms}.md", f"```python\nimport torch\nx = {total}\nx\n```")
    cell = {"cell_type": "code", "source": "import torch\nprint('\ud83d')"}
    write("backlog/half_an_emoji.ipynb", json.dumps({"nbformat": 4, "cells": [cell]}))
    write("backlog/fine.py", "import torch")

    def fail(place, owner, name):
        write(f"backlog/{place}.py", f"import torch  # {place}")
        usual = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given: {}[0] if f"# {place}" in str(given) else usual(*given)
        )

    fail("reading", repro.targets.script, "repair")
    fail("running", Runner, "observe")
    fail("judging", matrix, "rows_for")
    result = repro.run(sorted(Path("backlog").iterdir()), torch="2.1.0", yes=True)
    verdicts = {Path(row.target).name: row.verdict for row in result.results}
    assert {verdicts[name] for name in ("fine.py", "sum_900.py", "half_an_emoji.ipynb")} == {"good"}
    assert "bad" not in verdicts.values()
    assert len(verdicts) + len(result.problems) == 9
    unforeseen = [Path(problem.target).stem for problem in result.problems if "Error: " in problem.message]
    assert sorted(unforeseen) == ["judging", "reading", "running"]
