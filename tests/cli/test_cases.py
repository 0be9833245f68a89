"""From a report to its case, and on through the other commands."""

from support.guards import needs_sandbox

pytestmark = needs_sandbox

THREAD = """\
# The answer is wrong, and training is slow

```python
print(my_model(torch.answer()))
```

Second comment:

Is this it? It may be the segfault of last week.

```python
import torch
spare = 1
print(torch.answer())
```

I expected:

```
42
```
"""
RANGE = ("--from", "2.1.1", "--to", "2.2.1")


def states(claims):
    return {claim["kind"]: claim["state"] for claim in claims if claim["state"] != "not seen"}


def test_run_bisect_and_shrink_agree_on_a_thread_and_on_its_saved_case(user):
    user.write("thread.md", THREAD)
    found = user.json("bisect", "thread.md", *RANGE, "--yes", "--out", "answer")
    assert [(one["kind"], one["after"]) for one in found["changes"]] == [
        ("introduced", "2.2.0"),
        ("fixed", "2.2.1"),
    ]
    assert states(found["claims"]) == {"output": "confirmed", "time": "not checked"}
    for target in ("thread.md", "answer/case.py"):
        rows = user.json("run", target, "--torch", "2.1.1,2.2.0", "--yes")["results"]
        assert [row["verdict"] for row in rows] == ["good", "bad"]
    shrunk = user.json(
        "shrink", "thread.md", "--torch", "2.2.0", "--good", "2.1.1", "--yes", "--out", "small"
    )
    assert shrunk["verified"] and "spare" not in shrunk["script"]
    assert "no terminal" in user.run("run", "small/shrunk.py", "--torch", "2.2.0", status=2).stderr
    assert user.json("run", "small/shrunk.py", "--torch", "2.2.0", "--yes")["results"][0]["verdict"] == "bad"


def test_a_case_is_read_corrected_and_used(user):
    user.write("thread.md", THREAD)
    assert "Claim 2: it does not print 42" in user.run("read", "thread.md", "--out", "case.py").stderr
    case = (user.folder / "case.py").read_text()
    user.write("case.py", case.replace('right = "42"', 'right = "41"'))
    words = ("--torch", "2.1.1,2.2.0", "--yes", "--claim", "2", "--out", "out")
    assert [row["verdict"] for row in user.json("run", "case.py", *words)["results"]] == ["bad", "good"]
    assert '# right = "41"' in (user.folder / "out/report.md").read_text()
    assert "is already there" in user.run("read", "thread.md", "--out", "case.py", status=2).stderr
    assert "stranger's case" in user.run("run", "--", "python", "case.py", status=2).stderr
    assert "is neither" in user.run("run", "repro.py", "--claim", "1", status=2).stderr


def test_run_calls_no_build_good_or_bad_if_the_report_blames_neither_output(user):
    outputs = "On 2.1.1:\n```\n42\n```\nOn 2.2.0:\n```\n41\n```\n"
    user.write("both.md", f"```python\nimport torch\nprint(torch.answer())\n```\n{outputs}")
    words = ("run", "both.md", "--torch", "2.1.1,2.2.0", "--yes")
    assert [row["verdict"] for row in user.json(*words, status=3)["results"]] == ["untestable"] * 2
    assert [row["verdict"] for row in user.json(*words, "--claim", "1")["results"]] == ["good", "bad"]
