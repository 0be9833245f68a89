"""Small libraries that take the place of the CUDA ones, so that what remains of a slim build loads."""

import ctypes
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from repro.builds.cache import Workshop
from repro.builds.elf import Library, Reference, read_library
from repro.builds.model import STAND_IN_EXIT_STATUS, STAND_IN_MESSAGE
from repro.builds.session import last_line
from repro.errors import UnusableBuildError

_ENTRY_POINTS = ("torch/_C*.so", "torch/lib/libtorch_global_deps.so", "functorch/_C*.so")
# Named here and not asked of the system, which may have a CUDA runtime of its own.
_SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|util|gcc_s|stdc\+\+|z)\.so.*|ld-linux.*|ld64\.so.*")
_HOMES_OF_UNVERSIONED = ("libtorch_cuda.so", "libcaffe2_gpu.so")
_PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)

_PRELUDE = f"""
extern long write(int, const void *, unsigned long);
extern void _exit(int);
extern unsigned long strlen(const char *);
extern void *class_type_info[] __asm__("_ZTVN10__cxxabiv117__class_type_infoE");

struct type_info {{ void *vtable; const char *name; }};

static void lack(const char *line) {{ write(2, line, strlen(line)); _exit({STAND_IN_EXIT_STATUS}); }}
static void nothing(void) {{}}
static const char no_driver[] = "CUDA driver version is insufficient for CUDA runtime version";
static long scratch[512];
static struct type_info options_type = {{class_type_info + 2, "N4c10d16ProcessGroupNCCL7OptionsE"}};
static void *options_vtable[34] = {{0, &options_type, [2 ... 33] = nothing}};
"""

# What torch calls while it is imported or looks for a GPU: a name, a result type, parameters and a body.
_HARMLESS = (
    (r"cudaDriverGetVersion", "int", "int *version", "*version = 0; return 0;"),
    (r"cudaGetError(String|Name)", "const char *", "void", "return no_driver;"),
    (r"cuda[A-Z].*", "int", "void", "return 35;"),
    (r"cuptiGetResultString", "int", "int code, const char **text", "*text = no_driver; return 0;"),
    (r"cupti.*", "int", "void", "return 15;"),
    (r"(__cuda|nvtx).*", "long", "void", "return 0;"),
    (r".*initCustomClassBindingsNccl.*", "void", "void", ""),
    (r".*(get_gil_checker|shmem_ops).*", "void *", "void", "return scratch;"),
    (r".*NCCL7?OptionsC[12]E.*", "void", "void **self", "self[0] = options_vtable + 2; self[1] = 0;"),
)


@dataclass
class StandIn:
    versions: set[str] = field(default_factory=set)
    symbols: dict[str, Reference] = field(default_factory=dict)


def find_compiler() -> list[str] | None:
    choices = [shlex.split(os.environ["CC"])] if os.environ.get("CC") else [["cc"], ["gcc"], ["clang"]]
    return next((command for command in choices if command and shutil.which(command[0])), None)


def add_stand_ins(workshop: Workshop, site_packages: Path, compiler: list[str]) -> None:
    """Raises UnusableBuildError. The sources stay in the environment, for whoever wonders what they do."""
    sources = workshop.folder / "stand-ins"
    sources.mkdir()
    empty: Path | None = None
    for name, stand_in in plan_stand_ins(site_packages).items():
        library = site_packages / "torch/lib" / name
        is_empty = not (stand_in.symbols or stand_in.versions)
        if is_empty and empty:
            # A copy, as the loader takes a second link to one file for the same library.
            shutil.copy(empty, library)
            continue
        source, script = sources / f"{name}.c", sources / f"{name}.map"
        source.write_text(_source(stand_in.symbols.values()))
        command = [*compiler, "-shared", "-fPIC", "-nostdlib", "-w", "-pipe", "-o", str(library), str(source)]
        if stand_in.versions:
            script.write_text(_version_script(stand_in))
            command += ["-Xlinker", f"--version-script={script}"]
        if is_empty:
            empty = library
        else:
            command += ["-Xlinker", f"-soname={name}"]
        if any(symbol.startswith("_Z") for symbol in stand_in.symbols):
            command += ["-l:libstdc++.so.6"]
        compiled = workshop.run(command)
        if compiled.returncode:
            raise UnusableBuildError(f"the C compiler failed: {last_line(compiled.stderr)}")


