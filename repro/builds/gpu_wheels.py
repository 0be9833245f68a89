"""Predicts whether a torch wheel can run on this machine's GPU and driver, without downloading it."""

import platform

from packaging.version import Version

from repro.builds import gpu
from repro.builds.gpu import CudaVersion, cuda_of, suitability
from repro.model.point import Build

# The CUDA version (`torch.version.cuda`) of PyPI's x86-64 wheels, from each torch version until the next row.
_CUDA_ON_PYPI = {
    (1, 6): "cu102",
    (1, 13): "cu117",
    (2, 1): "cu121",
    (2, 5): "cu124",
    (2, 7): "cu126",
    (2, 8): "cu128",
    (2, 11): "cu130",
    (2, 15): "cu132",
    (2, 17): "",
}
# The oldest and newest torch version on some of PyTorch's own package indexes.
_INDEXES = {
    "cu130": ((2, 9), (2, 15)),
    "cu128": ((2, 7), (2, 11)),
    "cu126": ((2, 6), (2, 14)),
    "cu118": ((2, 0), (2, 7)),
    "cu113": ((1, 10), (1, 12)),
    "cu111": ((1, 8), (1, 9)),
}


def why_unfit(build: Build, *, from_pypi: bool = False) -> str | None:
    """Returns why this machine's GPU cannot run the wheel, or None if it can or that is not known."""
    version = Version(build.version)
    if build.local.startswith("cpu"):
        return "it is a build for the CPU"
    tag = build.local
    if from_pypi and not tag and _is_x86() and not version.is_prerelease:
        tag = next((one for first, one in reversed(_CUDA_ON_PYPI.items()) if first <= version.release), "")
    if not (cuda := cuda_of(tag)):
        return None
    # Nightlies and PyTorch's own CUDA 11 wheels may carry PTX, which a driver compiles for any later card.
    lacks_ptx = not build.local or (cuda >= (12, 0) and not version.is_prerelease)
    return _why_incompatible(tag, version.release[:2], lacks_ptx=lacks_ptx)


def remedy(build: Build) -> str:
    """Returns advice for a build that this GPU cannot run, such as "pass --index-url cu126"."""
    series = Version(build.version).release[:2] if build.source == "pypi" else ()
    indexes = [
        tag
        for tag, (first, last) in _INDEXES.items()
        if first <= series <= last
        and tag != build.local
        and not _why_incompatible(tag, series, lacks_ptx=True)
    ]
    on_cpu = "--device cpu to test the CPU"
    if build.source == "conda-forge" and "+cuda" not in build.id:
        return f"pass --device cuda, or {on_cpu}"
    if indexes and _is_x86() and not Version(build.version).is_prerelease:
        return f"pass --index-url {max(indexes, key=suitability)}, or {on_cpu}"
    if build.local.startswith("cpu") and build.source == "pypi":
        return f"pass --device cuda with an index of CUDA builds, or {on_cpu}"
    return f"pass {on_cpu}"


def _why_incompatible(tag: str, series: tuple[int, ...], *, lacks_ptx: bool) -> str | None:
    cuda, driver = cuda_of(tag) or (0, 0), gpu.driver()
    if driver and not suitability(tag)[0]:
        return "it needs a driver for CUDA {}, and this one is for {}.{}".format(cuda[0], *driver.cuda)
    card = driver.capability if driver and _is_x86() else None
    if card and (card < _oldest_card(cuda, series) or (lacks_ptx and _is_too_new(card, cuda))):
        return "it has no kernels for compute capability {}.{}".format(*card)
    return None


def _oldest_card(cuda: CudaVersion, series: tuple[int, ...]) -> tuple[int, int]:
    if cuda >= (13, 0) or (cuda == (12, 8) and not (2, 8) <= series <= (2, 10)):
        return 7, 5
    return (7, 0) if cuda >= (12, 8) else (5, 0) if cuda >= (12, 0) else (0, 0)


def _is_too_new(card: tuple[int, int], cuda: CudaVersion) -> bool:
    """Returns whether the card's generation is newer than any that this CUDA version can compile for."""
    firsts = {8: (11, 0), 9: (11, 8), 10: (12, 8)}
    return any(card[0] >= generation and cuda < first for generation, first in firsts.items())


def _is_x86() -> bool:
    return platform.machine() == "x86_64"
