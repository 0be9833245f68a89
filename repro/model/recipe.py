"""The command and script with which someone else can reproduce a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    command: str
    script: str | None = None
    file: str | None = None
    """The path at which the command expects the script. None for a report's code or a documented bug."""
    unshown_variables: tuple[str, ...] = ()
    """Environment variables that were set and that the script mentions, but that `command` does not set."""
    fix: str | None = None
    """The source of the fix.py that comes with a documented bug, if it has one."""
