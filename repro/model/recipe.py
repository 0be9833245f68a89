"""How someone else can repeat a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    command: str
    script: str | None = None
    file: str | None = None
    """Where the command looks for the script. A report's code and a catalogue entry have no such place."""
    unshown_variables: tuple[str, ...] = ()
    """They were set and the script names them, but the command leaves them out."""
    fix: str | None = None
    """The text of an entry's own fix.py."""
