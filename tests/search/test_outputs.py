"""Scripts that only print."""

import pytest
from support.simulation import MISSING, PRINTING, RELEASES, bisect, changes, error, history, prints, verdicts

from repro.criteria.masking import mask_output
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
        ("saved to /tmp/a1/run-1/x.pt", "saved to /tmp/b2/run-7/x.pt"),
        ("tensor(1., grad_fn=<SumBackward>)", "tensor(1., grad_fn=<SumBackward0>)"),
        ("UserWarning: this is going away\n3\n", "3  \r\n\n"),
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
    ],
)
def test_results_are_not_masked(one, other):
    assert masked(one) != masked(other)
