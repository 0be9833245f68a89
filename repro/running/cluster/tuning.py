"""Environment variables that steer torch. They can hide a bug, so a run has the user's, and never Dask's."""

import os
import re
from collections.abc import Mapping
from typing import Any

_TUNING = re.compile(
    r"(OMP|GOMP|KMP|MKL|MKLDNN|DNNL|ONEDNN|OPENBLAS|ATEN|CUBLAS|CUDNN)_\w+|(PY)?TORCH\w+"
    r"|CUDA_LAUNCH_BLOCKING|NVIDIA_TF32_OVERRIDE|PYTHONHASHSEED"
)
_NOT_TUNING = re.compile(r"TOKEN|KEY|SECRET|PASS|AUTH|CREDENTIAL|RUN_ID")


def tuning_in(variables: Mapping[str, str]) -> dict[str, str]:
    """Without paths and addresses, which mean nothing on another machine."""
    return {
        name: value
        for name, value in variables.items()
        if _TUNING.fullmatch(name) and not _NOT_TUNING.search(name) and "/" not in value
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
