"""Each command still gives the exit status, the JSON fields and the files that it gave when released."""

import json

import pytest
from released.commands import DOCUMENTS, ENVS, observe
from released.matching import LOOSE, differences
from released.stage import SAMPLES, Stage

HOW_OFTEN = {"runs", "bad_runs"}
REAL_BUILD = {
    "id",
    "version",
    "label",
    "full_version",
    "git_version",
    "numpy",
    "threads",
    "cpu_capability",
    "gpu",
}
# Besides what is loose everywhere. A search may take another route to the same answer.
ALSO_LOOSE = {"bisect": HOW_OFTEN, "shrink": HOW_OFTEN, "run-new-entry": REAL_BUILD}


def broken_promises(name, today):
    sample = json.loads((SAMPLES / f"json/{name}.json").read_text())
    loose = LOOSE.union(*(fields for start, fields in ALSO_LOOSE.items() if name.startswith(start)))
    if name.startswith("plot-saved"):
        loose = set()  # Nothing is run, so all of the file must come back.
    return [
        *differences(sample, today, loose, name),
        *differences(alike(sample), alike(today), where="alike"),
    ]


def alike(seen):
    """Which builds share a behaviour, whatever its number."""
    numbers = [build["behaviour"] for build in seen["document"].get("timeline", [])]
    return [numbers.index(number) for number in numbers]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_command_keeps_its_promises(stage, name):
    assert broken_promises(name, observe(stage, *DOCUMENTS[name])) == []


def test_envs_keeps_its_promises(tmp_path, released_index):
    stage = Stage(tmp_path, released_index, tmp_path / "cache")
    assert [
        line for name, case in ENVS.items() for line in broken_promises(name, observe(stage, *case))
    ] == []
