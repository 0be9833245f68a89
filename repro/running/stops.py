"""Holds a run against the places where its script stops for a reason that is no bug."""

from dataclasses import replace

from repro.model.observation import Observation
from repro.model.traits import Guard, Traits
from repro.running.worker.messages import Facts


def with_stops(run: Observation, facts: Facts, traits: Traits) -> Observation:
    if run.name == "EOFError" and {run.line, run.top_line} <= set(traits.last_input):
        return _ended(run, Observation("passed"))
    guard = next((guard for guard in traits.guards if _stopped(run, facts, guard)), None)
    if guard is None:
        return run
    need = {None: "command-line arguments", 1: "a GPU"}.get(guard.gpus, f"{guard.gpus} GPUs")
    said = run.message or (run.logged or run.stdout).strip().rpartition("\n")[2]
    message = f"it needs {need}: {said}" if said else f"it needs {need}"
    return _ended(run, Observation("skipped", message=message, line=guard.first_line))


def _stopped(run: Observation, facts: Facts, guard: Guard) -> bool:
    if guard.gpus is not None and (facts.gpus or 0) >= guard.gpus:
        return False
    line = facts.exit_line if run.passed else run.line
    # `sys.exit(main())` fails far from the `return 1` that caused it.
    quietly = guard.certain and (run.passed or (run.outcome == "exit" and (run.line or 0) > guard.last_line))
    left = run.outcome in ("passed", "exit") or run.deliberate
    return quietly or (left and guard.first_line <= (line or 0) <= guard.last_line)


def _ended(run: Observation, like: Observation) -> Observation:
    ending = ("outcome", "name", "message", "line", "top_line", "in_script", "deliberate", "traceback")
    return replace(run, **{name: getattr(like, name) for name in ending})
