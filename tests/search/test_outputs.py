"""Scripts that only print."""

from dataclasses import replace

import pytest
from support.simulation import MISSING, PRINTING, RELEASES, bisect, changes, error, history, prints, verdicts

from repro.criteria.diffs import short_diff
from repro.criteria.lines import output_gap
from repro.criteria.masking import mask_message, mask_output
from repro.criteria.numbers import Gap
from repro.model.observation import Observation, Runtime

CHANGES_IN_1_8 = history(("1.0.0", MISSING), ("1.5.0", prints(1)), ("1.8.0", prints(2)))


def test_a_change_of_output_is_found_and_shown_as_a_diff():
    result = bisect(CHANGES_IN_1_8, PRINTING)
    assert changes(result) == [("changed", "1.7.1", "1.8.0")]
    assert result["changes"][0]["diff"] == ["- 1", "+ 2"]
    assert set(verdicts(result).values()) == {"good", "untestable"}


@pytest.mark.parametrize("plan", [{"bad": "2.0.0"}, {"match": "^2$"}])
def test_the_user_can_name_the_wrong_output(plan):
    assert changes(bisect(CHANGES_IN_1_8, PRINTING, **plan)) == [("introduced", "1.7.1", "1.8.0")]


def test_hints_that_print_the_same_are_contradicted():
    result = bisect(CHANGES_IN_1_8, PRINTING, good="1.9.0", bad="2.0.0")
    assert changes(result) == [("changed", "1.7.1", "1.8.0")]
    assert "prints the same as --good" in result["notes"][0]


def test_an_output_that_came_and_went_is_found():
    result = bisect(history(("1.0.0", prints(1)), ("2.4.0", prints("nan")), ("2.4.1", prints(1))), PRINTING)
    assert changes(result) == [("changed", "2.3.1", "2.4.0"), ("changed", "2.4.0", "2.4.1")]


def test_a_script_with_assertions_that_hold_is_judged_by_its_output():
    assert changes(bisect(CHANGES_IN_1_8, f"assert torch\n{PRINTING}")) == [("changed", "1.7.1", "1.8.0")]


def test_an_error_in_the_oldest_releases_does_not_hide_a_change_of_output():
    world = history(("1.0.0", error("RuntimeError", "bad shape")), ("1.5.0", prints(1)), ("2.0.0", prints(2)))
    assert ("changed", "1.13.1", "2.0.0") in changes(bisect(world, PRINTING))


