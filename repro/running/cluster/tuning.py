"""Environment variables that steer torch. They can hide a bug, so a run has the user's, and never Dask's."""

import os
from typing import Any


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
