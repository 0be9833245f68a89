"""Prepares a result for sharing: removes local paths, and gives the command that repeats it."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

from repro.builds.cache.location import cache_root
from repro.commands.declaring import Options
from repro.commands.documents import without_secrets
from repro.model.recipe import Recipe
from repro.model.texts import map_texts
from repro.targets.case import case_text
from repro.targets.model import Command, Reproducer, Script, Target
from repro.text import read_text

T = TypeVar("T")

_PATH_START = r"(?<![\w./~-])"
_PATH_END = r"(?![\w-]|\.\w)"
_LIBRARIES = re.compile(
    rf"{_PATH_START}/[^\s\"':]*/(?=(?:site|dist)-packages/)|{_PATH_START}/[^\s\"':]*/lib/(?=python3)"
)
_TEMPORARY = re.escape(os.path.realpath(tempfile.gettempdir()))
_SCRATCH = re.compile(
    rf"{_PATH_START}{_TEMPORARY}/repro-\w{{8}}(?:\.scratch)?(/view(?=/)|/run-\d+)?{_PATH_END}"
)
# System paths are kept: they are the same for everyone, and a command may need them.
_SYSTEM_FOLDERS = ("/bin/", "/dev/", "/etc/", "/proc/", "/sys/", "/usr/")


class Sharing:
    """Rewrites one command's paths for sharing.

    Paths in the current folder become relative, and other paths that the command names keep only their last
    part. The home folder becomes `~`.
    """

    def __init__(self, command: str, words: Sequence[str], options: Options) -> None:
        self._command, self._words, self._options = command, words, options
        self._short = _short_names([*words, *options.words(also=("repo",))])
        longest_first = sorted(self._short, key=len, reverse=True)
        self._local = re.compile(f"{_PATH_START}(?:{'|'.join(map(re.escape, longest_first))}){_PATH_END}")

    def without_paths(self, value: T) -> T:
        """Returns a string, or a result and all the strings in it, with local paths shortened."""
        return map_texts(value, self._without_paths)

    def recipe(self, target: Target | None, *, also: tuple[str, ...] = ()) -> Recipe:
        """Returns the command line and source code with which someone else can repeat the result.

        `also` names options to include that are usually left out, such as `repo`.
        """
        line = self._options.command_line(self._command, *self._words, also=also, edit=self._shortened)
        # A command runs a whole project, so including one file's source would not help to repeat it.
        if target is None or isinstance(target, Command):
            return without_secrets(Recipe(line), self._words, self._options)
        is_named = target.path and (not isinstance(target, Reproducer) or target.name.endswith(".py"))
        file = self._shortened(target.name.partition("::")[0]) if is_named else None
        unshown = tuple(name for name in _variables_named_in(target) if f"{name}=" not in line)
        fix = read_text(target.fix) if isinstance(target, Reproducer) and target.fix else None
        source = target.source
        if isinstance(target, Script) and target.untrusted and target.name.endswith(".py"):
            # The header that says what the bug is was taken off for the run, but the command needs it.
            source = case_text(target)
        return without_secrets(Recipe(line, source, file, unshown, fix), self._words, self._options)

    def _without_paths(self, text: str) -> str:
        # A run's private copy of /a/b is at <scratch>/view/a/b, so dropping that prefix gives the real path.
        text = _SCRATCH.sub(lambda found: "" if found[1] == "/view" else "<scratch>", text)
        return self._shortened(_LIBRARIES.sub("", text))

    def _shortened(self, text: str) -> str:
        return self._local.sub(lambda found: self._short[found[0]], text)


def _short_names(words: Sequence[str]) -> dict[str, str]:
    here = os.getcwd()
    short = {os.path.expanduser("~"): "~", str(cache_root()): "<cache>"}
    taken = {f"./{os.path.normpath(word)}" for word in words}
    for typed in _paths_in(words):
        path = Path(os.path.abspath(typed))
        if str(path) not in short and (here == os.sep or not path.is_relative_to(here)):
            others = (f"./{path.stem}-{number}{path.suffix}" for number in count(2))
            name = next(one for one in chain([f"./{path.name}"], others) if one not in taken)
            taken.add(name)
            spellings = [str(path), os.path.realpath(path), *([typed] if os.path.isabs(typed) else [])]
            short |= dict.fromkeys(spellings, name)
            if os.path.isfile(path):
                short.setdefault(str(path.parent), ".")
    return {path: name for path, name in (short | {here: "."}).items() if path != os.sep}


def _paths_in(words: Sequence[str]) -> Iterator[str]:
    """Yields the paths in `words` that may lead out of the current folder.

    A regular expression can start with a slash too, so a word counts only if it exists or is under the home
    folder.
    """
    for word in words:
        path = re.sub(r"^[\w-]+=|::.*|\[[\w,-]*\]$", "", word).rstrip(os.sep)
        is_path = os.path.exists(path) or path.startswith(os.path.expanduser("~") + os.sep)
        if is_path and path.startswith((os.sep, os.pardir)) and not path.startswith(_SYSTEM_FOLDERS):
            yield path


def _variables_named_in(target: Target) -> list[str]:
    """Returns the names of the environment variables that are set and that the target's source quotes.

    Their values are left out, since they may be secrets. An untrusted target gets an empty list.
    """
    if target.untrusted or not re.search("environ|getenv", target.source):
        return []
    return sorted(name for name in os.environ if re.search(f"[\"']{re.escape(name)}[\"']", target.source))
