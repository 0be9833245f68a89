"""Each test gets its own changes, from runs that they all share."""

import random
from dataclasses import replace

import pytest
from packaging.specifiers import SpecifierSet
from support.simulation import (
    BROKEN,
    BUG,
    MISSING,
    OTHER,
    PASS,
    RELEASES,
    bisect,
    changes,
    error,
    history,
    sometimes,
    verdicts,
)

from repro.commands.bisect.suite_answer import with_declared
from repro.model.observation import Observation, Runtime
from repro.model.results import BisectResult
from repro.model.suite import SuiteRun
from repro.model.suite import tests_in as named_in
from repro.targets.command import suite_command

SKIP = Observation("skipped", message="skipped: no GPU")
ALWAYS = history(("1.0.0", PASS))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bisect_suite(tests, whole=ALWAYS, made=None, **options):
    def world(version, job, chance):
        run = whole(version, job, chance)
        chosen = [name for name in tests if not job.only_files or name.partition("::")[0] in job.only_files]
        seen = {name: tests[name](version, job, chance) for name in chosen if run.passed}
        ([] if made is None else made).append((version, job.only_files))
        return replace(run, tests=tuple(replace(one, test=name) for name, one in seen.items() if one))

    return bisect(world, suite_command("tests", ["tests"]), **options)


def stories(result):
    return {test["target"]: (test["status"], changes(test), test.get("needs")) for test in result["tests"]}


def test_each_test_has_its_own_story_and_those_that_broke_together_are_grouped():
    made = []
    tests = {
        "a.py::fine": ALWAYS,
        "a.py::new": history(("1.0.0", MISSING), ("2.0.0", PASS)),
        "a.py::removed": history(("1.0.0", PASS), ("2.6.0", OTHER), ("2.9.0", MISSING)),
        "b.py::wrong": history(("1.0.0", PASS), ("2.6.0", BUG)),
        "b.py::mended": history(("1.0.0", BUG), ("1.7.0", PASS)),
        "b.py::hopeless": history(("1.0.0", BUG)),
        "c.py::gpu": history(("1.0.0", SKIP)),
    }
    result, broke = bisect_suite(tests, made=made), [("introduced", "2.5.1", "2.6.0")]
    assert stories(result) == {
        "a.py::fine": ("never", [], None),
        "a.py::new": ("never", [], "2.0.0"),
        "a.py::removed": ("changed", broke, None),
        "b.py::wrong": ("changed", broke, None),
        "b.py::mended": ("changed", [("fixed", "1.6.0", "1.7.0")], None),
        "b.py::hopeless": ("always", [], None),
        "c.py::gpu": ("inconclusive", [], None),
    }
    assert [change["tests"] for change in result["changes"]] == [
        ["b.py::mended"],
        ["a.py::removed", "b.py::wrong"],
    ]
    whole = [version for version, files in made if not files]
    assert len(whole) == len(set(whole)) < 40 and len(made) - len(whole) <= 8


def test_a_file_that_no_longer_imports_breaks_its_tests_and_no_others():
    tests = {
        "a.py": history(("1.0.0", None), ("2.4.0", MISSING)),
        "a.py::one": history(("1.0.0", PASS), ("2.4.0", None)),
        "b.py::two": ALWAYS,
    }
    assert stories(bisect_suite(tests)) == {
        "a.py::one": ("changed", [("introduced", "2.3.1", "2.4.0")], None),
        "b.py::two": ("never", [], None),
    }


def test_a_test_that_starts_to_be_skipped_is_not_fixed():
    assert changes(bisect_suite({"a.py::one": history(("1.0.0", BUG), ("2.0.0", SKIP))})) == []


def test_a_suite_that_runs_nowhere_gets_no_answer():
    result = bisect_suite({"a.py::one": ALWAYS}, history(("1.0.0", BROKEN)))
    assert (result["status"], result["tests"]) == ("inconclusive", [])


