"""The keys of stored runs outlive changes to the classes that they describe."""

from dataclasses import field, fields, make_dataclass
from pathlib import Path

import pytest

from repro.model.results import Machine
from repro.model.traits import EarlyExit, Traits
from repro.running import keys
from repro.running.job import CheckCall, Job, StartupHook
from repro.running.keys import fingerprint


@pytest.fixture
def changed_traits(monkeypatch):
    """Traits as they would be without `shows_output`, and with a new field."""
    kept = [(one.name, one.type, one.default) for one in fields(Traits) if one.name != "shows_output"]
    changed = make_dataclass("Traits", [*kept, ("new", list, field(default_factory=list))])
    monkeypatch.setitem(keys._SPELT_OUT, changed, keys._SPELT_OUT[Traits])
    return changed


def test_fields_that_come_and_go_leave_other_keys_alone(changed_traits):
    assert fingerprint(changed_traits(asserts=True)) == fingerprint(Traits(asserts=True))


def test_a_new_field_counts_where_it_is_used(changed_traits):
    assert fingerprint(changed_traits(new=[1])) != fingerprint(changed_traits())
    assert fingerprint(Job("script", "", writable=(Path("out"),))) != fingerprint(Job("script", ""))


def test_every_class_is_spelt_as_commit_5c7d9e8_did():
    """That commit's `fingerprint(asdict(job), machine)` gave this."""
    traits = Traits(guards=(EarlyExit(1, 2, None),))
    job = Job("check", "", check=CheckCall("a", 1, "cpu", 0), traits=traits, hook=StartupHook("a"))
    assert fingerprint(job, Machine(system="a", processor="b", cores=1)) == "c9359daf41d440657090bb37"
