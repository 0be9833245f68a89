"""`--compare`: measures how much two files that runs wrote differ. Nothing is unpickled here."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from repro.criteria.arrays import distance_between
from repro.criteria.diffs import short_diff
from repro.criteria.lines import Lines, output_gap
from repro.errors import UsageError
from repro.model.closeness import Closeness, Gap
from repro.text import MEGABYTE, read_text

Arrays = Mapping[str, Any]

TEXT_LIMIT = 20 * MEGABYTE
_BLOCK = 1 << 20
_SAFETENSORS_KINDS = {"F": "f", "I": "i", "U": "u", "C": "c"}
# For each float8 format: its mantissa bits, its exponent bias, and the bytes that mean NaN.
_FLOAT8 = {
    "F8_E4M3": (3, 7, [0x7F, 0xFF]),
    "F8_E5M2": (2, 15, [0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF]),
    "F8_E4M3FNUZ": (3, 8, [0x80]),
    "F8_E5M2FNUZ": (2, 16, [0x80]),
    "F8_E8M0": (0, 127, [0xFF]),
}


def compare_files(one: Path, other: Path, closeness: Closeness) -> tuple[Gap, str]:
    """Returns how far apart two files with different bytes are, and a description of the difference.

    Files that cannot be read as arrays or as text count as really different.
    """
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
    """Yields the name and array of each tensor in the file.

    The safetensors library is not used, since it cannot give NumPy a bfloat16.
    """
    data = np.memmap(file, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            raw, kind = data[start:][slice(*entry["data_offsets"])], entry["dtype"]
            if kind == "BF16":
                name, raw = f"{name} (bfloat16)", (raw.view("<u2").astype("<u4") << 16).view("<f4")
            elif kind in _FLOAT8:
                raw = _float8_values(kind)[raw]
            elif kind[1:].isdigit():
                raw = raw.view(f"<{_SAFETENSORS_KINDS[kind[0]]}{int(kind[1:]) // 8}")
            yield name, raw.reshape(entry["shape"])


def _float8_values(kind: str) -> Any:
    """Returns a table of the number that each of the 256 bytes stands for in a float8 format."""
    (bits, bias, nans), byte = _FLOAT8[kind], np.arange(256)
    exponent, mantissa = np.divmod(byte % 128, 2**bits)
    sizes = np.ldexp((exponent > 0) + mantissa / 2**bits, np.maximum(exponent, 1) - bias)
    values = np.where(byte < 128, sizes, -sizes) if bits else np.ldexp(1.0, byte - bias)
    values[nans] = np.nan
    if kind == "F8_E5M2":
        values[[0x7C, 0xFC]] = np.inf, -np.inf
    return values.astype(np.float32)


def _compare_arrays(before: Arrays, after: Arrays, closeness: Closeness) -> tuple[Gap, str]:
    """Returns the largest difference between two sets of named arrays, and a description of it.

    An array that only one set has is often just a setting that a release added. So it is reported only if no
    shared array differs by more than rounding.
    """
    found = [
        (_array_gap(name, before[name], after[name], closeness), name.strip())
        for name in before
        if name in after
    ]
    (gap, how), name = max(found, key=lambda one: one[0][0], default=((Gap.NONE, ""), ""))
    if gap < Gap.REAL and (lone := sorted(before.keys() ^ after.keys())):
        return Gap.REAL, f"{lone[0].strip()} is {'gone' if lone[0] in before else 'new'}"
    others = sum(one[0] == gap for one, _ in found) - 1
    return gap, (f"in {name}, " if name else "") + how + (
        f"; {others} more arrays differ" if others > 0 else ""
    )


def _array_gap(name: str, a: Any, b: Any, closeness: Closeness) -> tuple[Gap, str]:
    if (a.shape, a.dtype.kind) != (b.shape, b.dtype.kind):
        return Gap.REAL, f"{a.dtype}{list(a.shape)} became {b.dtype}{list(b.shape)}"
    if a.dtype.kind not in "iufc":
        return Gap.NONE if np.array_equal(a, b) else Gap.REAL, "the values differ"
    a, b, dtype = a.reshape(-1), b.reshape(-1), _precision(name, a, b)
    blocks = [
        distance_between(a[start : start + _BLOCK], b[start : start + _BLOCK], dtype, closeness)
        for start in range(0, a.size, _BLOCK)
    ]
    gap = max((block.gap for block in blocks), default=Gap.NONE)
    count = sum(block.count for block in blocks if block.gap == gap)
    largest = max((block.largest for block in blocks if block.gap == gap), default=0.0)
    return gap, f"{count:,} of {a.size:,} values differ, by up to {largest:.3g}"


def _precision(name: str, a: Any, b: Any) -> str:
    """Returns the dtype that sets the rounding tolerance for comparing two arrays.

    A float64 counts as float32, since a saved float64 often holds what was computed in float32.
    """
    if a.dtype.kind in "iu":
        return str(a.dtype)
    if "(bfloat16)" in name:
        return "bfloat16"
    return "float16" if 2 in (a.dtype.itemsize, b.dtype.itemsize) else "float32"