def plan_stand_ins(site_packages: Path) -> dict[str, StandIn]:
    libraries, missing = _loaded_libraries(site_packages)
    plan = {name: StandIn() for name in missing}
    home = next((name for name in _HOMES_OF_UNVERSIONED if name in plan), None)
    system = ctypes.CDLL("libstdc++.so.6")  # Lookups go on to libc, libm and libgcc_s.
    for library in libraries:
        for name in missing & library.versions.keys():
            plan[name].versions |= library.versions[name]
        for reference in library.references:
            if reference.library in plan:
                plan[reference.library].symbols[reference.name] = reference
            elif home and not reference.library and not reference.name.startswith(("Py", "_Py")):
                symbol = reference.name.encode()
                if not any(symbol in other.defined for other in libraries) and not _has(
                    system, reference.name
                ):
                    plan[home].symbols[reference.name] = reference
    # These names go into C source and paths.
    for name, stand_in in plan.items():
        if odd := next(
            (n for n in (name, *stand_in.versions, *stand_in.symbols) if not _PLAIN_NAME.fullmatch(n)), None
        ):
            raise UnusableBuildError(f"it links to {odd!r}, which cannot be stood in for")
    return plan


def _has(library: ctypes.CDLL, symbol: str) -> bool:
    try:
        library[symbol]
    except AttributeError:
        return False
    return True


def _loaded_libraries(site_packages: Path) -> tuple[list[Library], set[str]]:
    """Those that importing torch loads, and the names of those that it would not find."""
    present = {
        path.name: path
        for folder in ("torch.libs", "torch/lib")
        for path in site_packages.glob(f"{folder}/*")
    }
    waiting = [path for pattern in _ENTRY_POINTS for path in site_packages.glob(pattern)]
    seen = {path.name for path in waiting}
    libraries, missing = [], set()
    while waiting:
        libraries.append(read_library(waiting.pop()))
        for name in set(libraries[-1].needed) - seen:
            seen.add(name)
            if name in present:
                waiting.append(present[name])
            elif not _SYSTEM_LIBRARY.fullmatch(name):
                missing.add(name)
    return libraries, missing


def _source(references: Iterable[Reference]) -> str:
    definitions = [_definition(f"symbol{number}", reference) for number, reference in enumerate(references)]
    # Only C++ stand-ins may refer to libstdc++, so the C ones get the prelude without its last lines.
    prelude = _PRELUDE if any('"_Z' in line for line in definitions) else _PRELUDE.split("static struct")[0]
    return "\n".join([prelude, *definitions, ""])


def _definition(identifier: str, reference: Reference) -> str:
    name = reference.name
    label = f'__asm__("{name}")'
    if name.startswith("_ZTI"):
        # pybind11 hashes the name of every type that it binds.
        return f'struct type_info {identifier} {label} = {{class_type_info + 2, "{name[4:]}"}};'
    if reference.is_thread_local:
        return f"__thread long {identifier}[64] {label};"
    if reference.is_data or name.startswith(("_ZTV", "_ZTS", "_ZTT")):
        return f"long {identifier}[512] {label} = {{0}};"
    result, parameters, body = next(
        (rule[1:] for rule in _HARMLESS if re.fullmatch(rule[0], name)),
        ("void", "void", f'lack("\\n{STAND_IN_MESSAGE}{name}\\n");'),
    )
    signature = f"{result} {identifier}({parameters})"
    return f"{signature} {label};\n{signature} {{ {body} }}"


def _version_script(stand_in: StandIn) -> str:
    names: defaultdict[str | None, str] = defaultdict(str)
    for reference in stand_in.symbols.values():
        names[reference.version] += f" {reference.name};"
    return "".join(f"{version} {{{names[version]} }};\n" for version in sorted(stand_in.versions))