def test_random_output_is_seeded():
    def draws(stream):
        return lambda job, chance: prints(chance.random() if job.seed is None else stream)

    result = bisect(history(("1.0.0", draws(1)), ("2.7.0", draws(2))), PRINTING)
    assert changes(result) == [("changed", "2.6.0", "2.7.0")]
    assert "seeded" in result["notes"][0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("plan", [{}, {"bad": "2.0.0"}])
@pytest.mark.parametrize("rate", [0.5, 0.05])
def test_unstable_output_never_gives_a_boundary(rate, plan, seed):
    world = history(("1.0.0", lambda job, chance: prints(chance.random() < rate)))
    result = bisect(world, PRINTING, seed=seed, **plan)
    assert (result["status"], changes(result)) == ("inconclusive", [])
    assert "unstable" in result["summary"]


def test_an_order_that_differs_between_processes_is_noticed_before_edges_are_followed():
    def set_order(job, chance):
        if not chance.forked:
            chance.order = chance.sample("abcd", 4)
        return prints(f"{chance.order}\n1")

    result = bisect(history(("1.0.0", set_order)), PRINTING, versions=RELEASES[-12:])
    assert (result["status"], changes(result)) == ("inconclusive", [])
    assert all(version.endswith(".0") or version == RELEASES[-12] for version in verdicts(result))


def test_a_seeded_output_is_not_blamed_on_every_release():
    def sometimes_nan(job, chance):
        return prints("nan" if job.seed is None and chance.random() < 0.3 else "ok")

    result = bisect(history(("1.0.0", prints("ok")), ("2.2.0", sometimes_nan)), PRINTING, bad="2.3.0")
    assert result["status"] == "inconclusive"


def test_a_timing_line_does_not_hide_a_change_in_the_rest():
    def timed(value):
        return lambda job, chance: prints(f"sum {value}, took {chance.random()} s")

    result = bisect(history(("1.0.0", timed(1)), ("2.1.0", timed(2))), PRINTING)
    assert changes(result) == [("changed", "2.0.1", "2.1.0")]


def masked(text, version=None):
    return mask_output(Observation("passed", stdout=text, runtime=Runtime(full_version=version)))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("torch 1.0.1.post2", "torch 2.5.1+cu124"),
        ("1.8.0a0+c058f15", "1.13.0.dev20220923+cpu"),
        ("CUDA version: 10.2", "CUDA version: 12.4"),
        ("<Generator object at 0x7f3a2c0b1d30>", "<Generator object at 0x7fe4d10a2e10>"),
        ("saved to /tmp/repro-a1b2c3d4/run-1/x.pt", "saved to /tmp/repro-0_z9y8x7/run-7/x.pt"),
        ("torchvision 0.8.1", "torchvision 0.20.1+cpu"),
        (
            "(tensor([1.]), tensor([0]))",
            "torch.return_types.max(\nvalues=tensor([1.]),\nindices=tensor([0]))",
        ),
        ("tensor([1.],\n       grad_fn=<SqueezeBackward1>)", "tensor([1.], grad_fn=<ConvolutionBackward0>)"),
        ("[1.0, nan, 3]", "[np.float32(1.0), np.float64(nan), np.int64(3)]"),
        ("tensor(1., grad_fn=<SumBackward>)", "tensor(1., grad_fn=<SumBackward0>)"),
        ("3\n", "3  \r\n\n"),
    ],
)
def test_noise_is_masked(one, other):
    assert masked(one) == masked(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("tensor([1.5, 2.5])", "tensor([1.5, 2.6])"),
        ("1/2/3", "1/2/4"),
        ("a/b/c", "a/b/d"),
        ("torch.Size([2])", "torch.Size([3])"),
        ("torch: 0.25", "torch: 0.5"),
        ("torch 1.5 numpy 1.5", "torch 2.5 numpy 1.5"),
        ("python: 36", "python: 0"),
        ("conversion error 0.25", "conversion error 0.5"),
        ("bits 0x7fc00000", "bits 0x7f800000"),
        ("0x1.8p+1", "0x1.4p+1"),
        ("WARNING: results differ\ndone", "done"),
        ("caught UserWarning: slow", "caught UserWarning: wrong"),
        ("W1 0.5", "W1 0.7"),
        ("x._version = 0", "x._version = 1"),
        ("version: 1", "version: 2"),
        ("NaN in layer 0.1.2", "NaN in layer 0.1.3"),
        ("/encoder/layer1/Relu", "/encoder/layer2/Relu"),
        ("best: /data/runs/epoch3.pt", "best: /data/runs/epoch4.pt"),
        ("/tmp/repro-a1b2c3d4/run-1/a.pt", "/tmp/repro-a1b2c3d4/run-1/b.pt"),
        ("first differs at 0x3f800000", "first differs at 0x3f800001"),
        ("0x0000000000000001", "0x0000000000000002"),
        ("tensor(1., grad_fn=<SumBackward0>)", "tensor(1.)"),
        ("tensor(1., grad_fn=<SumBackward0>)", "tensor(1., grad_fn=<NotImplemented>)"),
        ("[1], shape=(1,)", "[1], shape=(1, 1)"),
        ("array([], shape=(0, 2))", "array([], shape=(0, 3))"),
    ],
)
def test_results_are_not_masked(one, other):
    assert masked(one) != masked(other)


def test_the_environments_own_version_is_masked_even_when_bare():
    assert masked("1.6.0", "1.6.0") == masked("2.5.1+cu124", "2.5.1+cu124") == masked("2.5.1", "2.5.1+cu124")


def test_a_change_of_format_is_no_change_but_is_told():
    result = bisect(history(("1.0.0", prints("[1.0]")), ("2.4.0", prints("[np.float32(1.0)]"))), PRINTING)
    assert (result["status"], changes(result)) == ("never", [])
    assert "the same but for its format" in result["summary"]
    assert "`[1.0]` to `[np.float32(1.0)]`" in result["notes"][0]


@pytest.mark.parametrize(
    ("one", "other", "gap"),
    [
        ("tensor([ 8.,  1000.])", "tensor([8.0000e+00, 1.0000e+03])", Gap.NONE),
        ("7968250.0", "7968251.0", Gap.ROUNDING),
        ("0.30000001192092896", "0.2999999821186066", Gap.ROUNDING),
        ("tensor([1.2345, 0.0123])", "tensor([1.2346, 0.0124])", Gap.ROUNDING),
        ("1.2345e-08", "1.2346e-08", Gap.ROUNDING),
        ("tensor([ 0.0000])", "tensor([-0.0000])", Gap.ROUNDING),
        ("tensor(0.3333, dtype=torch.float16)", "tensor(0.3335, dtype=torch.float16)", Gap.ROUNDING),
        ("0.333251953125", "0.33349609375", Gap.ROUNDING),
        ("tensor(0.3333)", "tensor(0.3335)", Gap.REAL),
        ("0.5", "0.6", Gap.REAL),
        ("0.0000", "0.0001", Gap.REAL),
        ("tensor(1000.)", "tensor(1001.)", Gap.REAL),
        ("100000.0", "100001.0", Gap.REAL),
        ("16777216.0", "16793600.0", Gap.REAL),
        ("79682500", "79682501", Gap.REAL),
        ("1", "1.0", Gap.REAL),
        ("0.", "-0.", Gap.REAL),
        ("True", "False", Gap.REAL),
        ("nan", "1.0", Gap.REAL),
        ("3.4028e+38", "inf", Gap.REAL),
        ("1e999", "2e999", Gap.REAL),
    ],
)
def test_what_counts_as_rounding(one, other, gap):
    assert output_gap((one,), (other,)) == output_gap((other,), (one,)) == gap


