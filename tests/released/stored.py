"""A frozen copy of how the released version names its journals and its cache. It never follows the code."""

import hashlib
import json
import os
import platform
import sys
from dataclasses import dataclass

from released.stage import FILES, short_hash


@dataclass(frozen=True)
class Interrupted:
    verb: str
    target: str
    options: str
    at: int
    """The run during which Ctrl-C was pressed."""

    @property
    def command(self):
        return f"{self.verb} {self.target} {self.options} --device cpu --jobs 1"


PYTHON = {"<python-build>": sys.version, "<python-version>": platform.python_version()}
RELEASES = "2.1.0,2.2.0"
JOURNALS = {
    "run-script": Interrupted("run", "tallied.py", f"--torch {RELEASES} --runs 3", at=6),
    "run-reproducer": Interrupted("run", "tallied_checks.py", f"--torch {RELEASES} --trials 2", at=4),
    "bisect-script": Interrupted("bisect", "tallied.py", "--from 2.1.0 --to 2.2.0 --runs 2", at=4),
    "bisect-reproducer": Interrupted("bisect", "tallied_checks.py", "--from 2.1.0 --to 2.2.0 --runs 2", at=3),
}


def fingerprint(*parts):
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:24]


def journal_place(stage, case):
    """The journal's file, and the key of its one task."""
    source, is_script = FILES[case.target], case.target == "tallied.py"
    job = {
        "kind": "script" if is_script else "list",
        "source": source,
        "path": stage.folder / case.target,
        **dict.fromkeys(("test", "check", "seed")),
        **dict.fromkeys(("fixed", "sandbox", "full"), False),
        "device": "cpu",
        "requirements": [],
        "limits": {"timeout": 120.0, "memory_bytes": None, "output_bytes": 256_000},
    }
    setup = (False, [], None)  # --full, --with, --cluster
    if case.verb == "bisect":
        name = fingerprint("bisect", stage.folder, case.target, None, setup)
        task = fingerprint(job, [source], None if is_script else 10)
    else:
        trials, runs = (1, 3) if is_script else (2, 1)
        plan = f"RunPlan(sizes=None, trials={trials}, runs={runs}, match=None, fixed=False, check=False)"
        name = fingerprint("run", stage.folder, [case.target], RELEASES, None, plan, setup)
        sweep = {"size_name": "size", "default_size": 10, "sizes": [10], "devices": ["cpu"], "seeds": trials}
        trial = (
            {"runs": runs, "match": None} if is_script else sweep | {"implementations": ["stock", "fixed"]}
        )
        task = fingerprint({"job": job, **trial}, [source])
    return stage.cache / "journals" / f"{name}.jsonl", task


def cache_places(stage):
    interpreter = os.path.realpath(sys.executable)
    return {
        "<listing>": short_hash(stage.index.url, f"{sys.platform} {platform.machine()}"),
        "<interpreter>": interpreter,
        "<interpreter-folder>": os.path.dirname(interpreter),
        **PYTHON,
        "<python>": "python{}.{}".format(*sys.version_info),
    }
