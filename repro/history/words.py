"""Matches names however they are spelt: BatchNorm2d, batch_norm and "batch norm" count as the same."""

import re
from collections.abc import Collection
from functools import cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d{4,}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w+")
_DIMENSIONS = re.compile(r"(?<=[A-Za-z_])[123][dD](?![a-z])")
_SAME = {
    "convolution": "conv",
    "noncontiguous": "contiguous",
    "discontiguous": "contiguous",
    "noncontig": "contiguous",
    "contiguity": "contiguous",
    "strided": "stride",
    "gradient": "grad",
    "segfault": "crash",
    "segmentation": "crash",
    "sigsegv": "crash",
    "sigfpe": "crash",
    "sigabrt": "crash",
    "crashe": "crash",
}


def key(name: str) -> str:
    """Returns the one spelling by which a name is compared, such as `batchnorm` for `BatchNorm2d`."""
    word = "".join(_words(name))
    if len(word) > 3 and not word.endswith(("ss", "us")):
        word = word.removesuffix("s")
    return _SAME.get(word, word)


class Matcher:
    """Finds which of some names occur in a text, in any spelling. Give the names as `key` spells them."""

    def __init__(self, keys: Collection[str]) -> None:
        stems = {key: key for key in keys} | {word: key for word, key in _SAME.items() if key in keys}
        self._spellings = {f"{stem}s": key for stem, key in stems.items() if len(stem) > 2} | stems
        self._beginnings = {word[: end + 1] for word in self._spellings for end in range(len(word))}
        self._in_identifier = cache(self.in_prose)

    def in_prose(self, text: str) -> set[str]:
        """Returns the names found in prose, where one may span several words, as in "batch norm"."""
        words = _words(text)
        found = set()
        for position, phrase in enumerate(words):
            while phrase in self._beginnings:
                if phrase in self._spellings:
                    found.add(self._spellings[phrase])
                position += 1
                phrase += words[position] if position < len(words) else " "
        return found

    def in_code(self, text: str) -> set[str]:
        """Returns the names found in code, where each must lie within one identifier."""
        return set().union(*map(self._in_identifier, set(_IDENTIFIER.findall(text))))


def _words(text: str) -> list[str]:
    # "NaN" is the one common word that would otherwise be split in two.
    return " ".join(_WORD.findall(_DIMENSIONS.sub("", text).replace("NaN", "Nan"))).lower().split()
