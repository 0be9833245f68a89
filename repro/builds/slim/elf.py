"""Reads which libraries and symbols an ELF shared library needs, and which symbols it defines."""

import os
import shutil
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_WEAK = 2
_OBJECT, _THREAD_LOCAL = 1, 6
_EXECUTABLE = 1


@dataclass(frozen=True)
class Reference:
    """A symbol that a shared library uses, but that another library must define."""

    name: str
    is_data: bool
    is_thread_local: bool
    library: str | None
    """The library that defines the symbol. Like `version`, it is known only for a versioned symbol."""
    version: str | None


@dataclass(frozen=True)
class Library:
    needed: list[str]
    versions: dict[str, set[str]]
    """The symbol versions that this library needs from each other library."""
    defined: set[bytes]
    references: list[Reference]
    """The undefined symbols, except weak ones, which may stay undefined."""


def read_library(path: Path) -> Library:
    """Reads the dependencies and symbols of a 64-bit little-endian shared library.

    pyelftools finds the tables, but is 100 times too slow to walk them.
    """
    with path.open("rb") as file:
        elf = ELFFile(file)
        sections: dict[str, Any] = {section["sh_type"]: section for section in elf.iter_sections()}
        needed = [tag.needed for tag in sections["SHT_DYNAMIC"].iter_tags("DT_NEEDED")]
        origins: dict[int, tuple[str, str]] = {}
        if "SHT_GNU_verneed" in sections:
            for library, asked in sections["SHT_GNU_verneed"].iter_versions():
                origins |= {version["vna_other"]: (library.name, version.name) for version in asked}
        symbols = sections["SHT_DYNSYM"].data()
        names = sections["SHT_DYNSYM"].stringtable.data()
        version_numbers = sections["SHT_GNU_versym"].data() if origins else b""

    defined, references = set(), []
    for number, (offset, info, section) in enumerate(struct.iter_unpack("<IBxH16x", symbols)):
        name = names[offset : names.index(0, offset)]
        if section:
            defined.add(name)
        elif name and info >> 4 != _WEAK:
            version = int.from_bytes(version_numbers[2 * number : 2 * number + 2], "little") & 0x7FFF
            origin = origins.get(version, (None, None))
            references.append(
                Reference(name.decode(), info & 15 == _OBJECT, info & 15 == _THREAD_LOCAL, *origin)
            )
    versions = {
        library: {v for asked_of, v in origins.values() if asked_of == library}
        for library, _ in origins.values()
    }
    return Library(needed, versions, defined, references)


def needed_libraries(path: Path) -> list[str]:
    """Returns the libraries that a file links to, or an empty list if it is not a shared library."""
    try:
        with path.open("rb") as file:
            sections: Iterator[Any] = ELFFile(file).iter_sections("SHT_DYNAMIC")
            return [tag.needed for section in sections for tag in section.iter_tags("DT_NEEDED")]
    except (ELFError, IsADirectoryError):
        return []


def clear_executable_stack(path: Path) -> None:
    """Clears a library's request for an executable stack.

    Some builds ask for one without needing it, and glibc refuses to load them from 2.41.
    """
    with path.open("rb") as file:
        if file.read(5) != b"\x7fELF\x02":
            return
        elf = ELFFile(file)
        asking = [
            (elf["e_phoff"] + number * elf["e_phentsize"] + 4, segment["p_flags"])
            for number, segment in enumerate(elf.iter_segments())
            if segment["p_type"] == "PT_GNU_STACK" and segment["p_flags"] & _EXECUTABLE
        ]
    for offset, flags in asking:
        # The file may be a hard link into an installer's cache, which must not change.
        copy = shutil.copy2(path, f"{path}.copy")
        with open(copy, "r+b") as file:
            os.pwrite(file.fileno(), struct.pack("<I", flags & ~_EXECUTABLE), offset)
        os.replace(copy, path)
