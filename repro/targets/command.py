"""Loads the command after `--` as a target.

For `python FILE` and `python -m MODULE`, the source is read too, as it is for a script.
"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repro.errors import UsageError
from repro.targets.model import Command
from repro.targets.script import load_script
from repro.text import read_text

MARK = "--"

_PYTHON = re.compile(r"python(3(\.\d+)?)?")
# These flags are dropped, since every run is already unbuffered and leaves no bytecode.
_REDUNDANT_FLAGS = ("-u", "-B")


def is_python(word: str) -> bool:
    return bool(_PYTHON.fullmatch(word))


def is_program(word: str) -> bool:
    return is_python(word) or word == "pytest" or shutil.which(word) is not None


def load_command(words: Sequence[str]) -> Command:
    first, *rest = words
    name = shlex.join(words)
    if os.sep in first and is_python(Path(first).name):
        raise UsageError(
            f"{first} has a torch of its own. Start the command with `python`, which is each build's, "
            "or name that environment with --env."
        )
    if first in ("pytest", "py.test"):
        return suite_command(name, rest)
    if not is_python(first):
        return _program(name, words, words)
    while rest and rest[0] in _REDUNDANT_FLAGS:
        del rest[0]
    match rest:
        case []:
            raise UsageError(
                "Python needs something to run. For a prompt, use `repro exec VERSION -- python`."
            )
        case ["-m", "pytest", *arguments]:
            return suite_command(name, arguments)
        case ["-m", module, *_]:
            return _module(name, words, module, rest[1:])
        case [file, *arguments] if file.endswith(".py") and not file.startswith("-"):
            script = load_script(Path(file), name)
            if script.untrusted:
                raise UsageError(f"{file} is a stranger's case. Name it as the target, without `-- python`.")
            if script.kind == "pytest":
                return suite_command(name, [file, *arguments])
            return Command(**vars(script), words=tuple(words), runs_as="script", arguments=tuple(arguments))
    return _program(name, words, ["python", *rest])


def suite_command(name: str, arguments: Sequence[str]) -> Command:
    return Command(name, "", words=("pytest", *arguments), runs_as="suite", arguments=tuple(arguments))


def _module(name: str, words: Sequence[str], module: str, arguments: Sequence[str]) -> Command:
    command = Command(name, "", words=tuple(words), runs_as="module", arguments=tuple(arguments))
    stem = Path.cwd().joinpath(*module.split("."))
    file = next(filter(os.path.isfile, (stem / "__main__.py", Path(f"{stem}.py"))), None)
    return replace(command, path=file, source=read_text(file)) if file else command


def _program(name: str, words: Sequence[str], arguments: Sequence[str]) -> Command:
    if words[0].endswith(".sh") and os.path.isfile(words[0]):
        is_runnable = os.sep in words[0] and is_program(words[0])
        words = arguments = words if is_runnable else ["bash", *words]
    if os.sep in words[0] and not is_program(words[0]):
        cause = "is not executable" if os.path.exists(words[0]) else "does not exist"
        raise UsageError(f"{words[0]} {cause}. Check the path, or put `bash` or `python` before it.")
    texts = [
        *words,
        *(
            read_text(Path(word), exact=False)
            for word in words
            if word.endswith(".sh") and os.path.isfile(word)
        ),
    ]
    wants = ("pytest",) * any(re.search(r"\bpytest\b", text) for text in texts)
    return Command(
        name, "", requirements=wants, words=tuple(words), runs_as="program", arguments=tuple(arguments)
    )
