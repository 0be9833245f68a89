"""What is read from a report about what goes wrong, and the repairs that let its code show it."""

import pytest

from repro.model.claims import Complaint
from repro.targets.report import read_report
from repro.targets.report.remarks import read_remark

CODE = "```python\nimport torch\nx = torch.ones(2)\nprint(x.sum())\n```\n"


def read(text):
    return read_report(text, "report.md")


def shown(text):
    return [(one.text, one.expected) for one in values(read(text))]


def values(script):
    return tuple(one for claim in script.claims.of("output") for one in claim.shown)


def errors(script):
    return tuple(one for claim in script.claims.of("error") for one in claim.complaints)


def should_raise(script):
    return bool(script.claims.of("no-error"))


@pytest.mark.parametrize(
    ("remark", "seen", "expected"),
    [
        ("tensor([1., 2.])", ["tensor([1., 2.])"], []),
        ("-> 3", ["3"], []),
        ("gives 4, but should be 5", ["4"], ["5"]),
        ("returns nan instead of 0.5", ["nan"], ["0.5"]),
        ("should return [1, 2] rather than [2, 1]", ["[2, 1]"], ["[1, 2]"]),
        ("expected True, got False", ["False"], ["True"]),
        ("this should not be inf", ["inf"], []),
        ("3 channels", [], []),
        ("with keepdim=True on 2.4.1", [], []),
    ],
)
def test_the_words_before_a_value_give_it_its_role(remark, seen, expected):
    found = read_remark(remark)
    assert [one.text for one in found if not one.expected] == seen
    assert [one.text for one in found if one.expected] == expected


@pytest.mark.parametrize(
    "paste",
    [
        '```\nTraceback (most recent call last):\n  File "a.py", line 3\n    raise ValueError(m)\n'
        "ValueError: the sum is odd\n```",
        "It stops with `ValueError: the sum is odd` every time.",
        "```\nValueError:\nthe sum is odd\n```",
        "```\nKeyError: 'k'\n\nDuring handling of the above exception, another exception occurred:\n\n"
        "ValueError: the sum is odd\n```",
        "```\ntorch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n"
        "ValueError: the sum is odd\n```",
    ],
)
def test_a_pasted_error(paste):
    assert errors(read(CODE + paste)) == (Complaint("ValueError", "the sum is odd"),)


def test_an_error_that_is_wanted_is_not_the_bug():
    script = read(f"{CODE}This should raise an error like\n```\nValueError: the sum is odd\n```")
    assert (errors(script), should_raise(script)) == ((), True)


@pytest.mark.parametrize(
    ("words", "crash"),
    [
        ("It ends in a segfault.", "segfault"),
        ("There is no segfault now.", ""),
        ("It crashes.", ""),
        ("The sum is wrong. I once saw a segfault too.", ""),
        ("The shape is wrong, so this should raise an error. It ends in a segfault.", "segfault"),
    ],
)
def test_only_plain_words_tell_of_a_crash(words, crash):
    assert "".join(one.quote for one in read(CODE + words).claims.of("crash") if not one.in_passing) == crash


def test_a_warning_counts_only_where_the_author_speaks_of_one():
    paste = "```\na.py:3: UserWarning: sums are slow\na.py:4: UserWarning: sums are slow\n```\n"
    (claim,) = read(f"{CODE}It warns.\n{paste}").claims.of("warning")
    assert (claim.complaints, claim.repeats) == ((Complaint("UserWarning", "sums are slow"),), True)
    assert read(f"{CODE}The sum is off.\n{paste}").claims.of("warning") == []


@pytest.mark.parametrize(
    "rest",
    [
        "Output:\n```\ntensor(3.)\n```\n## Expected behavior\n```\ntensor(2.)\n```",
        "```\nActual: tensor(3.)\nExpected: tensor(2.)\n```",
        "I get\n```\ntensor(3.)\n```\nbut it should be\n```\ntensor(2.)\n```",
        "It prints `tensor(3.)` instead of `tensor(2.)`.",
    ],
)
def test_what_was_seen_and_what_was_expected(rest):
    assert shown(CODE + rest) == [("tensor(3.)", False), ("tensor(2.)", True)]


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("print(torch.e)\nprint(torch.pi)  # 3.0", 3),
        ("print(torch.pi)\n# 3.0\nprint(torch.e)", 2),
        ("print(torch.e)\n\n# this one gives 3.0\nprint(torch.pi)", 5),
        (">>> torch.pi + 0\n3.0\n>>> torch.e + 0", 2),
    ],
)
def test_a_value_is_tied_to_the_line_that_prints_it(code, line):
    (value,) = values(read(f"```\nimport torch\n{code}\n```"))
    assert (value.text, value.lines) == ("3.0", (line, line))


