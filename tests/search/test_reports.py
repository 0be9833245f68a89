"""A report's claims are the criterion."""

from dataclasses import replace

import pytest
from support.simulation import MISSING, PASS, RELEASES, bisect, changes, error, history, prints, verdicts

from repro.criteria.reported.matching import choose_signs
from repro.criteria.reported.values import Item, Likeness, items_in
from repro.model.claims import Complaint
from repro.model.observation import Observation
from repro.targets.report import read_report

CODE = "```python\nimport torch\nprint(torch.answer())\n```\n"
REPORTED = error("RuntimeError", "the shape [3] is invalid for an input of size 4")
ANOTHER = error("RuntimeError", "stride must be positive")
FIXED = [("fixed", "1.13.1", "2.0.0")]


def search(report, *periods, **options):
    return bisect(history(*periods), read_report(report, "report.md"), versions=RELEASES, **options)


def block(text, introduction="Output:"):
    return f"{introduction}\n```\n{text}\n```\n"


def test_the_pasted_error_is_the_bug_and_no_other_is():
    report = CODE + block("RuntimeError: the shape [7] is invalid for an input of size 9")
    result = search(report, ("1.0.0", PASS), ("1.5.0", REPORTED), ("2.0.0", PASS), ("2.8.0", ANOTHER))
    assert changes(result) == [("introduced", "1.4.0", "1.5.0"), *FIXED]
    assert result["criterion"]["kind"] == "error"


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("", None),
        ("It works in torch 1.13.", "introduced"),
        ("PyTorch version: 1.13.1", "fixed"),
        ("It is wrong in torch 2.0.0.", "introduced"),
        ("It works in torch 2.0.", "fixed"),
        ("Compare torch 1.13.1 with torch 2.0.0.", None),
        ("torch 1.13.1 gives the wrong sum.", "fixed"),
        ("It works in torch 1.10.", None),
        ("Regression in torch 2.0.0", "introduced"),
        ("torch 1.13.1 gives the right answer.", None),
        ("There is nothing wrong with torch 1.13.1.", None),
        ("The result changed after torch 1.13.1.", None),
        ("The wrong result is fixed in torch 2.0.0.", None),
        ("It is wrong in torch `2.0.0`.", "introduced"),
        ("It is wrong in 2.0.0, 1.13.1 gives 2.", "introduced"),
        ("It works in torch 1.13. I tested with 1.13.1.", None),
        ("It works in torch 1.13, but not in 1.13.1.", None),
        ("It works in torch 1.13. This is a regression since 1.13.1.", None),
        ("It works in torch 1.13. Every release after 1.13.1 is wrong.", None),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_of_two_releases_outputs_neither_is_the_bug_unless_the_report_says_so(said, kind, order):
    outputs = [block("tensor(2.5)", "On torch 1.13.1:"), block("tensor(7.5)", "On torch 2.0.0:")]
    report = f"{said}\n\n{CODE}{''.join(outputs[::order])}"
    periods = ("1.0.0", prints("tensor(2.5)")), ("2.0.0", prints("tensor(7.5)"))
    result = search(report, *periods, reported=read_report(report, "report.md").version_hint)
    if kind:
        assert changes(result) == [(kind, "1.13.1", "2.0.0")]
    else:
        assert changes(result) == [("changed", "1.13.1", "2.0.0")]
        assert "does not say which output is wrong" in result["summary"]


THREE_VALUES = [(start, prints(f"tensor({n}.)")) for n, start in enumerate(["1.0.0", "2.0.1", "2.1.0"], 2)]


@pytest.mark.parametrize(
    ("worked", "found"),
    [
        ("2.0.0", [("introduced", "2.0.0", "2.0.1")]),
        ("2.0", [("changed", "2.0.0", "2.0.1"), ("changed", "2.0.1", "2.1.0")]),
    ],
)
@pytest.mark.parametrize("outputs", ["", block("tensor(3.)", "On 2.0.1:") + block("tensor(4.)", "On 2.1:")])
def test_another_wrong_value_after_a_regression_is_no_fix(worked, found, outputs):
    report = f"It works in torch {worked} but is wrong on 2.0.1 and 2.1.\n\n{CODE}{outputs}"
    result = search(report, *THREE_VALUES, reported=read_report(report, "report.md").version_hint)
    assert changes(result) == found
    assert not result["summary"].startswith("Not in the newest")


