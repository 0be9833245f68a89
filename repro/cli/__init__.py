"""The command line: parses arguments, calls a command and prints its result.

Imports are inside the functions, so that `repro` starts quickly.
"""

from repro.cli.app import main

__all__ = ["main"]
