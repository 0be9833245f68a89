"""The command line: parse, call, render. Commands import late, so that `repro` starts at once."""

from repro.cli.app import main

__all__ = ["main"]
