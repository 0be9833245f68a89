"""`repro shell` and `repro exec`: run a shell or a command in one build, in the user's real folder."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from repro.builds.provider import Provider
from repro.commands.options import EnteringOptions
from repro.commands.packages import added_packages
from repro.errors import UsageError
from repro.model.point import Build
from repro.progress import Progress
from repro.running.variables import for_threads, inside
from repro.targets.command import is_python

# Start-up files often activate another environment, whose Python would then come first.
_WITHOUT_START_UP_FILES = {"bash": ["--norc"], "zsh": ["--no-rcs"], "fish": ["--no-config"]}
_SIGNAL_STATUS_BASE = 128


def enter(spec: str, command: Sequence[str], options: EnteringOptions, progress: Progress) -> int:
    """Runs the command, or a shell if there is none, in the build `spec`. Returns the exit status."""
    provider = Provider(
        added_packages(options, progress, options.device).build_options,
        progress,
        [spec] if _is_path(spec) else [],
    )
    build = _one(provider.select(None if _is_path(spec) else spec), spec)
    needs_pytest = "pytest" in command[:3]
    with provider.environment(build, requirements=["pytest"] if needs_pytest else []) as environment:
        variables = inside(environment, os.environ) | {"PS1": f"(torch {build.version}) $ "}
        variables |= for_threads(options.threads)
        if options.device == "cpu":
            variables["CUDA_VISIBLE_DEVICES"] = ""
        if not command:
            shell = os.environ.get("SHELL") or "/bin/sh"
            command = [shell, *_WITHOUT_START_UP_FILES.get(Path(shell).name, [])]
            progress.notice(f"`python` here has torch {build.label}. Writes are real. Leave with `exit`.")
        elif is_python(command[0]):
            command = [str(environment.interpreter), *command[1:]]
        elif command[0] == "pytest":
            command = [str(environment.interpreter), "-m", *command]
        return _run_and_wait(command, variables)


def _is_path(spec: str) -> bool:
    return os.sep in spec


def _one(builds: Sequence[Build], spec: str) -> Build:
    if len(builds) > 1:
        raise UsageError(f"'{spec}' is {len(builds)} builds. Name one, such as {builds[-1].version}.")
    return builds[0]


def _run_and_wait(command: Sequence[str], variables: dict[str, str]) -> int:
    """Runs the command as a child process, and returns its exit status.

    This process must stay alive, since its lock keeps the build from being evicted.
    """
    try:
        process = subprocess.Popen(command, env=variables)
    except OSError as error:
        raise UsageError(f"Cannot run {command[0]}: {error.strerror}.") from error
    # Ctrl-C and Ctrl-\ reach both processes, and are meant for the child's prompt or debugger.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: process.send_signal(number))
    status = process.wait()
    return status if status >= 0 else _SIGNAL_STATUS_BASE - status