@pytest.mark.parametrize(("later", "is_a_fix"), [("tensor(4.)", False), ("tensor(2.)", True)])
def test_a_pasted_regression_is_fixed_only_by_the_output_that_worked(later, is_a_fix):
    report = f"It works in torch 2.0.0 but is wrong in torch 2.0.1.\n\n{CODE}{block('tensor(3.)')}"
    result = search(report, *THREE_VALUES[:2], ("2.1.0", prints(later)), reported="2.0.1")
    assert changes(result) == [("introduced", "2.0.0", "2.0.1"), *[("fixed", "2.0.1", "2.1.0")] * is_a_fix]


def test_an_error_that_no_release_shows_is_not_reproduced():
    result = search(CODE + block(REPORTED.error), ("1.0.0", PASS), ("2.0.0", ANOTHER))
    assert (result["status"], changes(result)) == ("never", [])
    assert result["summary"].startswith("Not reproduced") and ANOTHER.message in result["summary"]


def test_an_error_on_every_release_is_always_and_not_a_broken_script():
    result = search(CODE + block(REPORTED.error), ("1.0.0", ANOTHER), ("1.5.0", REPORTED))
    assert result["status"] == "always"
    assert "since it could first be tested (1.5.0)" in result["summary"]


def in_some_forks(failure):
    """Acts as a read of uninitialised memory can, whose contents depend on how the process began."""
    return lambda job, chance: failure if chance.forked and chance.random() < 0.7 else PASS


def test_the_pasted_error_counts_though_only_forks_have_it():
    result = search(CODE + block(REPORTED.error), ("1.0.0", in_some_forks(REPORTED)), ("2.0.0", PASS))
    assert changes(result) == FIXED


def test_a_reported_crash_that_only_forks_have_is_not_called_unreproduced():
    crash = Observation("signal", "SIGSEGV", line=3, top_line=3)
    result = search(f"{CODE}It segfaults.", ("1.0.0", in_some_forks(crash)), ("2.0.0", PASS))
    assert result["status"] == "inconclusive" and "only in forked repeats" in result["summary"]


def test_a_crash_that_became_a_clean_error_is_fixed():
    crash = Observation("signal", "SIGSEGV", line=3, top_line=3)
    assert changes(search(f"{CODE}It segfaults.", ("1.0.0", crash), ("2.0.0", ANOTHER))) == FIXED


def test_an_error_that_ought_to_be_raised():
    assert changes(search(f"{CODE}This should raise an error.", ("1.0.0", PASS), ("2.0.0", ANOTHER))) == FIXED


def test_the_scripts_own_error_is_the_wanted_one_where_the_reporter_saw_none():
    code = "import torch\ndef hook():\n    raise KeyError('called')\ntorch.answer(hook)"
    report = f"```python\n{code}\n```\nIt does not raise, but it should.\nPyTorch version: 1.5.0"
    called = error("KeyError", "'called'", in_script=True, deliberate=True)
    result = search(report, ("1.0.0", called), ("1.5.0", PASS), ("2.0.0", called), reported="1.5.0")
    assert changes(result) == [("introduced", "1.4.0", "1.5.0"), *FIXED]


def test_a_printed_complaint_is_the_bug_whatever_its_numbers():
    complaint = "the two sides of row 0 are not the same\ngap 0.{}"
    wrong, right = (replace(prints(text), random=True) for text in (complaint.format(31), "fine"))
    assert changes(search(CODE + block(complaint.format(77)), ("1.0.0", wrong), ("2.0.0", right))) == FIXED


def test_a_warning_that_repeats():
    line = "a.py:2: UserWarning: answers are deprecated\n"
    once, twice = (replace(PASS, stderr=line * times) for times in (1, 2))
    assert changes(search(CODE + block(line * 3, "It warns:"), ("1.0.0", twice), ("2.0.0", once))) == FIXED


