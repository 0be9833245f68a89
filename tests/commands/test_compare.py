"""Tolerances, and files as part of the output."""

import json
import pickle
import textwrap

import numpy as np
import pytest
from support.simulation import PRINTING, bisect, changes, history, prints

import repro
from repro.commands.files import compare_files
from repro.model.closeness import USUAL, Closeness, Gap

VALUES = np.array([1.5, -2.25, 0.0, np.nan, np.inf], np.float32)


@pytest.mark.parametrize(
    ("after", "options", "found"),
    [
        ("2.5000001", {}, ["rounding"]),
        ("2.5000001", {"rtol": 0}, ["real"]),
        ("2.52", {}, ["real"]),
        ("2.52", {"rtol": 0.01}, []),
        ("2.52", {"atol": 0.01}, ["real"]),
        ("2.52", {"atol": 0.01, "rtol": 0.005}, []),
        ("nan", {"atol": 100}, ["real"]),
    ],
)
def test_tolerances_say_which_numbers_are_equal(after, options, found):
    world = history(("1.0.0", prints("loss 2.5000000")), ("2.0.0", prints(f"loss {after}")))
    result = bisect(world, PRINTING, **options)
    assert ["rounding" if change.get("rounding") else "real" for change in result["changes"]] == found


def test_a_step_within_the_tolerance_does_not_hide_one_beyond_it():
    world = history(("1.0.0", prints("n 100")), ("1.6.0", prints("n 101")), ("2.4.0", prints("n 150")))
    assert changes(bisect(world, PRINTING, atol=2)) == [("changed", "2.3.1", "2.4.0")]


def safetensors(path, array):
    raw = (array.view("<u4") >> 16).astype("<u2").tobytes()
    header = json.dumps(
        {"w": {"dtype": "BF16", "shape": array.shape, "data_offsets": [0, len(raw)]}}
    ).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + raw)


WRITERS = {
    "npy": np.save,
    "npz": lambda path, array: np.savez(path, same=np.arange(3), w=array),
    "safetensors": safetensors,
    "json": lambda path, array: path.write_text(json.dumps({"w": array.tolist()})),
    "csv": lambda path, array: path.write_text(",".join(map(repr, array.tolist())), "utf-16"),
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("first", "closeness", "gap"),
    [
        (1.5, USUAL, Gap.NONE),
        (None, USUAL, Gap.ROUNDING),
        (1.75, USUAL, Gap.REAL),
        (1.75, Closeness(atol=0.3), Gap.NONE),
        (np.nan, Closeness(atol=9), Gap.REAL),
    ],
)
def test_files_are_compared_as_numbers(tmp_path, kind, first, closeness, gap):
    changed = VALUES.copy()
    changed[0] = first or 1.5 + (2**-7 if kind == "safetensors" else 2**-22)
    files = [tmp_path / f"{name}.{kind}" for name in "ab"]
    for file, array in zip(files, (VALUES, changed), strict=True):
        WRITERS[kind](file, array)
    assert compare_files(*files, closeness)[0] == gap


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("F8_E4M3", "float8_e4m3fn"),
        ("F8_E5M2", "float8_e5m2"),
        ("F8_E4M3FNUZ", "float8_e4m3fnuz"),
        ("F8_E5M2FNUZ", "float8_e5m2fnuz"),
        ("F8_E8M0", "float8_e8m0fnu"),
    ],
)
def test_every_float8_is_the_number_that_torch_takes_it_for(tmp_path, kind, dtype):
    import torch

    values = (torch.arange(256).byte().view(getattr(torch, dtype)).float() + 0).numpy()  # No zero has a sign.
    files = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]
    for file, stored_as, raw in zip(files, (kind, "F32"), (bytes(range(256)), values.tobytes()), strict=True):
        header = json.dumps({"w": {"dtype": stored_as, "shape": [256], "data_offsets": [0, len(raw)]}})
        file.write_bytes(len(header).to_bytes(8, "little") + header.encode() + raw)
    assert compare_files(*files, Closeness(rtol=0))[0] == Gap.NONE


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def test_pickles_are_only_bytes(tmp_path):
    for number in range(2):
        np.save(tmp_path / f"{number}.npy", np.array([Trap(), number]))
        (tmp_path / f"{number}.pt").write_bytes(pickle.dumps([Trap(), bytes([0, number] * 9)]))
    for kind in ("npy", "pt"):
        gap, how = compare_files(tmp_path / f"0.{kind}", tmp_path / f"1.{kind}", USUAL)
        assert gap == Gap.REAL and how.startswith("other bytes")


WRITES = """
import os, torch
os.makedirs("out", exist_ok=True)
log = open("out/scores.csv", "w")
log.write("score,%s" % (0.5 if torch.__version__ < "2.2" else 0.75))
"""


def test_a_search_follows_what_is_written(write):
    script, pair = write("bug.py", WRITES), {"from_": "2.1.0", "to": "2.2.0"}
    (change,) = repro.bisect(script, compare="out/*.csv", **pair).changes
    assert change.diff == ("! out/scores.csv: score,0.5 became score,0.75",)
    assert repro.bisect(script, compare="out", atol=0.3, **pair).status == "never"
    assert "no run wrote a file that matches" in repro.bisect(script, compare="*.py", **pair).summary


def test_a_run_compares_each_build_with_the_oldest(write):
    def rows(script=WRITES, **options):
        result = repro.run(write("bug.py", script), torch="2.0.0,2.1.0,2.2.0", **options)
        return [(row.verdict, row.detail) for row in result.results]

    assert rows(compare="out") == [
        ("good", "the oldest, with which any others are compared"),
        ("good", "the same as on 2.0.0"),
        ("different", "against 2.0.0, out/scores.csv: score,0.5 became score,0.75"),
    ]
    assert [verdict for verdict, _ in rows(compare="out", bad="2.2.0")] == ["good", "good", "bad"]
    assert set(rows(compare="*.npy")) == {("untestable", "wrote no file that matches *.npy")}


def test_a_run_does_not_take_chance_for_a_difference(write):
    script = write("bug.py", "import random, torch\nopen('out.txt', 'w').write(str(random.random()))")
    newer = repro.run(script, torch="2.0.0,2.1.0", compare="out.txt").results[1]
    assert (newer.verdict, newer.detail) == ("good", "the same as on 2.0.0, when seeded")


def test_what_a_measured_run_wrote_can_be_kept(write, tmp_path):
    script = write("bug.py", WRITES + "print('loss 1')")
    repro.run(script, torch="2.1.0,2.2.0", metric=r"loss (\d)", runs=1, keep=tmp_path / "kept")
    assert (tmp_path / "kept/2.2.0/out/scores.csv").read_text() == "score,0.75"


def test_each_check_of_a_reproducer_keeps_its_own_files(write, tmp_path):
    checks = """
        def saves(ops, size, device, seed):
            with open("size.txt", "w") as file:
                file.write(str(size))
            return 0, 1

        DEFAULT_SIZE = 3
        CHECKS = {"../saves": saves}
    """
    options = {"torch": "2.1.0", "device": "cpu", "sizes": [3, 4], "keep": tmp_path / "kept"}
    repro.run(write("checks.py", textwrap.dedent(checks)), **options)
    kept = {file.parent.name: file.read_text() for file in (tmp_path / "kept/2.1.0").glob("*stock*/size.txt")}
    assert kept == {"..%2Fsaves-stock-cpu-3-seed0": "3", "..%2Fsaves-stock-cpu-4-seed0": "4"}