@pytest.mark.parametrize("seed", range(4))
def test_a_test_that_is_flaky_everywhere_names_no_release_without_saying_so(seed):
    result = bisect_suite({"a.py::coin": history(("1.0.0", sometimes(0.3))), "b.py::two": ALWAYS}, seed=seed)
    assert not result["changes"] or any("a.py::coin: fails in" in note for note in result["notes"])


@pytest.mark.parametrize("seed", range(5))
def test_random_regressions_are_all_placed(seed):
    places = random.Random(seed).sample(range(1, len(RELEASES)), 4)
    tests = {f"a.py::at_{place}": history(("1.0.0", PASS), (RELEASES[place], BUG)) for place in places}
    wanted = [("introduced", RELEASES[place - 1], RELEASES[place]) for place in sorted(places)]
    assert changes(bisect_suite(tests)) == wanted


def test_a_test_that_fails_only_after_another_file_is_not_called_flaky():
    after_others = history(("1.0.0", PASS), ("1.7.0", lambda job, chance: PASS if job.only_files else BUG))
    result = bisect_suite({"a.py::one": ALWAYS, "b.py::two": after_others})
    assert changes(result) == [("introduced", "1.6.0", "1.7.0")]
    assert [note[:23] for note in result["notes"]] == ["Some test did otherwise"]


def test_tests_that_broke_together_each_have_their_own_cause():
    def numpy_of(version, job):
        usual = "2.0" if RELEASES.index(version) >= RELEASES.index("2.3.1") else "1.26"
        return dict(text.partition("==")[::2] for text in job.requirements).get("numpy", usual)

    tests = {
        "a.py::scalar": lambda version, job, _: OTHER if numpy_of(version, job) == "2.0" else PASS,
        "a.py::kernel": history(("1.0.0", PASS), ("2.3.1", BUG)),
    }
    result = bisect_suite(
        tests, lambda version, job, _: replace(PASS, packages=(("numpy", numpy_of(version, job)),))
    )
    causes = {change["cause"]: change["tests"] for change in result["changes"]}
    assert causes == {"numpy": ["a.py::scalar"], "torch": ["a.py::kernel"]}
    assert "1 broke between 2.3.0 and 2.3.1 because of numpy" in result["summary"]


def test_a_change_quotes_the_failure_beside_it_and_not_a_later_one():
    first, later = (replace(BUG, message=message) for message in ("at first", "later on"))
    result = bisect_suite({"a.py::one": history(("1.0.0", PASS), ("2.0.0", first), ("2.1.0", later))})
    (answer,) = result["tests"]
    assert "at first" in answer["changes"][0]["detail"] and "later on" in answer["detail"]


def test_whole_wheels_overturn_only_the_tests_that_do_otherwise_there():
    def slim_unless_full(world):
        return lambda version, job, chance: replace(
            world(version, job, chance), runtime=Runtime(slim=not job.full)
        )

    broken = history(("1.0.0", PASS), ("2.6.0", BUG))
    later = history(("1.0.0", PASS), ("2.9.0", BUG))
    tests = {"a.py::real": broken, "a.py::slim": lambda v, job, c: PASS if job.full else later(v, job, c)}
    result = bisect_suite(tests, slim_unless_full(ALWAYS), confirm_full=True)
    assert stories(result) == {
        "a.py::real": ("changed", [("introduced", "2.5.1", "2.6.0")], None),
        "a.py::slim": ("inconclusive", [], None),
    }
    assert result["confirmed_full"] is False
    assert any(note.startswith("a.py::slim: No answer: the whole wheel of 2.9.0") for note in result["notes"])
    del tests["a.py::slim"]
    assert bisect_suite(tests, slim_unless_full(ALWAYS), confirm_full=True)["confirmed_full"] is True