def test_any_of_a_claim_s_warnings_is_the_bug():
    target = read_report(
        CODE + block("a.py:2: UserWarning: answers are deprecated", "It warns:"), "report.md"
    )
    (claim,) = target.claims.of("warning")
    claim = replace(
        claim, complaints=(*claim.complaints, Complaint("UserWarning", "questions will be removed"))
    )
    target = replace(target, claims=replace(target.claims, offered=(claim,)))
    warns = replace(PASS, stderr="a.py:2: UserWarning: questions will be removed\n")
    assert changes(bisect(history(("1.0.0", warns), ("2.0.0", PASS)), target)) == FIXED


def test_another_wrong_value_is_no_fix():
    report = CODE + block("tensor(41)") + block("tensor(42)", "I expected:")
    periods = [(first, prints(f"tensor({n})")) for first, n in (("1.0.0", 41), ("1.6.0", 40), ("2.0.0", 42))]
    assert changes(search(report, *periods)) == FIXED


def test_a_wrong_value_on_every_release_is_always():
    assert search(CODE + block("False"), ("1.0.0", MISSING), ("1.5.0", prints(False)))["status"] == "always"


def test_background_that_repeats_does_not_stand_in_for_a_value_that_does_not():
    result = search(CODE + block("input 1.5\nresult 7.25"), ("1.0.0", prints("input 1.5\nresult 3.0")))
    assert result["status"] == "never"
    assert "result 3.0" in result["summary"]


def test_with_random_inputs_two_results_that_ought_to_agree_are_compared():
    def draws(offset):
        def run(job, chance):
            value = chance.random()
            return replace(prints(f"eager {value:.4f}\ncompiled {value + offset:.4f}"), random=True)

        return run

    report = f"The two differ.\n{CODE}{block('eager 7.1234' + chr(10) + 'compiled 9.1234')}"
    assert changes(search(report, ("1.0.0", draws(2)), ("2.0.0", draws(0)))) == FIXED


def test_a_nan_that_only_the_title_speaks_of():
    assert changes(search(f"# NaN answers\n{CODE}", ("1.0.0", prints("nan")), ("2.0.0", prints(1)))) == FIXED


@pytest.mark.parametrize(("argument", "kind"), [("float('nan')", "fixed"), ("0", "changed")])
def test_fewer_nans_are_a_fix_only_where_the_rest_may_be_the_input(argument, kind):
    report = "# The answer gives NaN\n" + CODE.replace("answer()", f"answer({argument})")
    result = search(report, ("1.0.0", prints("nan\n[nan]")), ("2.0.0", prints("nan\n[1.5]")))
    assert changes(result) == [(kind, "1.13.1", "2.0.0")]


def test_a_report_that_leaves_it_open_gets_no_all_clear():
    result = search(f"# The answer looks odd\n{CODE}", ("1.0.0", prints(41)))
    assert result["status"] == "inconclusive"
    assert result["summary"].startswith("Cannot tell") and "--match" in result["summary"]


def test_the_user_overrules_the_report():
    periods = ("1.0.0", prints(41)), ("1.6.0", prints(40)), ("2.0.0", prints(42))
    assert changes(search(CODE + block("41"), *periods, match="40"))[-1:] == FIXED


@pytest.mark.parametrize(
    ("pasted", "printed", "likeness"),
    [
        ("tensor([1., 2.], device='cuda:0')", "tensor([1.0000,\n        2.0000])", Likeness.TYPES),
        ("tensor(1., grad_fn=<SumBackward>)", "tensor(1., grad_fn=<SumBackward0>)", Likeness.TYPES),
        ("tensor([True, False])", "tensor([1, 0], dtype=torch.uint8)", Likeness.TYPES),
        ("array([1.024195], dtype=float32)", "tensor([1.0242])", Likeness.TYPES),
        ("1e+09", "np.float32(1000000000.0)", Likeness.TYPES),
        ("[0, 1, ..., 9]", "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]", Likeness.TYPES),
        ("tensor([1, 2])", "tensor([1., 2.])", Likeness.VALUES),
        ("tensor([0.3, nan])", "tensor([nan, 0.8])", Likeness.NON_FINITE),
        ("[b'one', b'two']", "[b'one', b'six']", Likeness.NONE),
        ("0.5", "0.54", Likeness.NONE),
        ("tensor(0.)", "tensor(1.0000e-08)", Likeness.NONE),
    ],
)
def test_values_are_compared_by_what_they_mean(pasted, printed, likeness):
    assert items_in(pasted)[0].likeness(items_in(printed)[0]) == likeness


