"""Checks that a newly installed torch works. The check also compiles bytecode for later imports."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from repro.builds.cache.entries import NewEntry
from repro.builds.gpu import TURN
from repro.builds.model import BuildFacts, Environment
from repro.builds.net.session import InstallSession, last_line
from repro.errors import InstallError, UnusableBuildError

SCRIPT = Path(__file__).with_name("smoke_script.py")
_TIMEOUT_SECONDS = 600
_GPU_SECONDS = 120
_STOPPED_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

_GPU_TEST = """
import torch
if not torch.cuda.is_available():
    raise SystemExit("it has no CUDA, or the driver is too old for it")
card, kernels = "%d%d" % torch.cuda.get_device_capability(0), getattr(torch.cuda, "get_arch_list", list)()
generations = [name.partition("_")[2].rstrip("af")[:-1] for name in kernels]
if kernels and card[:-1] not in generations and not any(name.startswith("compute_") for name in kernels):
    raise SystemExit("it has kernels for %s, and the card is sm_%s" % (" ".join(kernels), card))
x = torch.ones(8, 8, device="cuda")
assert (x + x).mm(x).sum().item() == 1024, "its kernels compute wrong results"
"""


def isolated(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns this process's environment without its PYTHON* variables, and with `variables` added."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return inherited | {"PYTHONNOUSERSITE": "1", **variables}


def smoke_test(new_entry: NewEntry, label: str, variables: Mapping[str, str], *, slim: bool) -> BuildFacts:
    """Checks that a new environment can import torch and compute, and returns the versions that it reports.

    Raises UnusableBuildError on failure.
    """
    with new_entry.session.progress.task(f"Checking {label}"):
        _clear_executable_stacks(new_entry.folder)
        bytecode = new_entry.cache.store.bytecode
        command: list[str | Path] = [new_entry.folder / "bin/python", "-I", SCRIPT, bytecode]
        test = new_entry.run(command, isolated(variables), _TIMEOUT_SECONDS)
    if reason := failure(test, label):
        raise UnusableBuildError(f"{label} does not run on this machine: {reason}")
    full_version, python, numpy, git_version = json.loads(last_line(test.stdout))
    return BuildFacts(full_version, python, numpy, slim, git_version)


def gpu_failure(session: InstallSession, environment: Environment) -> str | None:
    """Returns why this GPU or its driver cannot run the build's kernels at all, or None if it can."""
    label = f"torch {environment.build.label}"
    command: list[str | Path] = [environment.interpreter, "-Bc", _GPU_TEST]
    try:
        with TURN, session.progress.task(f"Checking {label} on the GPU"):
            test = session.run(command, variables=isolated(environment.variables), timeout=_GPU_SECONDS)
    except TimeoutError:
        # With no kernels for this GPU, the driver starts compiling them all from PTX, which is slow.
        return f"no kernel ran in {_GPU_SECONDS} s"
    reason = failure(test, label)
    errors: list[str] = re.findall(r"^[\w.]+Error: .*", test.stderr, re.MULTILINE)
    return errors[-1] if reason and errors else reason


def failure(test: subprocess.CompletedProcess[str], label: str) -> str | None:
    """Returns why a test process failed, or None if it passed.

    Raises InstallError if it was killed or ran out of memory, which says nothing about the build.
    """
    if not test.returncode:
        return None
    if -test.returncode in _STOPPED_FROM_OUTSIDE or "MemoryError" in last_line(test.stderr):
        raise InstallError(
            f"the check of {label} was killed or ran out of memory; try again with fewer --jobs"
        )
    if test.returncode < 0:
        return f"it crashed ({signal.strsignal(-test.returncode)})"
    return last_line(test.stderr) or f"exit status {test.returncode}"


def _clear_executable_stacks(prefix: Path) -> None:
    from repro.builds.slim.elf import clear_executable_stack

    if _glibc() >= (2, 41):
        libraries = [
            *prefix.glob("lib/python3*/site-packages/torch/lib/*.so*"),
            *prefix.glob("lib/libtorch*"),
        ]
        for library in {path.resolve() for path in libraries}:
            clear_executable_stack(library)


def _glibc() -> tuple[int, ...]:
    try:
        return tuple(map(int, (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[1].split(".")[:2]))
    except (OSError, ValueError, IndexError):
        return ()
