"""Parses printed lines into labels and values, ignoring how a release or an author formatted them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from repro.criteria.masking import OUTPUT_MASKS, apply_masks
from repro.model.closeness import SHARES, is_rounding, last_digit, relative_errors

MOST_ITEMS = 200
ROUNDING = SHARES["float32"]

_DECORATION = re.compile(
    r",?\s*(?:device=\S+?(?=[,)\s]|$)|grad_fn=<[^>]*>|requires_grad=True|dtype=(?P<dtype>[\w.]+)|layout=[\w.]+)"
)
_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?=j?(?![\w]))|(?<=[\d.])[-+]\d+\.?\d*(?:e[-+]?\d+)?(?=j)"
    r"|-?\b(?i:nan|inf)(?=j?\b))|(?P<atom>\b(?:True|False|None|torch\.(?:b?float|u?int|complex|bool)\d*)\b|\.\.\.)"
    r"|(?P<string>(?<!\w)b?'[^'\s]*'(?=[,\])]))|(?P<word>(?:np\.\w+(?=\())|[^\W\d][\w.]*)"
)
_CONTAINERS = re.compile(r"(?i)tensor|array|j|np\.\w+|torch\.size|size|parameter|containing")
_TRUTH = {"True": 1.0, "False": 0.0}


class Likeness(IntEnum):
    """How closely two printed lines or tensors match. A higher level is a closer match."""

    NONE = 0
    NON_FINITE = 1
    """Both hold NaN, or both hold an infinity. With random inputs, nothing more can be compared."""
    VALUES = 2
    TYPES = 3
    """Their dtypes, nesting and gradients agree as well."""


@dataclass(frozen=True)
class Value:
    meaning: float | str
    slack: float = 0.0
    """How far the true number may lie from the digits that were printed."""

    def is_close(self, other: "Value", tolerance: float) -> bool:
        one, two = self.meaning, other.meaning
        if isinstance(one, str) or isinstance(two, str):
            # Comparisons gave 0 and 1 before there was a bool dtype.
            return _TRUTH.get(str(one), one) == _TRUTH.get(str(two), two)
        return bool(is_rounding(abs(one - two), max(abs(one), abs(two)), tolerance, self.slack + other.slack))


@dataclass(frozen=True)
class Item:
    """One printed line, or the several lines of one tensor."""

    text: str
    label: tuple[str, ...]
    values: tuple[Value, ...]
    types: tuple[object, ...] | None
    """The dtypes, nesting and gradient of a tensor. None for anything else."""

    @property
    def non_finite(self) -> frozenset[str]:
        return frozenset(
            str(one.meaning).lstrip("-") for one in self.values if one.meaning in ("nan", "inf", "-inf")
        )

    @property
    def numbers(self) -> list[float]:
        return [one.meaning for one in self.values if isinstance(one.meaning, float)]

    @property
    def is_truth(self) -> bool:
        return bool(self.values) and all(one.meaning in _TRUTH for one in self.values)

    def likeness(self, printed: "Item", tolerance: float = ROUNDING) -> Likeness:
        if not self.values:
            shared = len(set(self.label) & set(printed.label))
            return (
                Likeness.TYPES
                if shared >= 0.8 * max(len(set(self.label)), len(set(printed.label)))
                else Likeness.NONE
            )
        if self.has_values_of(printed, tolerance):
            types_agree = self.types is None or printed.types is None or self.types == printed.types
            return Likeness.TYPES if types_agree else Likeness.VALUES
        return (
            Likeness.NON_FINITE
            if self.non_finite and self.non_finite <= printed.non_finite
            else Likeness.NONE
        )

    def has_values_of(self, printed: "Item", tolerance: float = ROUNDING) -> bool:
        """Whether `printed` has the same values as this line or tensor, allowing for values elided by `...`.

        A report's comment may give only the value, so extra numbers in front, as in "step 3: 0.5", are
        skipped.
        """
        mine, theirs = self.values, printed.values
        if printed.label and not self.label:
            theirs = theirs[-len(mine) :] if Value("...") not in mine else theirs
        if Value("...") in mine and (len(mine) != len(theirs) or Value("...") not in theirs):
            head, tail = mine[: mine.index(Value("..."))], mine[::-1][: mine[::-1].index(Value("..."))]
            pairs = [*zip(head, theirs, strict=False), *zip(tail, theirs[::-1], strict=False)]
            return bool(pairs) and all(one.is_close(other, tolerance) for one, other in pairs)
        return len(mine) == len(theirs) and all(
            one.is_close(other, tolerance) for one, other in zip(mine, theirs, strict=True)
        )

    def distance(self, other: "Item") -> float:
        """Returns the largest relative difference between the numbers of two printed lines or tensors.

        It is inf if they differ in length or in a value such as True or NaN. `model/closeness.py` defines the
        size that each difference is relative to.
        """
        if len(self.values) != len(other.values):
            return math.inf
        pairs = []
        for a, b in zip(self.values, other.values, strict=True):
            if isinstance(a.meaning, float) and isinstance(b.meaning, float):
                pairs.append((a.meaning, a.meaning if a.is_close(b, 0) else b.meaning))
            elif not a.is_close(b, 0):
                return math.inf
        return max(relative_errors(pairs, ROUNDING), default=0.0)


@lru_cache(maxsize=512)
def items_in(text: str) -> tuple[Item, ...]:
    """Splits an output into parsed lines and tensors. Of a long output, only the start and end are kept."""
    pieces = list(_pieces(apply_masks(OUTPUT_MASKS, text)))
    pieces[MOST_ITEMS // 2 : -MOST_ITEMS // 2] = []
    return tuple(item for item in map(_item, pieces) if item.label or item.values)


def _pieces(text: str) -> Iterator[str]:
    piece, depth = [], 0
    for line in text.split("\n"):
        piece.append(line.strip())
        depth += sum(map(line.count, "([")) - sum(map(line.count, ")]"))
        if depth <= 0:
            yield " ".join(filter(None, piece))
            piece, depth = [], 0
    yield " ".join(piece)


def _item(text: str) -> Item:
    bare = _DECORATION.sub("", text)
    label, values = [], []
    for token in _TOKEN.finditer(bare):
        if token["word"] is None:
            values.append(_value(token["number"]) if token["number"] else Value(token[0]))
        elif not _CONTAINERS.fullmatch(token["word"]):
            label.append(re.sub("cuda|gpu", "cpu", token["word"].lower().rstrip(".")))
    return Item(text, tuple(label), tuple(values), _types(text, bare) if "tensor(" in text else None)


def _value(token: str) -> Value:
    number = float(token)
    if not math.isfinite(number):
        return Value(str(number))
    decimals = len(token.partition("e")[0].partition(".")[2])
    # "0.5" is exact, but "0.5000" and "0.693" have been rounded.
    return Value(number, 0.51 * last_digit(token) if decimals >= 3 else 0.0)


def _types(text: str, bare: str) -> tuple[object, ...]:
    dtypes = [
        found["dtype"] for found in _DECORATION.finditer(text) if found["dtype"] not in (None, "torch.uint8")
    ]
    is_float = bool(re.search(r"\d\.|nan|inf", bare.partition("tensor(")[2]))
    return (*dtypes, is_float, "grad_fn=" in text or "requires_grad=True" in text, re.sub(r"[^][]", "", bare))