REWORDED = error("RuntimeError", "cannot view 4 elements as the shape (3,)")
INTERNAL = error("RuntimeError", "n > 0 INTERNAL ASSERT FAILED at a.cpp:1, please report a bug to PyTorch")
INTRODUCED = [("introduced", "1.4.0", "1.5.0")]


def test_an_error_that_is_reworded_is_not_fixed_until_it_goes():
    result = search(CODE + block(REPORTED.error), ("1.0.0", REPORTED), ("1.8.0", REWORDED), ("2.0.0", PASS))
    assert changes(result) == FIXED
    assert REWORDED.message in result["summary"]


def test_an_older_wording_counts_only_after_a_pass():
    report, later = CODE + block(REPORTED.error), (("1.5.0", REWORDED), ("1.8.0", REPORTED))
    assert changes(search(report, ("1.0.0", PASS), *later)) == INTRODUCED
    assert "first be tested (1.8.0)" in search(report, ("1.0.0", MISSING), *later)["summary"]


def test_an_unrelated_error_does_not_hide_a_fix():
    result = search(CODE + block(REPORTED.error), ("1.0.0", REPORTED), ("1.13.0", ANOTHER), ("2.0.0", PASS))
    assert changes(result) == [("fixed", "1.12.1", "2.0.0")]


@pytest.mark.parametrize(
    ("report", "before", "after"),
    [
        (block(INTERNAL.error), INTERNAL, ANOTHER),
        (block(REPORTED.error, "This is a misleading error:"), REPORTED, REWORDED),
        (block(REPORTED.error), REPORTED, replace(ANOTHER, line=9, top_line=9)),
        (block("tensor(41)"), prints("tensor(41)"), ANOTHER),
        (block(ANOTHER.error, "On a GPU:") + "The CPU should raise too.", PASS, ANOTHER),
    ],
)
def test_an_error_may_be_the_fix(report, before, after):
    assert changes(search(CODE + report, ("1.0.0", before), ("2.0.0", after))) == FIXED


def test_a_refusal_is_the_bug_of_a_report_about_an_error():
    refusal = error("Unsupported", "call_function answer", in_script=False)
    periods = ("1.0.0", MISSING), ("1.5.0", refusal), ("2.0.0", PASS)
    assert changes(search(f"# The answer fails to compile\n{CODE}", *periods)) == FIXED


def test_a_value_that_is_neither_the_wrong_one_nor_the_newest_is_not_judged():
    periods = ("1.0.0", prints(39)), ("1.5.0", prints(41)), ("1.13.0", prints(40)), ("2.0.0", prints(42))
    assert changes(search(CODE + block("41"), *periods)) == [("fixed", "1.12.1", "2.0.0")]


@pytest.mark.parametrize(
    "old",
    [prints("eager works\nmodule 'torch' has no attribute 'x'"), replace(MISSING, stdout="eager works\n")],
)
def test_a_release_that_never_reached_the_bug_is_not_free_of_it(old):
    wrong, right = prints("eager works\nthe sum is odd"), prints("eager works\nall is well")
    result = search(CODE + block(wrong.stdout), ("1.0.0", old), ("1.5.0", wrong), ("2.0.0", right))
    assert changes(result) == FIXED


@pytest.mark.parametrize(
    ("code", "wrong", "right"),
    [
        ("print(a); print(b)", "1.5\n2.5", "1.5\n1.5"),
        ("print(torch.allclose(a, b))", "False", "True"),
        ("print((a - b).abs().max())", "tensor(0.7)", "tensor(1e-07)"),
    ],
)
def test_results_that_are_said_to_disagree(code, wrong, right):
    report = f"# The halves are inconsistent\n```python\nimport torch\na, b = torch.halves()\n{code}\n```"
    periods = ("1.0.0", prints(right)), ("1.5.0", prints(wrong)), ("2.0.0", prints(right))
    assert changes(search(report, *periods)) == [*INTRODUCED, *FIXED]