def test_the_release_that_worked_is_not_the_reporters():
    script = read(f"This works in torch 1.12 but fails with torch 1.13.1.\n{CODE}")
    assert (script.claims.worked_on, script.version_hint) == ("1.12", "1.13.1")


def test_a_result_that_is_shown_but_never_printed_is_printed():
    script = read("```\nimport torch\nshape = torch.ones(3)  # (batch,)\ny = shape.sum()  # tensor(2.)\n```")
    assert script.source.endswith("torch.ones(3)  # (batch,)\ny = shape.sum(); print(y)  # tensor(2.)\n")


def test_a_session_pasted_twice_is_run_once():
    session = "```\n>>> torch.ones(2).sum()\n{}\n```\n"
    text = f"**Before:**\n{session.format(2)}**After:**\n{session.format(3)}"
    assert read(text).source.count("sum()") == 1
    assert shown(text) == [("2", True), ("3", False)]


def test_a_session_goes_on_past_an_error_that_is_only_background():
    failure = 'Traceback (most recent call last):\n  File "<stdin>", line 1\nValueError: no such dim'
    session = f">>> torch.ones(2).sum(5)\n{failure}\n>>> torch.ones(2).sum()\n3"
    script = read(f"# The sum is off\n```\n{session}\n```")
    assert "except ValueError:" in script.source
    assert (errors(script), values(script)[-1].text) == ((), "3")


def test_a_fragment_gets_a_stand_in_only_to_reach_an_error():
    fragment = "We call\nsteps = torch.optim.lr_scheduler.StepLR(optimizer, 2, loud=True)\n"
    assert "optimizer = torch.optim.SGD" in read(f"{fragment}and get\nTypeError: no argument 'loud'").source
    assert "SGD" not in read(f"{fragment}and the rate is off").source


def test_a_function_that_nothing_imports_is_found_in_torch(capsys):
    pytest.importorskip("torch")
    exec(read("```python\nprint(one_hot(torch.tensor([1]), 2).tolist())\n```").source, {})
    assert capsys.readouterr().out == "[[0, 1]]\n"


def test_an_error_that_another_statement_should_copy_is_caught():
    code = "torch.ones(2).sum(5)  # IndexError: no such dim\ntorch.ones(2).prod(5)  # fine"
    script = read(f"prod should raise as sum does.\n```python\n{code}\n```")
    assert script.source.count("except Exception:") == 1
    assert (errors(script), should_raise(script)) == ((), True)


@pytest.mark.parametrize(
    ("words", "is_wanted"),
    [
        ("It does not raise an error.", True),
        ("It should not raise an error.", False),
        ("I would expect a clear error.", True),
        ("The call doesn't throw, although it should.", True),
        ("A negative size must raise.", True),
        ("I would expect no error here.", False),
        ("I did not expect an error.", False),
        ("I expected it not to fail.", False),
        ("It should raise no exception.", False),
        ("No error should be raised.", False),
        ("## Expected behavior\nIt runs without raising an error.", False),
        ("Eager does not raise an error.\n```\nValueError: the sum is odd\n```", False),
    ],
)
def test_not_raising_may_be_the_complaint_or_the_wish(words, is_wanted):
    assert should_raise(read(CODE + words)) is is_wanted


def test_in_the_description_of_a_fix_it_is_the_old_output_that_is_wrong():
    session = "```\n>>> torch.ones(2).sum()\n{}\n```\n"
    text = f"# Fix the sum\nBefore:\n{session.format(3)}After:\n{session.format(2)}"
    assert shown(text) == [("3", False), ("2", True)]


