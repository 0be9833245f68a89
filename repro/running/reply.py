"""Converts what the worker process reports about a run into an `Observation`."""

import re
import signal
from dataclasses import dataclass, replace

from repro.builds.model import Environment
from repro.model.observation import Observation, Runtime
from repro.model.traits import EarlyExit, Traits
from repro.running.job import Job
from repro.running.worker.messages import Ending, Facts, Reply, Request

# Traceback frames are removed from logs, since they vary with the Python and the release.
_FRAMES = re.compile(r"(?:Traceback \(most recent call last\):\n|^(?=  File \"))(?:  .*\n)+", re.MULTILINE)


@dataclass(frozen=True)
class Exchange:
    """One request to the worker process and its reply, plus what repro observed from outside the worker."""

    request: Request
    reply: Reply
    forked: bool
    exceeded_memory: int | None
    """The memory limit in bytes, if the run was killed for going over it."""


def runtime_of(environment: Environment) -> Runtime:
    facts = environment.facts
    return Runtime(facts.full_version, facts.git_version, facts.python, facts.numpy, facts.slim)


def observation_from(exchange: Exchange, job: Job, environment: Environment) -> Observation:
    reply, facts = exchange.reply, exchange.reply.facts
    observation = Observation(
        **_ending(exchange)._asdict(),
        stdout=reply.stdout,
        stderr=reply.stderr,
        logged=_FRAMES.sub("", reply.logged),
        prints=tuple((line, top_line, text) for line, top_line, text in facts.prints),
        signal_at_exit=_signal_name(reply.signal) if reply.signal and facts.ending else "",
        truncated=reply.truncated,
        matched=job.match if reply.matched else None,
        seconds=round(reply.seconds, 4),
        limit=job.limits.timeout if reply.timed_out else None,
        seed=job.seed,
        forked=exchange.forked,
        random=facts.random or job.traits.draws_unseeded,
        versions=tuple(facts.versions),
        runtime=replace(
            runtime_of(environment), threads=facts.threads, cpu_capability=facts.cpu_capability, gpu=facts.gpu
        ),
        packages=environment.packages,
        value=facts.value,
        fixes=None if facts.fixes is None else tuple(facts.fixes),
        measured=reply.measured,
        test=facts.testing or "",
        tests=tuple(
            Observation(**one.ending._asdict(), test=one.id, seconds=one.seconds, stdout=one.stdout)
            for one in reply.tests
        ),
    )
    if problem := _environment_problem(exchange, observation, environment):
        return replace(
            observation,
            outcome="broken",
            name="",
            message=problem,
            line=None,
            top_line=None,
            place="",
            test="",
            tests=(),
        )
    return with_early_exits(observation, facts, job.traits)


def _ending(exchange: Exchange) -> Ending:
    request, reply = exchange.request, exchange.reply
    if exchange.exceeded_memory:
        return Ending("memory", message=f"used over {exchange.exceeded_memory / 1e9:.3g} GB of memory")
    # If the script had already failed, that is the result, even if Python then crashed or hung on exit.
    line, top_line = _place_in_stack(reply.stack, request.file)
    if ending := reply.facts.ending:
        return ending._replace(line=line, top_line=top_line) if ending.outcome == "signal" else ending
    if reply.timed_out:
        message = f"still running after {request.timeout:g} s"
        return Ending("timeout", message=message, line=line, top_line=top_line)
    if reply.signal:
        return Ending("signal", _signal_name(reply.signal), line=line, top_line=top_line)
    if (
        reply.status
        or reply.facts.testing
        or (request.kind in ("list", "check") and reply.facts.value is None)
    ):
        return Ending("exit", str(reply.status))
    return Ending("passed")


def _environment_problem(exchange: Exchange, seen: Observation, environment: Environment) -> str | None:
    facts = exchange.reply.facts
    imported, expected = facts.torch_version, environment.facts.full_version
    if imported is None:
        # In an environment that repro installed, torch is known to import. If it fails there after some of
        # the script's own code has run, that is the script's fault.
        blameless = exchange.request.preload or (facts.importing and not environment.managed)
        return f"torch does not import: {seen.error}" if blameless and not seen.passed else None
    if _release(imported) != _release(expected):
        remedy = "start it with `python`" if exchange.request.kind == "program" else "move it"
        return f"torch {imported} at {facts.torch_file} hides torch {expected}; {remedy}, or unset PYTHONPATH"
    if environment.patched and facts.torch_file != str(environment.patched / "__init__.py"):
        return f"torch at {facts.torch_file} hides the patched one"
    return None


def _release(version: str) -> list[str]:
    return re.findall(r"\d+", version.partition("+")[0])[:3]


def _place_in_stack(stack: str, file: str) -> tuple[int | None, int | None]:
    # faulthandler writes ASCII, innermost frame first.
    name = file.encode("ascii", "backslashreplace").decode()
    lines = [int(line) for line in re.findall(rf'File "{re.escape(name)}", line (\d+)', stack)]
    return (lines[0], lines[-1]) if lines else (None, None)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def with_early_exits(run: Observation, facts: Facts, traits: Traits) -> Observation:
    """Corrects the outcome of a script that stopped for a reason other than a bug.

    A script that quit for lack of GPUs or arguments is `skipped`. EOFError at a final `input()` is `passed`.
    """
    if run.name == "EOFError" and {run.line, run.top_line} <= set(traits.last_input):
        return _with_ending_of(run, Observation("passed"))
    guard = next((guard for guard in traits.guards if _gave_up_at(run, facts, guard)), None)
    if guard is None:
        return run
    need = {None: "command-line arguments", 1: "a GPU"}.get(guard.gpus, f"{guard.gpus} GPUs")
    said = run.message or (run.logged or run.stdout).strip().rpartition("\n")[2]
    message = f"it needs {need}: {said}" if said else f"it needs {need}"
    return _with_ending_of(run, Observation("skipped", message=message, line=guard.first_line))


def _gave_up_at(run: Observation, facts: Facts, guard: EarlyExit) -> bool:
    """Returns whether the script gave up at `guard`, its own check for GPUs or command-line arguments."""
    if guard.gpus is not None and (facts.gpus or 0) >= guard.gpus:
        return False
    line = facts.exit_line if run.passed else run.line
    # With `sys.exit(main())`, the exit is on a later line than the `return 1` that gave up.
    quietly = guard.certain and (run.passed or (run.outcome == "exit" and (run.line or 0) > guard.last_line))
    left = run.outcome in ("passed", "exit") or run.deliberate
    return quietly or (left and guard.first_line <= (line or 0) <= guard.last_line)


def _with_ending_of(run: Observation, like: Observation) -> Observation:
    ending = ("outcome", "name", "message", "line", "top_line", "in_script", "deliberate", "traceback")
    return replace(run, **{name: getattr(like, name) for name in ending})