@pytest.mark.parametrize(("version", "kind"), [("1.9.0", "fixed"), ("1.9.0a0+abc", "changed")])
def test_the_reporters_release_shows_which_output_is_wrong(version, kind):
    report = f"# The answer looks odd\n{CODE}PyTorch version: {version}"
    result = search(report, ("1.0.0", prints(41)), ("2.0.0", prints(42)), reported="1.9.0")
    assert changes(result) == [(kind, "1.13.1", "2.0.0")]


def test_a_value_that_is_never_seen_where_the_output_changes_is_left_open():
    result = search(CODE + block("7.5e+33"), ("1.0.0", prints(3e20)), ("2.0.0", prints(0.0)))
    assert changes(result) == [("changed", "1.13.1", "2.0.0")]


@pytest.mark.parametrize(
    ("first", "later", "found"), [(3, 0, FIXED), (0, 3, [("introduced", "1.13.1", "2.0.0")]), (3, 3, None)]
)
def test_beside_the_cpus_result_a_gpus_is_not_the_bug(first, later, found):
    report = f"The devices differ.\n{CODE}" + block("tensor([3])\ntensor([0], device='cuda:0')")
    old, new = (prints(f"tensor([{value}])\ntensor([{value}])") for value in (first, later))
    result = search(report, ("1.0.0", old), ("2.0.0", new))
    assert changes(result) == found if found else result["status"] == "inconclusive"


def test_random_results_of_two_shapes_that_come_to_agree():
    old, new = (replace(prints(text), random=True) for text in ("[0.1, 0.2]\n[0.2]", "[0.4]\n[0.4]"))
    assert changes(search(CODE + block("[0.7, 0.8]\n[0.8]"), ("1.0.0", old), ("2.0.0", new))) == FIXED


@pytest.mark.parametrize(
    "rest",
    [
        block("starting\nTraceback (most recent call last):\n  File 'a.py', line 3"),
        block("starting") + "Then the shape [3] is invalid for an input of size 4, it says.",
    ],
)
def test_what_is_printed_before_an_error_is_background(rest):
    periods = ("1.0.0", replace(REPORTED, stdout="starting\n")), ("2.0.0", prints("starting\n42"))
    assert changes(search(CODE + rest, *periods)) == FIXED


def test_a_paste_that_ends_before_the_error_is_background():
    rows = [f"{size} torch.Size([{size}, 2])\n" for size in range(1, 7)]
    periods = ("1.0.0", replace(REPORTED, stdout="".join(rows[:4]))), ("2.0.0", prints("".join(rows)))
    assert changes(search(f"It fails halfway.\n{CODE}{block(''.join(rows[:3]))}", *periods)) == FIXED


def test_a_correction_beside_one_line_of_the_output():
    report = f"{CODE}The output is:\n[0.2]\n[0.002] here should be 0.02\n[0.002]\n[0.020000000000000004]\n"
    wrong, right = (
        prints(f"[0.2]\n[{rate}]\n[0.002]\n[0.02]\n[0.1]") for rate in (0.002, 0.020000000000000004)
    )
    assert changes(search(report, ("1.0.0", wrong), ("2.0.0", right))) == FIXED


def test_a_fix_that_did_not_last_is_found():
    periods = ("1.0.0", PASS), ("1.5.0", REPORTED), ("1.6.0", PASS), ("1.7.0", REPORTED)
    assert ("fixed", "1.5.1", "1.6.0") in changes(search(CODE + block(REPORTED.error), *periods))


def test_a_stray_error_is_not_the_bug_of_a_report_about_a_result():
    result = search(f"# The answer is garbage\n{CODE}", ("1.0.0", prints(41)), ("2.0.0", ANOTHER))
    assert "bad" not in verdicts(result).values()


