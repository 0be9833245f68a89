"""`--compare`: how far apart two written files are. Nothing is unpickled here."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from repro.criteria.diffs import short_diff
from repro.criteria.lines import Lines, output_gap
from repro.criteria.numbers import TOLERANCE
from repro.errors import UsageError
from repro.model.closeness import Closeness, Gap
from repro.text import MEGABYTE, read_text

Arrays = Mapping[str, Any]

TEXT_LIMIT = 20 * MEGABYTE
_BLOCK = 1 << 20
_SAFETENSORS_KINDS = {"F": "f", "I": "i", "U": "u", "C": "c"}


def compare_files(one: Path, other: Path, closeness: Closeness) -> tuple[Gap, str]:
    """What cannot be read as numbers is compared as bytes, which have been found to differ."""
    with suppress(ValueError, KeyError, TypeError, EOFError, RecursionError, zipfile.BadZipFile, UsageError):
        if one.suffix in (".npy", ".npz", ".safetensors"):
            return _compare_arrays(_arrays(one), _arrays(other), closeness)
        before, after = _lines(one), _lines(other)
        changed = [line for line in short_diff(before, after, closeness) if line[0] in "-+"]
        firsts = [next((line[2:].strip() for line in changed if line[0] == sign), "nothing") for sign in "-+"]
        return output_gap(before, after, closeness), " became ".join(firsts)
    return Gap.REAL, f"other bytes ({one.stat().st_size:,} of them, and then {other.stat().st_size:,})"


def _lines(file: Path) -> Lines:
    text = read_text(file, TEXT_LIMIT, exact=False)
    if file.suffix == ".json":
        with suppress(ValueError):
            text = json.dumps(json.loads(text), indent=0, sort_keys=True, ensure_ascii=False)
    return tuple(text.splitlines())


def _arrays(file: Path) -> Arrays:
    if file.suffix == ".safetensors":
        return dict(_safetensors(file))
    loaded = np.load(file, mmap_mode="r", allow_pickle=False)
    return {"": loaded} if isinstance(loaded, np.ndarray) else loaded


def _safetensors(file: Path) -> Iterator[tuple[str, Any]]:
    """Their own library cannot give NumPy a bfloat16."""
    data = np.memmap(file, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            raw, kind = data[start:][slice(*entry["data_offsets"])], entry["dtype"]
            if kind == "BF16":
                name, raw = f"{name} (bfloat16)", (raw.view("<u2").astype("<u4") << 16).view("<f4")
            elif kind[1:].isdigit():
                raw = raw.view(f"<{_SAFETENSORS_KINDS[kind[0]]}{int(kind[1:]) // 8}")
            yield name, raw.reshape(entry["shape"])


def _compare_arrays(before: Arrays, after: Arrays, closeness: Closeness) -> tuple[Gap, str]:
    """An entry that only one side has is told only if no values differ, since releases add settings."""
    found = [
        (_array_gap(name, before[name], after[name], closeness), name.strip())
        for name in before
        if name in after
    ]
    (gap, how), name = max(found, key=lambda one: one[0][0], default=((Gap.NONE, ""), ""))
    if gap < Gap.REAL and (lone := sorted(before.keys() ^ after.keys())):
        return Gap.REAL, f"{lone[0].strip()} is {'gone' if lone[0] in before else 'new'}"
    others = sum(one[0] == gap for one, _ in found) - 1
    return gap, f"in {name}, " * bool(name) + how + f"; {others} more arrays differ" * (others > 0)


def _array_gap(name: str, a: Any, b: Any, closeness: Closeness) -> tuple[Gap, str]:
    if (a.shape, a.dtype.kind) != (b.shape, b.dtype.kind):
        return Gap.REAL, f"{a.dtype}{list(a.shape)} became {b.dtype}{list(b.shape)}"
    if a.dtype.kind not in "iufc":
        return Gap.NONE if np.array_equal(a, b) else Gap.REAL, "the values differ"
    narrow = "bfloat16" if "(bfloat16)" in name else "float16" if a.dtype.itemsize == 2 else "float32"
    unequal = beyond = 0
    largest, a, b = 0.0, a.reshape(-1), b.reshape(-1)
    for start in range(0, a.size, _BLOCK):
        x, y = (side[start : start + _BLOCK] for side in (a, b))
        differs = (x != y) & ((x == x) | (y == y))
        wide = np.result_type(x, np.float64)
        x, y = x.astype(wide), y.astype(wide)
        with np.errstate(all="ignore"):
            error, size = np.abs(x - y)[differs], np.maximum(np.abs(x), np.abs(y))
            if closeness.is_given:
                allowed = (closeness.atol or 0) + (closeness.rtol or 0) * size[differs]
            else:
                # A value near zero carries the rounding of the larger ones that cancelled to make it.
                typical = np.median(size[np.isfinite(size)]) if np.isfinite(size).any() else 0
                allowed = getattr(TOLERANCE, narrow) * (size[differs] + typical) * (a.dtype.kind in "fc")
        unequal += error.size
        beyond += int((~(np.isfinite(error) & (error <= allowed) & (allowed > 0))).sum())
        largest = float(np.max(error, initial=largest))
    gap = Gap.REAL if beyond else Gap.ROUNDING if unequal and not closeness.is_given else Gap.NONE
    return gap, f"{beyond or unequal:,} of {a.size:,} values differ, by up to {largest:.3g}"
