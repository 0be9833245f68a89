"""Replaces text that differs between runs but is not a result, such as paths and addresses.

The patterns for printed output are narrow, since masking a result would make different outputs look equal.
Write each pattern so that it cannot start matching at every letter of a word, which takes quadratic time.
"""

import builtins
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from repro.criteria.examples import Ran
from repro.criteria.numbers import NUMBER
from repro.model.observation import Observation

_PATH = re.compile(r"(?<![\w/)\]])(?:\.{1,2}|~)?/(?=[\d.-]*[A-Za-z_])[^\s/'\"<>|:,()]+/[^\s'\"<>|:,()]+")
_SOURCE_FILE = re.compile(r"(?<![\w./-])[\w./-]+\.(?:py|cpp|cc|cu|h)\b(?:\"?(?:, line |:)\d+)?")
_ADDRESS = re.compile(r"(?<=at )0x[0-9a-fA-F]{6,}\b|\b0x(?:0000)?[0-9a-f]{12}\b")

_IN_PATH = r"[^\s'\"<>|:,()=\[\]]"
_RELEASE = r"\d+\.\d+\.\d+"
_SUFFIX = r"(?:\.?(?:a|b|rc|dev|post)\d+|\+[a-z][\w.]*)"
_LIBRARY = r"(?:(?:py)?torch(?:vision|audio)?|numpy|python|cuda|cudnn|triton|c\+\+)"
_BUILT_IN_ERRORS = "|".join(name for name in dir(builtins) if name.endswith("Error"))
_RAISED = re.compile(rf"(?<![\w.])((?:{_BUILT_IN_ERRORS}|torch\.[\w.]+Error): )(.*)")


@dataclass(frozen=True)
class Mask:
    pattern: re.Pattern[str]
    replacement: str
    before: str
    """Part of a real message or output."""
    after: str
    """What `before` becomes once every mask in the same list has been applied."""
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
    Mask(NUMBER, "#", "index 5 is out of bounds", "index # is out of bounds", Ran("1.6.0", "x[5]")),
]
# Masks for text that describes the environment, and not the computation.
_SURROUNDINGS = [
    Mask(
        re.compile(r"Traceback \(most recent call last\):\n(?:  .*\n)+"),
        "",
        'got Traceback (most recent call last):\n  File "bug.py", line 3, in <module>\nKeyError',
        "got KeyError",
        Ran("1.6.0", "import traceback as t\ntry: {}[0]\nexcept Exception: print('got', t.format_exc())"),
    ),
    Mask(
        re.compile(
            rf"(?<!{_IN_PATH})/{_IN_PATH}*?/repro-\w{{8}}(?:\.scratch)?(?:/view|/run-\d+|/tmp\w{{8}})?\b"
        ),
        "<scratch>",
        "/tmp/repro-k2_x81ab.scratch/view/x.pt",
        "<scratch>/x.pt",
        Ran("1.6.0", "import os; print(os.path.abspath('x.pt'))"),
    ),
    Mask(
        re.compile(
            rf"(?<!{_IN_PATH})/{_IN_PATH}*?/(?:lib/python3[.\d]+(?:/site-packages)?|bin/python[.\d]*)"
        ),
        "<python>",
        "from '/envs/old/lib/python3.8/site-packages/torch/__init__.py'",
        "from '<python>/torch/__init__.py'",
        Ran("1.6.0", "print(torch)"),
    ),
    Mask(
        # A bare number is an address only in the ranges that Linux hands out.
        re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}(?=>)|\b0x[5-7][0-9a-f]{11}\b"),
        "<address>",
        "<torch._C.Generator object at 0x7f8519d44560>",
        "<torch._C.Generator object at <address>>",
        Ran("1.6.0", "print(torch.Generator())"),
    ),
    Mask(
        # A bare 0.1.2 may be a layer's name or a date.
        re.compile(rf"(?<![\w.])(?:v{_RELEASE}{_SUFFIX}*|{_RELEASE}{_SUFFIX}+)(?!\.?\w)"),
        "<version>",
        "MKL-DNN v1.5.0",
        "MKL-DNN <version>",
        Ran("1.6.0", "print(torch.__config__.show())"),
    ),
    Mask(
        re.compile(
            rf"(?i)((?<![a-z])(?:(?:version_*|{_LIBRARY})[ :=]+(?={_RELEASE})"
            rf"|{_LIBRARY}[ ._]+version_*[ :=]+))\d[\d.]*\b"
        ),
        r"\1<version>",
        "C++ Version: 201402",
        "C++ Version: <version>",
        Ran("1.6.0", "print(torch.__config__.show())"),
    ),
    Mask(
        re.compile(r"sys\.version_info\([^()]*\)"),
        "<version>",
        "sys.version_info(major=3, minor=8, micro=20, releaselevel='final', serial=0)",
        "<version>",
        Ran("1.6.0", "import sys; print(sys.version_info)"),
    ),
]
# Masks for values that releases of torch or NumPy print in different ways.
_FORMATS = [
    Mask(
        re.compile(r"(?<=grad_fn=<)\w+Backward\w*(?=>)"),
        "…",
        "grad_fn=<SqueezeBackward1>",
        "grad_fn=<…>",
        Ran("1.6.0", "print(F.conv1d(x.requires_grad_()[None], x[None]))"),
    ),
    Mask(
        re.compile(r"(?<=\wBackward)\d\b"),
        "",
        "<AddBackward0 object",
        "<AddBackward object",
        Ran("1.6.0", "print((x.requires_grad_() + 1).grad_fn)"),
    ),
    Mask(
        re.compile(r"torch\.return_types\.\w+(\()\n\w+="),
        r"\1",
        "torch.return_types.max(\nvalues=tensor([1., 1.])",
        "(tensor([1., 1.])",
        Ran("1.6.0", "print(x.max(0))"),
    ),
    Mask(
        re.compile(r"(?<=\),)\n\w+=(?=tensor\()"),
        " ",
        "1.]),\nindices=tensor([0, 0]))",
        "1.]), tensor([0, 0]))",
        Ran("1.6.0", "print(x.max(0))"),
    ),
    Mask(
        # Where a tensor's lines break depends on the widths of its values and on what follows them.
        re.compile(r",\n+ {6,}"),
        ", ",
        "tensor([[1., 1.],\n        [1., 1.]])",
        "tensor([[1., 1.], [1., 1.]])",
        Ran("1.6.0", "print(x)"),
    ),
    Mask(
        re.compile(r"\bnp\.(?:(?:float|u?int)\d+\(([^()]*)\)|str_\(('[^'\n]*')\)|(True|False)_)"),
        r"\1\2\3",
        "[np.float32(1.0), np.True_, np.str_('a')]",
        "[1.0, True, 'a']",
        Ran("2.8.0", "print([np.float32(1), np.True_, np.str_('a')])"),
    ),
    Mask(
        re.compile(r"\bnp\.complex\d+(?:\((-?[\d.]+j)\)|(?=\())"),
        r"\1",
        "[np.complex64(1+2j), np.complex64(2j)]",
        "[(1+2j), 2j]",
        Ran("2.8.0", "print([np.complex64(1 + 2j), np.complex64(2j)])"),
    ),
    Mask(
        re.compile(r"(?<=array\()(\[(?!\])[^()]*), shape=\([\d, ]+\)"),
        r"\1",
        "array([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,))",
        "array([   0,    1,    2, ..., 1997, 1998, 1999])",
        Ran("2.8.0", "print(repr(np.arange(2000)))"),
    ),
    Mask(
        re.compile(r"(?<=torch\._C\.)_(?=TensorBase)"),
        "",
        "'torch._C._TensorBase' objects",
        "'torch._C.TensorBase' objects",
        Ran("1.6.0", "print(torch.Tensor.add)"),
    ),
    Mask(
        # Defaults that modules began to show.
        re.compile(
            r"(Dropout\w{0,2}\(p=[\d.]+), inplace=False|(GELU\()approximate='none'|(affine=True), bias=True"
        ),
        r"\1\2\3",
        "Dropout(p=0.5, inplace=False) GELU(approximate='none')",
        "Dropout(p=0.5) GELU()",
        Ran("2.8.0", "print(nn.Dropout(), nn.GELU())"),
    ),
    Mask(
        re.compile(r"(?<=[( ]inplace)(?=\))"),
        "=True",
        "ReLU(inplace)",
        "ReLU(inplace=True)",
        Ran("1.0.0", "print(nn.ReLU(True))"),
    ),
    Mask(
        re.compile(r"(?<=LayerNorm\()torch\.Size\(\[(\d+)\]\)"),
        r"(\1,)",
        "LayerNorm(torch.Size([2]), eps",
        "LayerNorm((2,), eps",
        Ran("1.0.0", "print(nn.LayerNorm(2))"),
    ),
]
OUTPUT_MASKS = [*_SURROUNDINGS, *_FORMATS]


