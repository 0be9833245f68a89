"""Environment variables that steer torch. They can hide a bug, so a run has the user's, and never Dask's."""

import os
import re
from collections.abc import Mapping
from typing import Any

from repro.running.variables import steering

_OF_ONE_MACHINE = re.compile(r"CUDA_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|TORCHELASTIC_\w+")


def tuning_in(variables: Mapping[str, str]) -> dict[str, str]:
    """Without paths and the numbers of devices and jobs, which mean nothing on another machine."""
    return {
        name: value
        for name, value in steering(variables).items()
        if not _OF_ONE_MACHINE.fullmatch(name) and "/" not in value
    }


def workers_variables(worker: Any) -> dict[str, str]:
    """The worker's own. Dask's nanny adds a fixed hash seed and limits every library to one thread."""
    import dask.config

    nannys = dask.config.get("distributed.nanny.pre-spawn-environ") if worker.nanny else {}
    added = {(name, str(value)) for name, value in nannys.items()}
    return {
        name: value
        for name, value in os.environ.items()
        if (name, value) not in added and name != "PYTHONHASHSEED" and not name.startswith("DASK_")
    }
