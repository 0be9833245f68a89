"""`repro skill`."""

from pathlib import Path


def command() -> None:
    """It is in the SKILL.md format."""
    print(Path(__file__).with_name("skill.md").read_text("utf-8"), end="")
