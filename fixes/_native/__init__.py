"""Compiles the C++ kernels on first use, and caches them.

The kernels use no torch header and choose their instructions when they run, so one build serves every torch
release and every CPU of an architecture.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import torch

_HEADER = Path(__file__).with_name("kernel.h")
_FLAGS = (
    *("-std=c++14", "-O3", "-shared", "-fPIC", "-pthread", "-fvisibility=hidden", "-fno-exceptions"),
    # These let loops be vectorised, and change no result.
    *("-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd"),
)
_COMPILE_SECONDS = 300
_SCRATCH_PREFIX = "repro-kernel-"


class BuildError(RuntimeError):
    """The kernels could not be compiled."""


def load(package_file: str, device: torch.device, *, may_fuse: bool) -> ctypes.CDLL:
    """Loads the library built from the kernel.cpp beside `package_file`, compiling it if needed.

    `may_fuse` lets the compiler use fused multiply-add. Pass True only if that cannot change the kernel's
    results.
    """
    if device.type != "cpu":
        raise BuildError("they are for CPU tensors")
    source = Path(package_file).with_name("kernel.cpp")
    flags = (*_FLAGS, "-ffp-contract=fast" if may_fuse else "-ffp-contract=off")
    recipe = (flags, sys.platform, platform.machine(), _libc(), source.read_bytes(), _HEADER.read_bytes())
    stem = f"{source.parent.name.lstrip('_')}-{_digest(repr(recipe).encode())}"
    cache = _cache_folder()
    if cache.is_absolute():  # The path is relative for a user who has no home folder.
        with suppress(OSError, BuildError):
            return _load_cached(cache, stem) or _build_into_cache(source, flags, cache, stem)
    # The cache may be read-only, full, or on a file system that runs no code.
    with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX) as scratch:
        return ctypes.CDLL(str(_compile(source, flags, Path(scratch))))


def _cache_folder() -> Path:
    chosen = os.environ.get("REPRO_CACHE_DIR")
    if chosen:
        return Path(os.path.abspath(os.path.expanduser(chosen)), "kernels")
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA", ""), "torch-repro", "torch-repro", "Cache", "kernels")
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    caches = os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser(usual)
    return Path(caches, "torch-repro", "kernels")


def _libc() -> str | None:
    try:
        return os.confstr("CS_GNU_LIBC_VERSION")
    except (AttributeError, ValueError, OSError):
        return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _name(stem: str, library: Path) -> str:
    """Returns a file name that includes the library's hash, to detect a truncated file before it is loaded.

    Loading one would crash the process.
    """
    return f"{stem}-{_digest(library.read_bytes())}.so"


def _load_cached(cache: Path, stem: str) -> ctypes.CDLL | None:
    for library in cache.glob(f"{stem}-*.so"):
        with suppress(OSError):
            if library.name == _name(stem, library):
                return ctypes.CDLL(str(library))
    return None


def _build_into_cache(source: Path, flags: tuple[str, ...], cache: Path, stem: str) -> ctypes.CDLL:
    """Compiles the library into the cache and loads it.

    No lock is needed: each process builds in a folder of its own, and publishes with one rename.
    """
    cache.mkdir(parents=True, exist_ok=True)
    for abandoned in cache.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > 2 * _COMPILE_SECONDS:
                shutil.rmtree(abandoned)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=cache) as scratch:
        built = _compile(source, flags, Path(scratch))
        library = cache / _name(stem, built)
        built.replace(library)
    return ctypes.CDLL(str(library))


def _compile(source: Path, flags: tuple[str, ...], folder: Path) -> Path:
    library = folder / "kernel.so"
    command = [*_compiler(), *flags, str(source), "-o", str(library)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMPILE_SECONDS)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line), f"status {done.returncode}")
        raise BuildError(f"{command[0]} failed with {cause}; set CXX to a working C++ compiler")
    return library


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    raise BuildError("no C++ compiler was found; install one, or set CXX")
