"""The hardware that a result was measured on."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from repro.model.results import Machine

MOST_JOBS_BY_DEFAULT = 4
"""The most runs at once on one machine. It is low because each run may use every core."""


def this_machine() -> Machine:
    processor = platform.machine()
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = model[1].strip()
    return Machine(
        system=f"{platform.system()} {platform.machine()}",
        processor=processor,
        cores=os.cpu_count() or 1,
    )
