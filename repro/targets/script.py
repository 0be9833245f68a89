"""Loads a user's Python file, and reads its `# /// script` header (PEP 723)."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from repro.errors import UsageError
from repro.targets.model import Script
from repro.targets.repair import repair
from repro.text import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_METADATA = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.MULTILINE)


def load_script(path: Path, name: str, test: str | None = None) -> Script:
    source, edits = repair(read_text(path))
    if not source.strip():
        raise UsageError(f"{path} is empty. Put the code that shows the bug in it.")
    script = Script(
        name=name,
        source=source,
        path=path.absolute(),
        test=test,
        requirements=declared_requirements(source, name),
        python=declared_python(source, name),
        edits=tuple(edits),
    )
    with _metadata(source, name) as metadata:
        tools = metadata.get("tool")
    if not (isinstance(tools, dict) and "repro" in tools):
        return script
    from repro.targets.case import as_case

    return as_case(script, tools["repro"], metadata_block(source).rstrip("\n"))


def metadata_block(source: str) -> str:
    """Returns the text of the PEP 723 block, or "" if there is none."""
    block = _METADATA.search(source)
    return f"{block[0]}\n" if block else ""


def declared_requirements(source: str, name: str) -> tuple[str, ...]:
    """Returns the dependencies in the PEP 723 block, except torch, whose version repro chooses."""
    with _metadata(source, name) as metadata:
        declared = metadata.get("dependencies", [])
        if not isinstance(declared, list) or not all(isinstance(item, str) for item in declared):
            raise InvalidRequirement("dependencies must be a list of strings")
        return tuple(item for item in declared if canonicalize_name(Requirement(item).name) != "torch")


def declared_python(source: str, name: str) -> str:
    with _metadata(source, name) as metadata:
        return str(SpecifierSet(str(metadata.get("requires-python", ""))))


@contextmanager
def _metadata(source: str, name: str) -> Iterator[dict[str, object]]:
    block = _METADATA.search(source)
    try:
        yield tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])) if block else {}
    except (tomllib.TOMLDecodeError, InvalidRequirement, InvalidSpecifier) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"The '# /// script' block of {name} is invalid: {cause}. Correct it.") from error
