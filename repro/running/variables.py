"""The environment variables of a run. Settings that can hide a bug, such as thread counts, pass unchanged."""

import getpass
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from repro.builds.model import Environment
from repro.running.job import Job

_STEERS_TORCH = re.compile(
    r"(OMP|GOMP|KMP|MKL|MKLDNN|DNNL|ONEDNN|OPENBLAS|ATEN|CUDA|CUBLAS|CUDNN)_\w+|(PY)?TORCH\w+"
    r"|NVIDIA_TF32_OVERRIDE|PYTHONHASHSEED"
    # Triton's folder settings are left out, since those folders do not exist in a sandbox.
    r"|TRITON_(?!HOME|CACHE_DIR|DUMP_DIR)\w+"
)
_MACHINE_SPECIFIC = re.compile(r"CUDA_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|TORCHELASTIC_\w+")
# Container images describe themselves with these, and nothing reads them.
_IMAGE_METADATA = re.compile(r"\w+_(VERSION|BUILD_NUMBER)")
_SECRET = re.compile(r"TOKEN|KEY|SECRET|PASS|AUTH|CREDENTIAL|URL", re.IGNORECASE)
_BASICS = re.compile(r"PATH|LD_LIBRARY_PATH|USER|LOGNAME|LANG|TZ|LC_\w+")
# These would swap the standard library, strip assertions, or wait for a keyboard.
_NEVER_PASSED = {"PYTHONHOME", "PYTHONOPTIMIZE", "PYTHONINSPECT", "PYTHONFAULTHANDLER", "PYTEST_CURRENT_TEST"}
_COMPUTED_CACHES = (
    "CUDA_CACHE_PATH",
    "HF_DATASETS_CACHE",
    "HF_MODULES_CACHE",
    "MPLCONFIGDIR",
    "NUMBA_CACHE_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "TORCH_EXTENSIONS_DIR",
    "TRITON_CACHE_DIR",
)


def behaviour_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment variables that affect torch, except URLs and others that may hold a secret."""
    return {
        name: value
        for name, value in variables.items()
        if _STEERS_TORCH.fullmatch(name) and not _SECRET.search(name) and "://" not in value
    }


def tuning_in(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that affect torch, without machine-specific ones: paths, GPU ids and job ids."""
    return {
        name: value
        for name, value in behaviour_variables(variables).items()
        if not _MACHINE_SPECIFIC.fullmatch(name) and "/" not in value
    }


def worth_repeating(variables: Mapping[str, str], threads: int | None) -> dict[str, str]:
    """Returns the variables, such as OMP_NUM_THREADS, to print before a command so others can repeat it."""
    overruled = for_threads(threads)
    settings = {
        name: value
        for name, value in sorted(tuning_in(variables).items())
        if name not in overruled and not _IMAGE_METADATA.fullmatch(name)
    }
    hides_gpus = variables.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return settings | ({"CUDA_VISIBLE_DEVICES": ""} if hides_gpus else {})


def for_threads(count: int | None) -> dict[str, str]:
    """Returns the variables that set a run's number of threads.

    Unlike a call to torch, variables reach child processes and start no thread pool, which would hang forks.
    """
    if count is None:
        return {}
    numbers = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(count))
    # torch takes its number from MKL, which would otherwise stop at the number of cores.
    return numbers | {"MKL_DYNAMIC": "FALSE", "OMP_DYNAMIC": "FALSE"}


def variables_for(
    environment: Environment, job: Job, private: Path, translated: Callable[[str], str] = str
) -> dict[str, str]:
    """Returns a run's environment variables. `private` is the run's temporary folder.

    `translated(value)` rewrites paths to the user's files so that they point into the run's private copy.
    """
    variables = {name: value for name, value in os.environ.items() if name not in _NEVER_PASSED}
    if job.sandbox:
        basics = {
            name: value
            for name, value in variables.items()
            if _BASICS.fullmatch(name) and not _SECRET.search(name)
        }
        variables = basics | behaviour_variables(variables) | {"HOME": str(private)}
    variables["PYTHONPATH"] = os.pathsep.join(_python_path(variables))
    variables |= {
        name: translated(value) for name, value in variables.items() if name not in ("HOME", "PATH")
    }
    variables = inside(environment, variables)
    # torch names a cache after the user, and fails if neither these nor /etc/passwd give a name.
    if not (variables.get("USER") or variables.get("LOGNAME")):
        variables["USER"] = _user_name()
    variables.update(TMPDIR=str(private), PYTHONUNBUFFERED="1", PYTHONIOENCODING="utf-8", MPLBACKEND="agg")
    # Bytecode would be discarded like any write, and a run that writes files cannot be repeated by forking.
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    # Idle OpenMP threads spin for milliseconds, which made two runs side by side up to ten times slower.
    if not (job.traits.is_measured or job.traits.times_itself or "OMP_WAIT_POLICY" in variables):
        variables.setdefault("GOMP_SPINCOUNT", "1000")
    variables.update(for_threads(job.threads))
    variables.update(job.variables)
    if job.device == "cpu":
        variables["CUDA_VISIBLE_DEVICES"] = ""
    return variables


def private_caches(private: Path) -> dict[str, str]:
    """Returns variables that move libraries' caches into `private`, for a run whose home is read-only."""
    caches = {name: str(private / name.lower()) for name in _COMPUTED_CACHES}
    # Inductor's cache is already in the temporary folder, unless the user has moved it.
    if "TORCHINDUCTOR_CACHE_DIR" in os.environ:
        caches["TORCHINDUCTOR_CACHE_DIR"] = str(private / "torchinductor_cache")
    return caches


def inside(environment: Environment, variables: Mapping[str, str]) -> dict[str, str]:
    """Returns `variables` as if the environment were activated: it comes first on PATH and PYTHONPATH."""
    added = [entry for entry in environment.variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
    programs = [folder for entry in added if (folder := Path(entry, "bin")).is_dir()]
    return {
        # These two would lead installers, and programs that look for a Python, to the user's own.
        **{name: value for name, value in variables.items() if name not in ("VIRTUAL_ENV", "PYTHONHOME")},
        **environment.variables,
        **({"PYTHONNOUSERSITE": "1"} if environment.managed else {}),
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([*added, *_python_path(variables)])),
        "PATH": os.pathsep.join(
            map(str, [*programs, environment.interpreter.parent, variables.get("PATH", os.defpath)])
        ),
    }


def _python_path(variables: Mapping[str, str]) -> list[str]:
    return [os.path.abspath(entry) for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid{os.getuid()}"