@pytest.mark.parametrize(
    ("words", "before", "after"),
    [
        ("It crashes.", Observation("signal", "SIGSEGV", line=3, top_line=3), ANOTHER),
        ("It hangs.", Observation("timeout", seconds=120, limit=120), ANOTHER),
        (
            "It warns that no answer is given to this question",
            replace(PASS, stderr="UserWarning: no answer is given to this question"),
            PASS,
        ),
        (block("RuntimeError: CUDA kernel: shape [3] has invalid size of 4"), REPORTED, PASS),
        (block("7.5e+33") + "It should raise.", prints(3e20), ANOTHER),
    ],
)
def test_a_loose_description_is_enough_once_a_release_bears_it_out(words, before, after):
    assert changes(search(CODE + words, ("1.0.0", before), ("2.0.0", after))) == FIXED


def test_an_older_result_that_disagrees_too_is_not_good():
    periods = ("1.0.0", prints("1.5\n2.5")), ("2.0.0", prints("1.5\n3.5"))
    assert search("They differ.\n" + CODE + block("1.5\n3.5"), *periods)["status"] == "always"


def test_two_results_that_agree_on_the_wrong_value_are_not_good():
    periods = ("1.0.0", prints("3.5\n3.5")), ("1.5.0", prints("1.5\n3.5")), ("2.0.0", prints("1.5\n1.5"))
    result = search(CODE + block("1.5\n3.5"), *periods)
    assert changes(result) == FIXED and "first be tested (1.5.0)" in result["summary"]


def test_a_disagreement_that_the_reporter_cannot_have_seen_is_not_the_bug():
    report = f"# Another result when traced, which is wrong\n{CODE}PyTorch version: 1.9.0"
    result = search(report, ("1.0.0", prints("4\n5\n6")), ("1.5.0", prints("4\n4\n5")), reported="1.9.0")
    assert changes(result) == [("changed", "1.4.0", "1.5.0")]


def test_a_pasted_sentence_loses_its_full_stop_in_the_criterion():
    result = search(CODE + block(f"{REPORTED.error}."), ("1.0.0", REPORTED))
    assert result["criterion"]["text"].endswith("of size 4, as the report says")


EAGER = f"eager: {ANOTHER.error}\n"


@pytest.mark.parametrize(
    ("pasted", "wrong", "right"),
    [
        (f"{EAGER}compiled: tensor(3.)", f"{EAGER}compiled: tensor(3.)", f"{EAGER}compiled: {ANOTHER.error}"),
        ("tensor([1., 2., 3", "tensor([1., 2., 3.5])", "tensor([1., 0., 3.5])"),
    ],
)
def test_forms_of_output(pasted, wrong, right):
    assert changes(search(CODE + block(pasted), ("1.0.0", prints(wrong)), ("2.0.0", prints(right)))) == FIXED


def test_a_scripts_own_word_for_the_bug():
    report = CODE.replace("torch.answer()", "'checking for a BUG', torch.answer() or 'MISMATCH'")
    wrong, right = prints("checking for a BUG\nMISMATCH"), prints("checking for a BUG\nno MISMATCH")
    assert changes(search(report, ("1.0.0", wrong), ("2.0.0", right))) == FIXED


def test_another_caught_error_is_no_fix():
    periods = ("1.0.0", prints(REPORTED.error)), ("1.13.0", prints(ANOTHER.error)), ("2.0.0", prints(42))
    assert changes(search(CODE + block(REPORTED.error), *periods)) == [("fixed", "1.12.1", "2.0.0")]


def test_an_expectation_that_no_release_meets_does_not_hide_a_change():
    result = search(CODE + block("7.5", "Expected:"), ("1.0.0", prints(1.5)), ("2.0.0", prints(3.5)))
    assert changes(result) == [("changed", "1.13.1", "2.0.0")]


def test_an_answer_that_the_reporters_release_belies_says_so():
    report = f"{CODE}{block(REPORTED.error)}PyTorch version: 2.1.0"
    result = search(report, ("1.0.0", REPORTED), ("2.0.0", PASS), reported="2.1.0")
    assert "own 2.1.0 does not show it" in result["summary"]


