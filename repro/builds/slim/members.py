"""Decides which files and dependencies of a CUDA wheel are left out of a slim (CPU-only) build."""

import fnmatch
import re
from collections.abc import Iterable
from pathlib import Path

_CUDA_CODE = ("torch/lib/libtorch_cuda*", "torch/lib/libcaffe2_gpu*")
# No library links to it, but TorchScript warns if it cannot be opened.
_OPENED_BY_NAME = "torch/lib/libnvfuser_codegen*"
_LEFT_OUT = (
    *_CUDA_CODE,
    "torch/lib/libcaffe2_detectron_ops_gpu*",
    "torch/lib/libnvrtc*",
    "torch/lib/libcusparseLt*",
    "torch/lib/libcudnn*",
    "torch/lib/libcublas*",
    "torch/lib/libtorch_nvshmem*",
    _OPENED_BY_NAME,
    "*/caffe2_pybind11_state*",
    "*.a",
    "torch/test/*",
    "torch/bin/*",
)
_LEFT_OUT_PATTERN = re.compile("|".join(map(fnmatch.translate, _LEFT_OUT)))
_CUDA_PACKAGE = re.compile(r"nvidia-.*|cuda-.*|(pytorch-)?triton")


def carries_cuda(names: Iterable[str]) -> bool:
    return any(name.startswith("torch/lib/lib") and "cuda" in name for name in names)


def can_be_slim(names: list[str]) -> bool:
    """Returns whether a wheel with these files keeps its CUDA code in separate libraries."""
    return any(fnmatch.filter(names, pattern) for pattern in _CUDA_CODE)


def keeps_member(name: str) -> bool:
    """Returns whether a slim build includes the wheel's file of this name."""
    return name == "torch/bin/torch_shm_manager" or not _LEFT_OUT_PATTERN.match(name)


def opened_by_name(names: Iterable[str]) -> list[str]:
    """Returns the left-out libraries among `names` that torch opens at run time without linking to them."""
    return [name.rpartition("/")[2] for name in fnmatch.filter(names, _OPENED_BY_NAME)]


def keeps_package(canonical_name: str) -> bool:
    """Returns whether a slim build installs this dependency. CUDA's packages and Triton are left out."""
    return not _CUDA_PACKAGE.fullmatch(canonical_name)


def mark_cuda_unbuilt(site_packages: Path) -> None:
    """Makes `torch.backends.cuda.is_built()` return False in releases that have `torch._native`.

    Otherwise those releases load CUDA packages on import.
    """
    if (site_packages / "torch/_native").exists():
        with (site_packages / "torch/backends/cuda/__init__.py").open("a") as module:
            module.write("\n\ndef is_built():  # This is a slim build, made by repro.\n    return False\n")


class NotSlimError(Exception):
    """Only the whole wheel can be installed, not just its CPU part.

    The message tells the user why. It is empty if there is nothing to tell, as for a wheel without CUDA.
    """
