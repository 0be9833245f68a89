"""Copies a torch install with some files replaced. The rest are symlinks to the untouched original."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from repro.builds.model import Environment
from repro.builds.sources.contents import torch_folder
from repro.model.point import Patch
from repro.running.scratch import scratch_folder

_BYTECODE = "__pycache__"


@contextmanager
def patched(environment: Environment, patch: Patch) -> Iterator[Environment]:
    with scratch_folder() as scratch:
        # With this name, paths in the folder are shortened and masked just like the build's own.
        folder = scratch / "site-packages"
        files = {Path(path).relative_to("torch").parts: contents for path, contents in patch.files}
        _mirror(torch_folder(environment), folder / "torch", files)
        path = filter(None, [str(folder), environment.variables.get("PYTHONPATH")])
        yield replace(
            environment,
            roots=(*environment.roots, folder),
            variables={**environment.variables, "PYTHONPATH": os.pathsep.join(path)},
            patched=folder / "torch",
        )


def _mirror(real: Path, mirror: Path, files: Mapping[tuple[str, ...], bytes | None]) -> None:
    """Creates `mirror` as symlinks into `real`, except that `files` are replaced, or removed if None."""
    replaced = {parts[0] for parts in files}
    (mirror / _BYTECODE).mkdir(parents=True)
    for entry in real.glob("*"):
        if entry.name not in (*replaced, _BYTECODE):
            (mirror / entry.name).symlink_to(entry)
    # A replaced module's bytecode is left out, as Python can be set to trust it without checking the source.
    for entry in (real / _BYTECODE).glob("*"):
        if f"{entry.name.partition('.')[0]}.py" not in replaced:
            (mirror / _BYTECODE / entry.name).symlink_to(entry)
    for name in replaced:
        if (name,) not in files:
            inner = {parts[1:]: contents for parts, contents in files.items() if parts[0] == name}
            _mirror(real / name, mirror / name, inner)
        elif (contents := files[name,]) is not None:
            (mirror / name).write_bytes(contents)
    # An empty folder could still be imported.
    if os.listdir(mirror) == [_BYTECODE]:
        shutil.rmtree(mirror)
