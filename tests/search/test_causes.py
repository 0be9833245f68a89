"""Whether a change is torch's, in worlds where packages and Python move with it."""

from dataclasses import replace

import pytest
from support.simulation import ASSERTING, BROKEN, BUG, OTHER, PASS, PRINTING, RELEASES, bisect, prints

from repro.model.observation import Observation, Runtime

OLD = {"python": "3.11.2", "numpy": "1.26.4", "sympy": "1.12", "tokenizers": "0.1", "transformers": "4.36"}
NEW = {"python": "3.11.2", "numpy": "2.0.0", "sympy": "1.13", "tokenizers": "0.2", "transformers": "4.38"}


def search(behave, old=OLD, new=NEW, source=ASSERTING, **options):
    """`behave(is_new_torch, versions)` gives each run."""

    def world(version, job, chance):
        is_new = RELEASES.index(version) >= RELEASES.index("2.3.0")
        versions = (new if is_new else old) | dict(text.split("==") for text in job.requirements)
        versions["python"] = f"3.{chance.python}.0" if chance.python else versions["python"]
        run = behave(is_new, versions)
        run = run(chance) if callable(run) else run
        python = versions.pop("python")
        return replace(run, runtime=Runtime(python=python), packages=tuple(versions.items()))

    result = bisect(world, source, **options)
    (change,) = result["changes"]
    assert change["after"] == "2.3.0"
    return result, change.get("cause"), [note for note in result["notes"] if "Not only" in note]


def test_differences_that_were_tested_and_do_not_matter_are_not_mentioned():
    assert search(lambda is_new, _: BUG if is_new else PASS)[1:] == ("torch", [])


@pytest.mark.parametrize("package", ["numpy", "sympy", "tokenizers", "transformers"])
def test_the_package_that_matters_is_named(package):
    result, cause, warnings = search(lambda _, has: prints(has[package] == NEW[package]), source=PRINTING)
    assert (cause, warnings) == (package, [])
    assert result["changes"][0]["cause_versions"] == [OLD[package], NEW[package]]
    assert "The cause is not torch, but" in result["summary"]
    assert result["summary"].endswith(f"{OLD[package]} to {NEW[package]}.")


def test_packages_that_need_each_other_are_named_together():
    def behave(_, has):
        is_new = [has[name] == NEW[name] for name in ("tokenizers", "transformers")]
        return BUG if all(is_new) else OTHER if any(is_new) else PASS

    result, cause, _ = search(behave)
    assert cause is None
    assert result["summary"].endswith("one or more of tokenizers 0.1 to 0.2, transformers 4.36 to 4.38.")


def test_the_older_torch_is_used_where_the_newer_refuses_the_older_packages():
    def behave(is_new, has):
        return BROKEN if is_new and has["sympy"] == "1.12" else BUG if has["numpy"] == "2.0.0" else PASS

    assert search(behave)[1] == "numpy"


def test_what_neither_torch_allows_is_a_warning_and_no_cause():
    def behave(is_new, has):
        return OTHER if is_new != (has["numpy"] == "2.0.0") else BUG if is_new else PASS

    _, cause, (warning,) = search(behave)
    assert cause is None
    assert "NumPy 1.26.4 to 2.0.0" in warning


@pytest.mark.parametrize("culprit", ["torch", "python", "numpy"])
def test_python_is_held_equal_too(culprit):
    def behave(is_new, has):
        shows = {"torch": is_new, "python": has["python"][:4] == "3.11", "numpy": has["numpy"] == "2.0.0"}
        return BUG if shows[culprit] else PASS

    assert search(behave, old=OLD | {"python": "3.10.1"})[1:] == (culprit, [])


def test_a_package_is_found_that_has_no_wheel_for_the_newer_python():
    def behave(_, has):
        if has["numpy"] == "1.26.4" and has["python"][:4] == "3.11":
            return BROKEN
        return BUG if has["numpy"] == "2.0.0" else PASS

    assert search(behave, old=OLD | {"python": "3.10.1"})[1] == "numpy"


def test_a_package_that_is_tied_to_torch_stays_in_doubt():
    old, new = OLD | {"torchvision": "0.17"}, NEW | {"torchvision": "0.18"}
    _, cause, warnings = search(lambda is_new, _: BUG if is_new else PASS, old, new)
    assert cause is None
    assert warnings == ["Not only torch changed between 2.2.2 and 2.3.0: torchvision 0.17 to 0.18."]


@pytest.mark.parametrize("seed", range(5))
def test_a_lucky_pass_does_not_move_the_blame(seed):
    def behave(is_new, _):
        return lambda chance: BUG if is_new and chance.random() < 0.3 else PASS

    assert search(behave, seed=seed)[1] == "torch"


@pytest.mark.parametrize("culprit", ["torch", "transformers"])
def test_a_slowdown_has_a_cause(culprit):
    def behave(is_new, has):
        seconds = 10 if (is_new if culprit == "torch" else has[culprit] == NEW[culprit]) else 1
        return lambda chance: Observation("passed", measured=seconds * chance.uniform(1, 1.05))

    assert search(behave, metric="time")[1] == culprit


def test_a_kernel_compiled_earlier_cannot_take_the_blame_off_torch():
    def world(version, job, chance):
        is_new = RELEASES.index(version) >= RELEASES.index("2.3.0")
        is_stale = bool(job.requirements) and job.reuses_kernels
        packages = {"numpy": "2.0.0" if is_new else "1.26.4"}
        packages |= dict(text.split("==") for text in job.requirements)
        return replace(BUG if is_new != is_stale else PASS, packages=tuple(packages.items()))

    (change,) = bisect(world)["changes"]
    assert (change["after"], change["cause"]) == ("2.3.0", "torch")
