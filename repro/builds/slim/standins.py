"""Compiles stand-ins: stub libraries that let torch load although its CUDA libraries were left out."""

import ctypes
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from repro.builds.cache.entries import NewEntry
from repro.builds.slim.elf import Library, Reference, read_library
from repro.builds.slim.standin_source import StandIn, c_source, version_script
from repro.errors import UnusableBuildError

_ENTRY_POINTS = ("torch/_C*.so", "torch/lib/libtorch_global_deps.so", "functorch/_C*.so")
# Listed here and not looked up on the system, which may have a CUDA runtime of its own.
_SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|util|gcc_s|stdc\+\+|z)\.so.*|ld-linux.*|ld64\.so.*")
_LIBRARIES_FOR_UNVERSIONED_SYMBOLS = ("libtorch_cuda.so", "libcaffe2_gpu.so")
_CUDA_SYMBOL = re.compile(r"cuda|cublas|cudnn|cusparse|nccl", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)

_LOADER = """\
# Made by repro: the CUDA symbols that these packages' extensions need and a slim torch lacks.
import ctypes
import os

ctypes.CDLL(os.path.join(os.path.dirname(__file__), "{name}"), ctypes.RTLD_GLOBAL)
"""


def find_compiler() -> list[str] | None:
    choices = [shlex.split(os.environ["CC"])] if os.environ.get("CC") else [["cc"], ["gcc"], ["clang"]]
    return next((command for command in choices if command and shutil.which(command[0])), None)


def add_stand_ins(new_entry: NewEntry, site_packages: Path, also: Iterable[str] = ()) -> None:
    """Compiles a stub for each missing library that torch links to, and for each one named in `also`.

    Raises UnusableBuildError if that fails.
    """
    libraries, missing = _loaded(_entry_points(site_packages), _torch_libraries(site_packages))
    plan = {name: StandIn() for name in (*missing, *also)}
    for library in libraries:
        for name in missing & library.versions.keys():
            plan[name].versions |= library.versions[name]
        for reference in library.references:
            if reference.library in plan:
                plan[reference.library].symbols[reference.name] = reference
    if home := next((name for name in _LIBRARIES_FOR_UNVERSIONED_SYMBOLS if name in plan), None):
        plan[home].symbols |= {ref.name: ref for ref in _undefined(libraries) if not ref.library}

    (site_packages / "torch/lib").mkdir(exist_ok=True)
    paths = {name: site_packages / "torch/lib" / _plain(name) for name in plan}
    empty = [name for name, stand_in in plan.items() if stand_in == StandIn()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda name: _compile(new_entry, plan[name], paths[name]), plan.keys() - empty[1:]))
    for name in empty[1:]:
        # A copy, since the loader would treat a second hard link as a library that is already loaded.
        shutil.copy(paths[empty[0]], paths[name])


def add_stand_ins_for(
    new_entry: NewEntry, extensions: Sequence[Path], site_packages: Path, added: Path
) -> None:
    """Compiles stubs for the CUDA symbols that `extensions` need and a slim (CPU-only) torch lacks.

    The stubs go into `added`, the folder where the extensions' packages are installed. Raises
    UnusableBuildError on failure.
    """
    present = list(added.rglob("*.so*"))
    torch, _ = _loaded(_entry_points(site_packages), _torch_libraries(site_packages))
    lacking: dict[str, Reference] = {}
    for extension in extensions:
        undefined = _undefined([*torch, *_loaded([extension], present)[0]])
        lacking |= {
            reference.name: reference for reference in undefined if _CUDA_SYMBOL.search(reference.name)
        }
    if lacking:
        library = added / "librepro_stand_ins.so"
        _compile(new_entry, StandIn(symbols=lacking), library)
        (added / "sitecustomize.py").write_text(_LOADER.format(name=library.name))


def _entry_points(site_packages: Path) -> list[Path]:
    return [path for pattern in _ENTRY_POINTS for path in site_packages.glob(pattern)]


def _torch_libraries(site_packages: Path) -> list[Path]:
    return [*site_packages.glob("torch.libs/*"), *site_packages.glob("torch/lib/*")]


def _loaded(first: Iterable[Path], present: Iterable[Path]) -> tuple[list[Library], set[str]]:
    """Finds the libraries that loading those in `first` would pull in, among the files `present`.

    Returns (the libraries found, including `first`; the names of missing ones that are not system libraries).
    """
    paths = {path.name: path for path in present}
    waiting = list(first)
    seen = {path.name for path in waiting}
    libraries, missing = [], set()
    while waiting:
        libraries.append(read_library(waiting.pop()))
        for name in set(libraries[-1].needed) - seen:
            seen.add(name)
            if name in paths:
                waiting.append(paths[name])
            elif not _SYSTEM_LIBRARY.fullmatch(name):
                missing.add(name)
    return libraries, missing


def _undefined(libraries: list[Library]) -> list[Reference]:
    """Returns the symbols that these libraries use but that neither they, the system nor Python define."""
    system = ctypes.CDLL("libstdc++.so.6")  # Lookups go on to libc, libm and libgcc_s.
    references = {ref.name.encode(): ref for library in libraries for ref in library.references}
    names = set(references).difference(*(library.defined for library in libraries))
    rest = [references[name] for name in sorted(names) if not name.startswith((b"Py", b"_Py"))]
    return [reference for reference in rest if not _has(system, reference.name)]


def _has(library: ctypes.CDLL, symbol: str) -> bool:
    try:
        library[symbol]
    except AttributeError:
        return False
    return True


def _plain(name: str) -> str:
    """Returns the name if it is safe to put in C source and paths. Otherwise raises UnusableBuildError."""
    if not _PLAIN_NAME.fullmatch(name):
        raise UnusableBuildError(f"it links to {name!r}, which cannot be stood in for")
    return name


def _compile(new_entry: NewEntry, stand_in: StandIn, library: Path) -> None:
    """Compiles a stub library to the path `library`. Its C source is kept in the cache, for inspection."""
    compiler = find_compiler()
    if compiler is None:
        raise UnusableBuildError("there is no C compiler")
    for name in (*stand_in.versions, *stand_in.symbols):
        _plain(name)
    source, script = (new_entry.folder / "stand-ins" / f"{library.name}.{suffix}" for suffix in ("c", "map"))
    source.parent.mkdir(exist_ok=True)
    source.write_text(c_source(stand_in))
    command = [*compiler, "-shared", "-fPIC", "-nostdlib", "-w", "-pipe", "-o", str(library), str(source)]
    if stand_in.versions:
        script.write_text(version_script(stand_in))
        command += ["-Xlinker", f"--version-script={script}"]
    if stand_in != StandIn():
        command += ["-Xlinker", f"-soname={library.name}"]
    if stand_in.is_cxx:
        command += ["-l:libstdc++.so.6"]
    compiled = new_entry.run(command)
    if compiled.returncode:
        # The compiler gives the cause first. Its last line is only a summary.
        complaint = " ".join(compiled.stderr.splitlines()[:2]) or f"exit status {compiled.returncode}"
        raise UnusableBuildError(f"the C compiler failed: {complaint}")
