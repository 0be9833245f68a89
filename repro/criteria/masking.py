"""Text without the parts that differ between releases or runs for no reason that matters."""

import re
from dataclasses import dataclass
from functools import lru_cache

from repro.criteria.examples import Ran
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


@dataclass(frozen=True)
class Mask:
    pattern: re.Pattern[str]
    replacement: str
    before: str
    """Part of a real message or output."""
    after: str
    """The same, once every mask of its table has been applied."""
    origin: Ran


MESSAGE_MASKS = [
    Mask(
        _SOURCE_FILE,
        "<path>",
        "expected a matrix at /pytorch/aten/src/TH/generic/THTensorMoreMath.cpp:1255",
        "expected a matrix at <path>",
        Ran("1.0.0", "x[None, None].tril()"),
    ),
    Mask(
        _PATH,
        "<path>",
        "No such file or directory: '/no/weights.pt'",
        "No such file or directory: '<path>'",
        Ran("1.6.0", "torch.load('/no/weights.pt')"),
    ),
    Mask(
        _ADDRESS,
        "#",
        "not <function relu at 0x7fd57e0dbe50>",
        "not <function relu at #>",
        Ran("1.6.0", "nn.TransformerEncoderLayer(2, 1, activation=F.relu)"),
    ),
    Mask(_NUMBER, "#", "index 5 is out of bounds", "index # is out of bounds", Ran("1.6.0", "x[5]")),
]
OUTPUT_MASKS = [
    Mask(_PATH, "<path>", "/usr/bin", "<path>", Ran("1.6.0", "import os; print(os.defpath.split(':')[-1])")),
    Mask(
        _ADDRESS,
        "<address>",
        "<torch._C.Generator object at 0x7f8519d44560>",
        "<torch._C.Generator object at <address>>",
        Ran("1.6.0", "print(torch.Generator())"),
    ),
    Mask(
        _VERSION,
        "<version>",
        "MKL-DNN v1.5.0",
        "MKL-DNN <version>",
        Ran("1.6.0", "print(torch.__config__.show())"),
    ),
    Mask(
        _NAMED_VERSION,
        r"\1<version>",
        "C++ Version: 201402",
        "C++ Version: <version>",
        Ran("1.6.0", "print(torch.__config__.show())"),
    ),
    Mask(
        _VERSION_INFO,
        "<version>",
        "sys.version_info(major=3, minor=8, micro=20, releaselevel='final', serial=0)",
        "<version>",
        Ran("1.6.0", "import sys; print(sys.version_info)"),
    ),
    Mask(
        _NUMBERED_GRAD_FN,
        r"\1>",
        "grad_fn=<AddBackward0>",
        "grad_fn=<AddBackward>",
        Ran("1.6.0", "print(x.requires_grad_() + 1)"),
    ),
]


def apply_masks(masks: list[Mask], text: str) -> str:
    for mask in masks:
        text = mask.pattern.sub(mask.replacement, text)
    return text


def mask_message(message: str) -> str:
    return apply_masks(MESSAGE_MASKS, message)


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
    lines = (line.rstrip() for line in apply_masks(OUTPUT_MASKS, text).rstrip().splitlines())
    return tuple(line for line in lines if not _WARNING.search(line))
