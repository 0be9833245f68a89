"""Keeps Dask's environment variables out of runs, since settings such as thread counts can hide a bug."""

import os
from typing import Any


def workers_variables(worker: Any) -> dict[str, str]:
    """Returns a Dask worker's environment without what Dask added, such as a hash seed and thread limits."""
    import dask.config

    nannys = dask.config.get("distributed.nanny.pre-spawn-environ") if worker.nanny else {}
    added = {(name, str(value)) for name, value in nannys.items()}
    return {
        name: value
        for name, value in os.environ.items()
        if (name, value) not in added and name != "PYTHONHASHSEED" and not name.startswith("DASK_")
    }