def test_an_id_that_holds_the_version_is_one_test_and_a_list_of_versions_is_several():
    def world(version, job, chance):
        ids = {
            f"a.py::own[{version}+cpu-x]": BUG if version == "1.7.0" else PASS,
            "a.py::listed[1.6.0]": PASS,
            "a.py::listed[1.7.0]": PASS,
        }
        return replace(PASS, tests=tuple(replace(run, test=name) for name, run in ids.items()))

    assert stories(bisect(world, suite_command("tests", ["tests"]), versions=["1.6.0", "1.7.0"])) == {
        "a.py::own[*-x]": ("changed", [("introduced", "1.6.0", "1.7.0")], None),
        "a.py::listed[1.6.0]": ("never", [], None),
        "a.py::listed[1.7.0]": ("never", [], None),
    }


def test_a_file_s_own_failure_is_not_hidden_by_its_doctests():
    run = replace(PASS, tests=(replace(BUG, test="a.py"), replace(PASS, test="a.py::doctest")))
    assert named_in([SuiteRun(run)]) == ["a.py", "a.py::doctest"]


REMOVED = error("RuntimeError", "Integer division of tensors using div or / is no longer supported")
CHANGED = error("UnpicklingError", "Weights only load failed. Unsupported global", in_script=False)


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        (MISSING, MISSING, ["bad", "bad"]),
        (CHANGED, CHANGED, ["bad", "bad"]),
        (MISSING, SKIP, ["bad", "untestable"]),
        (REMOVED, PASS, ["bad", "good"]),
        (MISSING, PASS, ["untestable", "good"]),
        (MISSING, BUG, ["untestable", "bad"]),
    ],
)
def test_a_missing_api_is_bad_unless_a_newer_build_shows_that_it_was_yet_to_come(old, new, wanted):
    tests = {"a.py::one": history(("1.0.0", old), ("2.7.0", new))}
    assert list(verdicts(bisect_suite(tests, versions=["2.6.0", "2.7.0"])).values()) == wanted


def test_a_suite_in_which_nothing_changed_says_what_was_not_run():
    result = bisect_suite({"a.py::one": ALWAYS}, versions=["1.7.0", "1.7.1", "1.8.0"])
    assert result["summary"].endswith("tried. 1.7.1 was not run: --all runs every release.")


NO_VECDOT = error("AttributeError", "module 'torch.linalg' has no attribute 'vecdot'")


@pytest.mark.parametrize(
    ("declared", "periods", "told"),
    [
        (">=1.5", [("1.0.0", NO_VECDOT), ("1.13.0", PASS)], "but needs 1.13.0 for `linalg.vecdot`."),
        (
            ">=1.5",
            [("1.0.0", NO_VECDOT), ("1.13.0", PASS), ("2.6.0", BUG)],
            "but needs 1.13.0 for `linalg.vecdot`, and fails tests on 2.6.0 to 2.16.0.",
        ),
        (
            ">=1.5",
            [("1.0.0", error("RuntimeError", "not implemented for 'Half'")), ("2.1.1", PASS)],
            "but needs 2.1.1 for a.py::one.",
        ),
        (
            "<2,>=1.13",
            [("1.0.0", NO_VECDOT), ("1.13.0", PASS), ("2.0.0", BUG)],
            "and its tests pass on the 2 releases tried in that range.",
        ),
        (
            ">=2.16",
            [("1.0.0", NO_VECDOT), ("2.14.0", PASS)],
            "and its tests pass on the 1 release tried in that range. They also pass on 2.14.0 to 2.15.0.",
        ),
        (">=3", [("1.0.0", BUG)], "but no release in that range could be judged."),
    ],
)
def test_the_range_that_works_is_compared_with_the_declared_one(monkeypatch, declared, periods, told):
    monkeypatch.setattr(BisectResult, "to_json", lambda result: result)
    result = bisect_suite({"a.py::one": history(*periods), "a.py::two": ALWAYS})
    summary = with_declared(result, {"mylib": SpecifierSet(declared)}).summary
    assert summary.endswith(f" mylib declares torch{declared}, {told}")