def apply_masks(masks: list[Mask], text: str) -> str:
    for mask in masks:
        text = mask.pattern.sub(mask.replacement, text)
    return text


def mask_message(message: str) -> str:
    return apply_masks(MESSAGE_MASKS, message)


def mask_text(text: str, versions: Iterable[str] = (), *, formats: bool = True) -> str:
    """Replaces paths, addresses and versions in printed text, so that two builds' outputs can be compared.

    `versions` are the version strings of the build that printed the text. With `formats`, values that
    releases print differently are normalised too: `np.float32(1.0)` becomes `1.0`.
    """
    text = text.replace("\r\n", "\n")
    for version in sorted(versions, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.]){re.escape(version)}(?!\.?\w|\+[a-z])", "<version>", text)
    text = apply_masks(OUTPUT_MASKS if formats else _SURROUNDINGS, text)
    return "\n".join(line.rstrip() for line in text.rstrip().splitlines())


def mask_output(run: Observation, *, formats: bool = True) -> tuple[str, ...]:
    """Returns what a run printed and logged, after `mask_text`, and then a line for each compared file."""
    runtime = run.runtime
    versions = _versions(run.versions, runtime.full_version, runtime.numpy, runtime.python)
    lines = _mask_output(run.stdout, run.logged, versions, formats)
    return (*lines, *(f"{name} \u27e6{key}\u27e7" for name, key in run.files)) if run.files else lines


@lru_cache(maxsize=256)
def _versions(known: tuple[str, ...], torch: str | None, *others: str | None) -> frozenset[str]:
    releases = (found[0] for version in (torch, *others) if (found := re.match(_RELEASE, version or "")))
    return frozenset(filter(None, (*known, torch, *releases)))


@lru_cache(maxsize=1024)
def _mask_output(printed: str, logged: str, versions: frozenset[str], formats: bool) -> tuple[str, ...]:
    logged = mask_text(logged, versions, formats=formats)
    if formats:
        logged = _RAISED.sub(lambda found: found[1] + mask_message(found[2]), logged)
    return (*mask_text(printed, versions, formats=formats).splitlines(), *logged.splitlines())
