"""How someone else can repeat a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    command: str
    script: str | None = None
    file: str | None = None
    """The path at which the command expects the script. None for a report's code or a catalogue entry."""
    unshown_variables: tuple[str, ...] = ()
    """Environment variables that were set and that the script names, but that the command leaves out."""
    fix: str | None = None
    """The text of an entry's own fix.py."""
