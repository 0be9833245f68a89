"""Text without the parts that differ between releases or runs for no reason that matters."""

import re
from functools import lru_cache

from repro.model.observation import Observation

_PATH = re.compile(
    r"(?<![\w/)\]])(?:\.{1,2}|~)?(?:/[^\s/'\"<>|:,()]*[A-Za-z_][^\s/'\"<>|:,()]*)(?:/[^\s'\"<>|:,()]+)+"
)
_SOURCE_FILE = re.compile(r"[\w./-]+\.(?:py|cpp|cc|cu|h)\b(?:\"?(?:, line |:)\d+)?")
# Other lengths are likelier to be the bits of a float.
_ADDRESS = re.compile(r"(?<=at )0x[0-9a-fA-F]{6,}\b|\b0x(?:0000)?[0-9a-f]{12}\b")
_VERSION = re.compile(r"(?<![\w.])v?\d+\.\d+\.\d+(?:\.?(?:a|b|rc|dev|post)\d+)*(?:\+[\w.]+)?(?![\w.]*\w)")
_NAMED_VERSION = re.compile(r"(?i)((?<![a-z])version_*[ :=]+)\d[\d.]*\b")
_VERSION_INFO = re.compile(r"sys\.version_info\(.*?\)")
_NUMBERED_GRAD_FN = re.compile(r"(grad_fn=<\w+Backward)\d>")
_WARNING = re.compile(r"\w*Warning:|^\W*(?:WARNING\b|[Ww]arning:|W\d+ )")
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|nan\b|inf\b)")


def mask_message(message: str) -> str:
    for pattern, mask in ((_SOURCE_FILE, "<path>"), (_PATH, "<path>"), (_ADDRESS, "#"), (_NUMBER, "#")):
        message = pattern.sub(mask, message)
    return message


def split_at_numbers(line: str) -> list[str]:
    """Words and numbers in turn: the numbers are at the odd places."""
    return re.split(f"({_NUMBER.pattern})", line)


def mask_output(run: Observation) -> tuple[str, ...]:
    """The lines that a run printed, as they are compared."""
    return _mask_output(run.stdout, (*run.versions, run.runtime.full_version or ""))


@lru_cache(maxsize=256)
def _mask_output(text: str, versions: tuple[str, ...]) -> tuple[str, ...]:
    for version in filter(None, versions):
        text = re.sub(rf"(?<![\w.]){re.escape(version)}(?![\w.]*\w)", "<version>", text)
    for pattern, mask in (
        (_PATH, "<path>"),
        (_ADDRESS, "<address>"),
        (_VERSION, "<version>"),
        (_NAMED_VERSION, r"\1<version>"),
        (_VERSION_INFO, "<version>"),
        (_NUMBERED_GRAD_FN, r"\1>"),
    ):
        text = pattern.sub(mask, text)
    lines = (line.rstrip() for line in text.rstrip().splitlines())
    return tuple(line for line in lines if not _WARNING.search(line))
