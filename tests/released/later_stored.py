"""A frozen copy of how commit 5c7d9e8 makes the keys of runs v2. It never follows the code."""

import os
import platform
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from released.later_stage import ANSWERS, LATER_FILES
from released.stored import fingerprint


@dataclass(frozen=True)
class Stopped:
    words: str
    target: str
    at: int
    """The run during which Ctrl-C was pressed."""
    job: dict = field(default_factory=dict)
    traits: dict = field(default_factory=dict)
    method: tuple | None = None

    def command(self, more=""):
        verb, _, rest = self.words.partition(" ")
        return f"{verb} --device cpu --jobs 1 {more} {rest}"


SCRIPT = {"asserts": True}
RUNS = {
    "run-script": Stopped("run once.py --torch all --runs 3", "once.py", 6, traits=SCRIPT),
    "run-command": Stopped(
        "run --torch all --runs 3 --threads 1 -- python once.py --flag",
        "once.py",
        6,
        {"arguments": ["--flag"], "threads": 1},
        SCRIPT,
    ),
    "run-reproducer": Stopped(
        "run once_checks.py --torch all --trials 2",
        "once_checks.py",
        6,
        {"kind": "list", "folder": None},
        {"asserts": True, "counts_errors": True},
        (10, [10], ["cpu"], 2, ["stock", "fixed"]),
    ),
    "bisect-script": Stopped("bisect counted.py --runs 2", "counted.py", 4, traits=SCRIPT),
}

_FLAGS = (
    "may_fork mentions_gpu compiles draws_unseeded times_itself is_measured "
    "asserts counts_errors shows_output"
)
_STEERS_TORCH = re.compile(
    r"(OMP|GOMP|KMP|MKL|MKLDNN|DNNL|ONEDNN|OPENBLAS|ATEN|CUDA|CUBLAS|CUDNN)_\w+|(PY)?TORCH\w+"
    r"|NVIDIA_TF32_OVERRIDE|PYTHONHASHSEED"
)
_SECRET = re.compile(r"TOKEN|KEY|SECRET|PASS|AUTH|CREDENTIAL|URL", re.IGNORECASE)
_OF_THE_TERMINAL = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|(SSH|TERM|TMUX|XDG_SESSION|PYTEST_CURRENT)\w*"
)


def key_places(stage, case, variables):
    """The key of each release's runs, for a command that is given these variables."""
    conditions, surroundings = _conditions(stage, case, variables), (False, [], None, _machine(), None)
    return {
        f"<key-{version}>": fingerprint(
            conditions, case.method, (stage.fill(f"pypi-{version}@<index>"), version, False, surroundings)
        )
        for version in ANSWERS
    }


def _conditions(stage, case, variables):
    source = LATER_FILES[case.target]
    job = {
        "kind": "script",
        "source": source,
        "path": stage.folder / case.target,
        "folder": stage.folder,
        "device": "cpu",
        "limits": {"timeout": 120.0, "memory_bytes": None, "output_bytes": 256_000},
        "traits": dict.fromkeys(_FLAGS.split(), False) | {"guards": [], "last_input": []} | case.traits,
        **dict.fromkeys(("test", "check", "seed", "threads", "match", "shelf", "prelude", "keep")),
        **dict.fromkeys(("fixed", "sandbox", "full"), False),
        **dict.fromkeys(("measures", "own_fix", "python", "keep_as"), ""),
        **dict.fromkeys(("requirements", "variables", "arguments", "files", "own_packages"), ()),
        **dict.fromkeys(("only_files", "done_tests", "compare"), ()),
        **case.job,
    }
    steering = {
        name: value
        for name, value in variables.items()
        if _STEERS_TORCH.fullmatch(name) and not _SECRET.search(name) and "://" not in value
    }
    if job["arguments"]:
        names = [name for name in variables if not _OF_THE_TERMINAL.fullmatch(name)]
        files = [path for path in stage.folder.rglob("*") if path.is_file()]
    else:
        names, files = variables.keys() & {"PYTHONPATH", "LD_LIBRARY_PATH", "STALL_AT", "TALLY"}, []
    stamps = sorted((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    return fingerprint(
        job, [source], stage.folder, stamps, steering, {name: variables[name] for name in names}
    )


def _machine():
    processor = platform.machine()
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = model[1].strip()
    system = f"{platform.system()} {platform.machine()}"
    return f"Machine(system={system!r}, processor={processor!r}, cores={os.cpu_count() or 1})"
