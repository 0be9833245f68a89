"""The user as the criterion."""

import pickle
import threading

import pytest
from support.simulation import BROKEN, MISSING, OTHER, PRINTING, bisect, changes, history, prints

import repro
from repro.criteria.asking import UsersVerdicts
from repro.errors import UsageError


def test_each_behaviour_is_asked_about_once_and_in_the_calling_thread():
    asked = []

    def ask(run):
        asked.append((run.output or run.error, threading.current_thread()))
        return "skip" if run.error else "bad" if "nan" in run.output else "good"

    periods = [("1.0.0", MISSING), ("1.1.0", BROKEN), ("1.5.0", prints(1)), ("2.1.0", prints("nan"))]
    result = bisect(history(*periods, ("2.3.1", prints(2))), PRINTING, ask=ask, jobs=4)
    assert changes(result) == [("introduced", "2.0.1", "2.1.0"), ("fixed", "2.3.0", "2.3.1")]
    assert sorted(text for text, _ in asked) == ["1\n", "2\n", MISSING.headline, "nan\n"]
    assert {thread for _, thread in asked} == {threading.current_thread()}


def test_the_users_word_outweighs_a_failure():
    world = history(("1.0.0", OTHER), ("2.0.0", prints(1)))
    result = bisect(world, ask=lambda run: "good" if run.error else "bad")
    assert changes(result) == [("introduced", "1.13.1", "2.0.0")]


def test_output_that_never_repeats_costs_one_question_a_build():
    asked = []
    world = history(("1.0.0", lambda job, chance: prints(chance.random())))
    result = bisect(world, PRINTING, ask=lambda run: asked.append(run.label) or "skip")
    assert sorted(asked) == sorted(build["version"] for build in result["builds"])
    assert result["summary"].startswith("No answer: every run was skipped")


def test_the_answers_can_travel_without_the_function():
    answered = UsersVerdicts().after_asking(lambda run: "bad", "2.0.0", [prints(1)])
    assert pickle.loads(pickle.dumps(answered)).shows(prints(1))


def test_a_reply_that_is_no_verdict_is_refused():
    with pytest.raises(UsageError, match="not True"):
        bisect(history(("1.0.0", prints(1))), ask=lambda run: True)


@pytest.mark.parametrize(
    ("options", "said"),
    [({"ask": True}, "function"), ({"ask": "yes"}, "function"), ({"ask": print, "match": "x"}, "--match")],
)
def test_bad_options_are_refused(tmp_path, options, said):
    (tmp_path / "bug.py").write_text("import torch\n")
    with pytest.raises(UsageError, match=said):
        repro.bisect(tmp_path / "bug.py", **options)