def printing(*periods):
    return history(*((first, prints(text)) for first, text in periods))


@pytest.mark.parametrize("plan", [{}, {"bad": "2.0.0"}, {"bad": "2.0.0", "good": "1.5.0"}])
def test_a_change_of_last_digits_is_labelled(plan):
    result = bisect(printing(("1.0.0", 7968250.0), ("1.7.0", 7968251.0)), PRINTING, **plan)
    assert [(one["after"], one["rounding"]) for one in result["changes"]] == [("1.7.0", True)]
    assert "only rounding changed between 1.6.0 and 1.7.0" in result["summary"].lower()


def test_rounding_costs_nothing_beside_a_real_change_and_never_comes_first():
    steady = printing(("1.0.0", "1.2345 ok"), ("2.1.0", "1.2345 nan"))
    drifting = printing(("1.0.0", "1.2345 ok"), ("1.7.0", "1.2346 ok"), ("2.1.0", "1.2346 nan"))
    result = bisect(drifting, PRINTING)
    assert changes(result) == [("changed", "2.0.1", "2.1.0")] and "rounding" not in result["changes"][0]
    assert result["cost"]["installs"] == bisect(steady, PRINTING)["cost"]["installs"]
    assert bisect(drifting, PRINTING, exhaustive=True)["summary"] == (
        "The output changed between 2.0.1 and 2.1.0, only rounding changed between 1.6.0 and 1.7.0."
    )


def test_rounding_does_not_end_the_search_for_a_real_change():
    world = printing(("1.0.0", 1.2345), ("1.7.0", 1.2346), ("2.4.0", "nan"), ("2.4.1", 1.2346))
    assert [after for _, _, after in changes(bisect(world, PRINTING))] == ["2.4.0", "2.4.1"]


def test_small_steps_that_add_up_are_not_called_the_same():
    result = bisect(printing(("1.0.0", 1.2345), ("1.7.0", 1.2346), ("2.1.0", 1.2347)), PRINTING)
    assert [(one["after"], one["rounding"]) for one in result["changes"]] == [
        ("1.7.0", True),
        ("2.1.0", True),
    ]


def test_last_digits_that_vary_between_runs_do_not_hide_their_number():
    def about(value):
        return lambda job, chance: prints(value + chance.random() * 1e-7)

    result = bisect(history(("1.0.0", about(1)), ("2.1.0", about(2))), PRINTING)
    assert changes(result) == [("changed", "2.0.1", "2.1.0")]


@pytest.mark.parametrize("between", ["\n", ", "])
@pytest.mark.parametrize("later", ["7968251.0", "12.5"])
@pytest.mark.parametrize("plan", [{}, {"good": "1.1.0"}])
def test_a_change_beside_the_bug_is_no_fix(later, between, plan):
    periods = [
        ("1.0.0", "1.0", 0),
        ("1.3.0", "7968250.0", 0),
        ("1.6.0", "7968250.0", 64),
        ("1.7.0", later, 64),
    ]
    world = printing(*((first, f"sum {total}{between}NaNs: {nans}") for first, total, nans in periods))
    result = bisect(world, PRINTING, bad="1.6.0", **plan)
    assert changes(result) == [("introduced", "1.5.1", "1.6.0")]
    assert result["summary"].startswith("Present in the newest")


@pytest.mark.parametrize(
    ("good", "bad", "later", "kind"),
    [
        ("sum 1\nNaNs: 0", "sum 1\nNaNs: 64", "sum 2\nNaNs: 0", "fixed"),
        ("sum 1\nNaNs: 0", "sum 1\nNaNs: 64", "sum 1\nNaNs: 32", "changed"),
        ("sum 1\nNaNs: 0", "sum 2\nNaNs: 64", "sum 3\nNaNs: 64", "changed"),
        ("done", "differ by 3\ndone", "hello\ndone", "fixed"),
        ("done", "differ by 3\ndone", "differ by 4\ndone", "changed"),
        ("True\nFalse", "False\nTrue", "True\nFalse", "fixed"),
        ("a\nb", "b\na", "a\nb", "fixed"),
    ],
)
def test_only_a_return_to_the_good_output_is_a_fix(good, bad, later, kind):
    result = bisect(printing(("1.0.0", good), ("1.6.0", bad), ("2.1.0", later)), PRINTING, bad="1.8.0")
    assert changes(result) == [("introduced", "1.5.1", "1.6.0"), (kind, "2.0.1", "2.1.0")]
    assert result["summary"].startswith("Not in" if kind == "fixed" else "Neither")


