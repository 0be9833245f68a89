from contextlib import ExitStack
from dataclasses import replace

import pytest
from support.sessions import environment_with, script, session_on

from repro.criteria.assess import assess
from repro.model.question import Question
from repro.targets.model import Script


@pytest.fixture
def session_with(tmp_path_factory):
    """A function from the code of a made-up torch to a build session."""
    with ExitStack() as sessions:
        yield lambda code: sessions.enter_context(
            session_on(environment_with(tmp_path_factory.mktemp("site"), code))
        )


@pytest.fixture
def session(session_with):
    return session_with("")


@pytest.fixture
def judged(session, tmp_path, monkeypatch):
    """A function from a file's code to its verdict and its run, as `repro run` would give them."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def judged(code, name="bug.py", on=session, **details):
        job = script(code, tmp_path / name, **details)
        run = on.run(replace(job, kind=Script(name, job.source, job.path).kind))
        _, findings = assess(Question(("2.0.0",), job.traits, compares_output=False), {0: [run]})
        return findings.judgements[0].verdict, run

    return judged
