"""The worker's reply, as an observation."""

import re
import signal
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro.builds.model import Environment
from repro.model.observation import Observation, Runtime
from repro.running.job import Job

_FAILURE_FIELDS = ("outcome", "name", "message", "line", "top_line", "in_script", "deliberate", "traceback")


def runtime_of(environment: Environment) -> Runtime:
    facts = environment.facts
    return Runtime(facts.full_version, facts.git_version, facts.python, facts.numpy, facts.slim)


def observation_from(reply: dict[str, Any], job: Job, environment: Environment, file: Path) -> Observation:
    measured = {name: reply.get(name) for name in ("threads", "cpu_capability", "gpu")}
    observation = Observation(
        **_ending(reply, job, file),
        stdout=reply["stdout"],
        stderr=reply["stderr"],
        truncated=reply["truncated"],
        seconds=round(reply["seconds"], 4),
        seed=job.seed,
        forked=reply["forked"],
        random=reply.get("random", False) or _draws_unseeded(job.source),
        versions=tuple(reply.get("versions", ())),
        runtime=replace(runtime_of(environment), **measured),
        value=reply.get("value"),
    )
    if problem := _environment_problem(reply, observation, environment):
        return replace(observation, outcome="broken", name="", message=problem, line=None, top_line=None)
    return observation


def _ending(reply: dict[str, Any], job: Job, file: Path) -> dict[str, Any]:
    place = _place_in_stack(reply["stack"], file)
    if reply["memory_limit"]:
        return {"outcome": "memory", "message": f"used over {reply['memory_limit'] / 1e9:.3g} GB of memory"}
    # A crash or hang while Python shuts down is the result only of a script that had not failed already.
    if "outcome" in reply:
        return {name: reply[name] for name in _FAILURE_FIELDS if name in reply}
    if reply["timed_out"]:
        return {"outcome": "timeout", "message": f"still running after {job.limits.timeout:g} s", **place}
    if reply["signal"]:
        return {"outcome": "signal", "name": _signal_name(reply["signal"]), **place}
    if reply["status"] or (job.kind in ("list", "check") and "value" not in reply):
        return {"outcome": "exit", "name": str(reply["status"])}
    return {"outcome": "passed"}


def _environment_problem(reply: dict[str, Any], seen: Observation, environment: Environment) -> str | None:
    imported, expected = reply.get("torch_version"), environment.facts.full_version
    if imported is None:
        # Ours imported when they were made, so if one fails after a script's own set-up, the script did it.
        blameless = reply["preload"] or (reply.get("importing") and not environment.managed)
        return f"torch does not import: {seen.error}" if blameless and not seen.passed else None
    if _release(imported) != _release(expected):
        return (
            f"torch {imported} at {reply['torch_file']} hides torch {expected}; move it, or unset PYTHONPATH"
        )
    return None


def _draws_unseeded(source: str) -> bool:
    """The worker watches torch's generator. The others do not show whether they were seeded."""
    return bool(re.search(r"\bu?random\b", source)) and "seed(" not in source


def _release(version: str) -> list[str]:
    return re.findall(r"\d+", version.partition("+")[0])[:3]


def _place_in_stack(stack: str, file: Path) -> dict[str, int]:
    # faulthandler writes ASCII, innermost frame first.
    name = str(file).encode("ascii", "backslashreplace").decode()
    lines = [int(line) for line in re.findall(rf'File "{re.escape(name)}", line (\d+)', stack)]
    return {"line": lines[0], "top_line": lines[-1]} if lines else {}


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