def test_with_nothing_good_before_it_the_first_of_two_changes_is_not_plainly_the_fix():
    world = printing(("1.0.0", "sum 1, NaNs 9"), ("1.7.0", "sum 2, NaNs 9"), ("2.1.0", "sum 2, NaNs 0"))
    assert "unless a later change of output is the fix" in bisect(world, PRINTING, bad="1.5.0")["summary"]


@pytest.mark.parametrize(
    ("usual", "rare"), [("True", "False"), ("NaNs: 0", "NaNs: 2"), ("done", "oops\ndone"), ("{}", "nan")]
)
@pytest.mark.parametrize("span", [("2.2.0", None), ("1.0.0", "2.2.0")])
def test_seeding_does_not_turn_a_flaky_print_into_no_change(usual, rare, span):
    def flaky(job, chance):
        if job.seed is None and chance.random() < 0.3:
            return prints(rare)
        return prints(usual.format(0.5 if job.seed is not None else chance.random()))

    steady = prints(usual.format(0.5))
    world = history(("1.0.0", steady), (span[0], flaky), *([(span[1], steady)] if span[1] else []))
    result = bisect(world, PRINTING)
    assert (result["status"], changes(result)) == ("inconclusive", [])
    assert "cannot tell" in result["summary"]
    assert any("--match=" in note for note in result["notes"])


def test_a_new_random_stream_is_no_fix_for_a_flaky_print():
    def flaky(seeded):
        return lambda job, chance: prints(chance.random() < 0.3 if job.seed is None else seeded)

    world = history(("1.0.0", flaky(True)), ("2.2.0", flaky(False)))
    result = bisect(world, PRINTING, bad="1.8.0")
    assert (result["status"], changes(result)) == ("inconclusive", [])


def test_plain_random_numbers_are_still_the_same_when_seeded():
    world = history(("1.0.0", lambda job, chance: prints(chance.random() if job.seed is None else 0.5)))
    assert "the same when seeded" in bisect(world, PRINTING)["summary"]


def logs(text):
    return Observation("passed", logged=f"{text}\n")


def test_what_is_logged_is_output():
    result = bisect(history(("1.0.0", logs("equal: False")), ("1.7.0", logs("equal: True"))), PRINTING)
    assert [one["diff"] for one in result["changes"]] == [["- equal: False", "+ equal: True"]]


def test_a_logged_error_is_its_class_and_masked_message():
    def lines(text):
        return mask_output(logs(text))

    assert lines("RuntimeError: bad at /a/b.cpp:12") == lines("RuntimeError: bad at /a/c.cpp:97")
    assert lines("RuntimeError: bad") != lines("IndexError: bad")
    assert lines("MaxError: 0.5") != lines("MaxError: 0.7")


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("", "", "inconclusive"),
        (", with checksum gh", ", with checksum gh", "never"),
        (", with checksum gh", ", with checksum hg", "changed"),
    ],
)
def test_an_output_without_its_middle_is_the_same_only_by_its_checksum(old, new, status):
    def cut(mark):
        return replace(prints(f"1\n[... output left out{mark} ...]\n9"), truncated=True)

    result = bisect(history(("1.0.0", cut(old)), ("1.1.0", cut(new))), PRINTING, versions=RELEASES[:3])
    assert result["status"] == status and "--max-output" in result["notes"][0]


def test_a_diff_shows_the_real_change_among_rounding_and_added_lines():
    before = (*(f"loss {n}.2345" for n in range(1, 30)), "ok", "done")
    after = (*(f"loss {n}.2346" for n in range(1, 30)), "oops", "ok", "done")
    assert short_diff(before, after) == ("  loss 29.2346", "+ oops", "  ok")


def test_a_long_output_gets_a_short_diff():
    before = tuple(f"{n:07}" for n in range(25000))
    after = tuple(f"{n + 500000 * (n % 2):07}" for n in range(25000))
    assert short_diff(before, after)[-1] == "… and 37488 more lines"
    old, new = short_diff(("1, " * 9999 + "2",), ("1, " * 9999 + "3",))
    assert (old[-4:], new[-4:]) == ("1, 2", "1, 3") and len(old) < 250


@pytest.mark.parametrize("unit", ["01", "a", "/a", "a.", "1.", " ", "\n", "array([", "np.int8(", "version "])
def test_a_long_line_is_masked_whole(unit):
    """A pattern that took quadratic time would not finish."""
    text = f"{unit * 100_000} <f at 0x7f8519d44560>"
    assert masked(text)[-1].endswith("<f at <address>>") and mask_message(text).endswith("<f at #>")
