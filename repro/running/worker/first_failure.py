"""Keeps a run's first failure, from any thread or process. Later ones are likely to be its consequences.

It goes in a file, since a spawned child inherits no pipe. The file is created exclusively, so the first
writer wins.
"""

from __future__ import annotations

import os
from contextlib import suppress

from .messages import Ending, Facts, Request, decode, encode

_MOST_BYTES = 1 << 20


def note(request: Request, ending: Ending) -> None:
    with suppress(OSError), open(request.failure_file, "xb") as file:
        file.write(encode(Facts(ending=ending)))


def take(request: Request) -> Ending | None:
    with suppress(OSError, ValueError, TypeError), open(request.failure_file, "rb") as file:
        os.unlink(request.failure_file)
        return decode(file.read(_MOST_BYTES), Facts).ending
    return None
