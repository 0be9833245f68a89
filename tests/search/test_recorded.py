"""Real bugs, as they were recorded on all 53 releases."""

import json
from statistics import mean

import pytest
from support.simulation import CASES, RELEASES, between, bisect, changes, recording, verdicts

from repro.model.observation import Observation

EXPECTED = json.loads((CASES / "expected.json").read_text())
# The lowest rate measured for the flaky case.
FLAKY_RATE = 7 / 40
PLAIN_SEARCH_INSTALLS = 12.3


def search(name, **more):
    seen = {version: [] for version in RELEASES}
    for entry in recording()[1]:
        for version in entry["releases"].split() if entry["case"] == name else ():
            seen[version].append(Observation.from_json(entry["observation"]))

    def world(version, job, chance):
        runs = sorted(seen[version], key=lambda run: run.passed)
        return runs[0] if chance.random() < FLAKY_RATE else runs[-1]

    options = EXPECTED[name]["options"]
    plan = {"exhaustive": "--all" in options, **({"bad": options[1]} if "--bad" in options else {}), **more}
    return bisect(world, (CASES / f"{name}.py").read_text(), **plan)


def expected_changes(name):
    return [(change["kind"], change["before"], change["after"]) for change in EXPECTED[name]["changes"]]


@pytest.mark.parametrize("cached", [(), RELEASES, RELEASES[::5]], ids=["cold", "warm", "partly"])
@pytest.mark.parametrize("name", EXPECTED)
def test_the_search_finds_every_change(name, cached):
    result = search(name, cached=cached)
    assert changes(result) == expected_changes(name)
    assert not any(change["untested"] for change in result["changes"])


@pytest.mark.parametrize("name", EXPECTED)
def test_every_release_gets_its_verdict(name):
    result = search(name, exhaustive=True)
    assert result["exhaustive"]
    assert changes(result) == expected_changes(name)
    assert verdicts(result) == {
        version: span.get("verdict", "good")
        for span in EXPECTED[name]["releases"]
        for version in RELEASES
        if between(version, span["from"], span["to"])
    }


def test_it_installs_less_than_a_plain_survey_and_binary_search():
    installs = [
        search(name)["cost"]["installs"] for name, case in EXPECTED.items() if "--all" not in case["options"]
    ]
    assert mean(installs) < PLAIN_SEARCH_INSTALLS


def test_a_bug_as_old_as_its_api_is_not_called_introduced():
    summary = search("vonmises_hang")["summary"]
    assert "present since it could first be tested (1.5.0)" in summary
    assert "introduced" not in summary
