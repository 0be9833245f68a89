"""Writes the C source and linker version script of a stub library that replaces a CUDA library."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from repro.builds.model import STAND_IN_EXIT_STATUS, STAND_IN_MESSAGE
from repro.builds.slim.elf import Reference

_PREAMBLE = f"""
extern long write(int, const void *, unsigned long);
extern void _exit(int);
extern unsigned long strlen(const char *);
extern void *class_type_info[] __asm__("_ZTVN10__cxxabiv117__class_type_infoE");

struct type_info {{ void *vtable; const char *name; }};

static void lack(const char *line) {{ write(2, line, strlen(line)); _exit({STAND_IN_EXIT_STATUS}); }}
static void nothing(void) {{}}
static const char no_driver[] = "CUDA driver version is insufficient for CUDA runtime version";
static long scratch[512];
"""
# Kept out of the preamble, because a library that has this must link to libstdc++.
_OPTIONS_VTABLE = """
static struct type_info options_type = {class_type_info + 2, "N4c10d16ProcessGroupNCCL7OptionsE"};
static void *options_vtable[34] = {0, &options_type, [2 ... 33] = nothing};
"""

# Stubs that return instead of exiting, since torch calls them on import or when it looks for a GPU.
# Each row has a pattern for the function's name, then its C return type, parameters and body.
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
    """The symbols and symbol versions that a stub library must define to replace a CUDA library."""

    versions: set[str] = field(default_factory=set)
    symbols: dict[str, Reference] = field(default_factory=dict)

    @property
    def is_cxx(self) -> bool:
        return any(name.startswith("_Z") for name in self.symbols)


def c_source(stand_in: StandIn) -> str:
    definitions = [
        _definition(f"symbol{n}", reference) for n, reference in enumerate(stand_in.symbols.values())
    ]
    return "\n".join([_PREAMBLE + _OPTIONS_VTABLE * stand_in.is_cxx, *definitions, ""])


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


def version_script(stand_in: StandIn) -> str:
    names: defaultdict[str | None, str] = defaultdict(str)
    for reference in stand_in.symbols.values():
        names[reference.version] += f" {reference.name};"
    return "".join(f"{version} {{{names[version]} }};\n" for version in sorted(stand_in.versions))
