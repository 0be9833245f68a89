import pytest

REPRODUCER = """
import os, torch
DEFAULT_SIZE = 10

def counts(ops, size, device, seed):
    if size == 1000:
        os.abort()
    return (size if ops.answer() != 42 else 0), size, {"seed": seed}

CHECKS = {"counts": counts}
"""


def verdicts(result):
    return [(row["version"], row["verdict"]) for row in result["results"]]


def test_a_script_gets_a_verdict_on_each_release(user):
    result = user.json("run", "repro.py", "--torch", "2.0,2.1,2.2.0")
    assert (result["schema"], result["command"]) == (1, "run")
    assert verdicts(result) == [("2.0.0", "untestable"), ("2.1.1", "good"), ("2.2.0", "bad")]
    assert result["results"][2]["detail"] == "AssertionError: 41 (line 2)"
    assert {"id", "full_version", "source", "python", "slim"} <= result["results"][0].keys()


def test_a_hang_costs_only_its_own_row(user):
    user.write("hang.py", "import torch\nwhile torch.answer() != 42: pass\n")
    result = user.json("run", "hang.py", "--torch", "2.2.0,2.3.0", "--timeout", "1")
    assert verdicts(result) == [("2.2.0", "bad"), ("2.3.0", "good")]


def test_match_and_runs(user):
    user.write("says.py", "import torch\nprint('answer', torch.answer())\n")
    result = user.json("run", "says.py", "--torch", "2.2.0,2.3.0", "--match", "answer 41", "--runs", "3")
    assert [(row["bad_runs"], row["runs"], row["output"]) for row in result["results"]] == [
        (3, 3, "answer 41"),
        (0, 3, "answer 42"),
    ]


def test_a_crash_costs_only_its_size_and_the_verdict_is_the_default_sizes(user):
    user.write("mine.py", REPRODUCER)
    words = (
        "run",
        "mine.py",
        "--torch",
        "2.2.0,2.3.0",
        "--sizes",
        "1e3,5",
        "--trials",
        "2",
        "--device",
        "cpu",
    )
    result = user.json(*words)
    assert verdicts(result) == [("2.2.0", "bad"), ("2.3.0", "good")]
    small, large = (check for check in result["results"][0]["checks"] if check["implementation"] == "stock")
    assert (small["errors"], small["total"], small["trials"]) == (10, 10, [[5, 5], [5, 5]])
    assert large["crashed"].startswith("killed by SIGABRT")


@pytest.mark.parametrize(
    ("torch", "status"), [("2.3.0", 0), ("2.2.0", 1), ("2.0.0", 125), ("2.2.0,2.3.0", 128), ("7.7", 128)]
)
def test_exit_code_speaks_git_bisect(user, torch, status):
    assert user.run("run", "repro.py", "--torch", torch, "--exit-code", status=status)


def test_nothing_testable_is_no_answer(user):
    assert "untestable" in user.run("run", "repro.py", "--torch", "2.0.0", status=3).stdout


def test_a_folder_gives_a_matrix_and_a_bad_file_costs_only_its_row(user):
    user.write("backlog/a.py", "import torch\nassert torch.answer() == 42\n")
    user.write("backlog/b|c.py", "import torch\n")
    user.write("backlog/d.md", "It is slow.\n")
    shown = user.run("run", "backlog", "--torch", "2.2.0,2.3.0", "--out", "out").stdout
    assert [line.split() for line in shown.splitlines()[:3]] == [
        ["target", "2.2.0", "2.3.0"],
        ["backlog/a.py", "bad", "good"],
        ["backlog/b|c.py", "good", "good"],
    ]
    assert "No answer for backlog/d.md" in shown
    assert "| `backlog/b\\|c.py` | good | good |" in (user.folder / "out" / "report.md").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "multinomial-offbyon"], "Did you mean multinomial-offbyone?"),
        (["run", "absent.py"], "no file absent.py"),
        (["run"], "Name a script"),
        (["run", "repro.py", "--torch", "2.2.7"], "2.2.1"),
        (["run", "repro.py", "--env", "nowhere"], "nowhere"),
        (["run", "repro.py", "--match", "("], "not a regular expression"),
        (["run", "repro.py", "--timeout", "0"], "positive number"),
        (["run", "repro.py", "--max-memory", "lots"], "such as 500MB"),
        (["run", "repro.py", "--sizes", "10"], "need a reproducer"),
        (["run", "remainder-nan", "--sizes", "1.5"], "not a positive whole number"),
        (["run", "repro.py", "--out", "repro.py"], "Choose another --out"),
        (["run", "repro.py", "--device", "tpu"], "'cpu', 'cuda'"),
        (["bisect", "repro.py", "--bad", "2.0.0", "--from", "2.1"], "outside the range"),
        (["bisect", "repro.py", "--build", "make"], "needs --repo"),
        (["bisekt"], "No such command"),
    ],
)
def test_bad_input_gets_one_line(user, words, cause):
    failed = user.run(*words, status=2)
    assert (failed.stdout, failed.stderr.count("\n")) == ("", 1)
    assert cause in failed.stderr


@pytest.mark.parametrize("words", [["bisect", "report.md"], ["run", "."]])
def test_a_report_is_never_overwritten_by_its_result(user, words):
    text = "```python\nprint(torch.answer())\n```\n"
    user.write("report.md", text)
    assert "written over its target" in user.run(*words, "--yes", "--out", ".", status=2).stderr
    assert (user.folder / "report.md").read_text() == text


def test_the_shell_completes_catalogue_names(user):
    user.variables.update(_REPRO_COMPLETE="complete_bash", COMP_WORDS="repro run rem", COMP_CWORD="2")
    assert user.run().stdout.split() == ["remainder-nan", "remainder-precision"]