def test_a_result_that_moves_a_little_and_still_disagrees_is_not_fixed():
    periods = ("1.0.0", prints("[0, 900.0]\n1000.0")), ("2.0.0", prints("[0, 895.0]\n1000.0"))
    assert changes(search("They differ.\n" + CODE + block("[0, 900.0]\n1000.0"), *periods)) == []


def test_a_bug_that_only_a_patch_release_has_is_found():
    periods = ("1.0.0", PASS), ("1.5.1", REPORTED), ("1.6.0", PASS)
    result = search(CODE + block(REPORTED.error), *periods, runs=1)
    assert changes(result) == [("introduced", "1.5.0", "1.5.1"), ("fixed", "1.5.1", "1.6.0")]


@pytest.mark.parametrize(("later_input", "found"), [(0.25, FIXED), (0.75, [])])
def test_a_new_stream_of_random_numbers_is_no_fix(later_input, found):
    report = CODE.replace("answer()", "answer(torch.rand(1))") + block("result 41.5")
    periods = (
        ("1.0.0", prints("input 0.25\nresult 41.5")),
        ("2.0.0", prints(f"input {later_input}\nresult 7.5")),
    )
    assert changes(search(report, *periods)) == found


def test_a_comment_under_two_prints_speaks_of_both():
    code = "import torch\nprint(torch.e)\nprint(torch.pi)\n# the first gives 4.5, but this gives 9.5"
    report = f"```python\n{code}\n```"

    def both(first):
        return replace(prints(f"{first}\n9.5"), prints=((2, 2, f"{first}\n"), (3, 3, "9.5\n")))

    assert changes(search(report, ("1.0.0", both(4.5)), ("2.0.0", both(6.5)))) == FIXED


def test_a_result_is_a_gpus_by_the_name_that_it_is_printed_with():
    code = "a = torch.ones(1)\nb = torch.ones(1).cuda()\nprint('a', a)\nprint('b', b.cpu())"
    script = read_report(f"```python\n{code}\n```\n" + block("a 3.5\nb 1.5"), "report.md", to_cpu=True)
    world = history(("1.0.0", prints("a 3.5\nb 3.5")), ("2.0.0", prints("a 1.5\nb 1.5")))
    assert changes(bisect(world, script)) == FIXED


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("A nightly gave this error.", []),
        ("It gives an AttributeError now.", [("introduced", "1.13.1", "2.0.0")]),
    ],
)
def test_an_api_that_was_removed_is_the_bug_only_if_the_report_says_so(words, found):
    result = search(CODE + words, ("1.0.0", PASS), ("2.0.0", MISSING))
    assert changes(result) == found
    assert found or "2.0.0 stops it with AttributeError" in result["summary"]


def test_a_traceback_that_is_cut_short_still_says_which_line_fails():
    code = "```python\nimport torch\nwith torch.no_grad():\n    x = torch.write()\n    torch.read(x)\n```\n"
    paste = 'Traceback (most recent call last):\n  File "a.py", line 9, in <module>\n    torch.read(x)'
    at_read = replace(REPORTED, line=4, top_line=4)
    result = search(code + block(paste), ("1.0.0", PASS), ("1.5.0", at_read), ("2.0.0", ANOTHER))
    assert REPORTED.message in result["criterion"]["text"]
    assert verdicts(result)["1.5.0"] == "bad" != verdicts(result)["2.0.0"]


def test_each_sentence_that_names_a_value_costs_only_a_few_comparisons(monkeypatch):
    made, likeness = [], Item.likeness
    monkeypatch.setattr(Item, "likeness", lambda *arguments: made.append(1) or likeness(*arguments))
    sentences = "".join(f"It returns {n}.5 but should return {n}.25. " for n in range(200))
    claims = read_report(CODE + sentences, "report.md").claims
    assert choose_signs(claims.offered[0], claims.code, [prints("199.5"), prints("199.25")])
    assert len(made) < 200 * 30


def test_a_heading_that_the_script_always_prints_is_not_the_bug():
    report = "```python\nimport torch\nprint('first try')\nprint(torch.answer())\n```\n" + block("first try")
    result = search(report, ("1.0.0", prints("first try\n1")), ("2.0.0", prints("first try\n2")))
    assert "bad" not in verdicts(result).values() and result["status"] == "changed"