@pytest.mark.parametrize(
    ("worked", "said", "broken"),
    [
        ("2.0", "2.0", "2.1"),
        ("2.0", "2.0.1", "2.1.0"),
        ("1.13.0", "1.13", "1.13.1"),
        ("1.1", "1.1", "1.12"),
        ("2.0", "2.0", "2.0.1"),
        ("2.0", "2.0.0", "2.0.1"),
    ],
)
def test_only_the_output_of_the_release_that_worked_is_the_right_one(worked, said, broken):
    session = "```\n>>> torch.ones(2).sum()\n{}\n```\n"
    text = f"It works in torch {worked}.\n\nv{said}:\n{session.format(2)}v{broken}:\n{session.format(3)}"
    assert shown(text) == [("2", True), ("3", False)]


def test_the_only_output_shown_is_not_the_right_one_for_being_of_the_series_that_worked():
    text = f"It works in torch 2.0.\n{CODE}\nOn 2.0.1, with Python 3.11:\n```\ntensor(3.)\n```\n"
    assert shown(text) == [("tensor(3.)", False)]


@pytest.mark.parametrize(
    ("said", "labels", "right"),
    [
        ("It works in torch 1.7.", ("1.5.1", "1.7.1"), [False, True]),
        ("This worked in torch 1.5.", ("Output on 1.5.1", "Output on nightly"), [True, False]),
        ("PyTorch version: 2.0.1+cpu", ("torch 1.13", "torch 2.0"), [True, False]),
        ("It is odd.", ("With p=1.5", "With p=2.0"), [False, False]),
    ],
)
def test_labels_say_which_release_gave_each_output(said, labels, right):
    outputs = "".join(
        f"{label}:\n```\ntensor({value}.)\n```\n" for label, value in zip(labels, "23", strict=True)
    )
    assert [expected for _, expected in shown(f"{said}\n{CODE}\n{outputs}")] == right


def test_of_two_releases_around_an_upgrade_the_older_one_worked():
    script = read(f"A regression. In torch 1.4 the sum is even, and in torch 1.5 it is odd.\n{CODE}")
    assert (script.claims.worked_on, script.version_hint) == ("1.4", "1.5.0")


@pytest.mark.parametrize(("use", "module"), [("Normal(0, 1)", "distributions"), ("barrier()", "distributed")])
def test_dist_is_the_module_that_has_what_is_used(use, module):
    assert f"import torch.{module} as dist" in read(f"```python\ntorch.ones(1)\ndist.{use}\n```").source


@pytest.mark.parametrize(
    "rest",
    [
        "Then:\n```\n    raise ValueError('odd')\nValueError: odd\n```",
        "I solved it like so:\n```python\nx = x + 1\n```",
    ],
)
def test_the_end_of_a_traceback_and_a_way_around_are_not_run(rest):
    assert read(CODE + rest).source == read(CODE).source


def test_a_test_from_pytorchs_own_suite_is_called():
    script = read("```python\ndef test_sum(self, device):\n    self.assertEqual(torch.ones(2).sum(), 2)\n```")
    assert script.source.endswith('test_sum(TensorCase(), "cpu")\n') and "import unittest" in script.source


@pytest.mark.parametrize("first", ["import ours\nours.fit(torch.ones(1))", "loss = torch.sum(batch)"])
def test_a_block_that_cannot_run_gives_way_to_one_that_needs_only_torch(first):
    assert read(f"```python\n{first}\n```\nA minimal case:\n{CODE}").source == read(CODE).source


@pytest.mark.parametrize(
    ("code", "is_switched_on"),
    [
        ("# Uncomment to see the crash:\n# torch.ones(1).flip(0)", True),
        ("# Uncomment to avoid the crash:\n# torch.ones(1).flip(0)", False),
        ("#@torch.compile\ndef flip(): pass\nflip()", True),
        ("#@torch.compile\ndef flip(): pass\ntorch.compile(flip)()", False),
    ],
)
def test_a_line_that_triggers_the_bug_is_uncommented(code, is_switched_on):
    edits = read(f"```python\nimport torch\ntorch.ones(1)\n{code}\n```").edits
    assert any(edit.startswith("uncommented") for edit in edits) is is_switched_on
