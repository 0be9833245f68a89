"""Times warm searches against an older checkout of the tool, and checks their answers.

    .venv/bin/python scripts/bench_speed.py OLD_CHECKOUT plain | compiled | flaky | measured [--every N]
    .venv/bin/python scripts/bench_speed.py - vary | list

Set the old checkout up, install every release, and keep the machine idle. The two share the cache.
`vary` is held against the bare script, and `envs list` against `repro list`.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench_install import REPRO, fastest, run

CASES = Path(__file__).resolve().parents[1] / "tests/cases"
NEWEST = "2.16.0"


def targets(group: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    folder = {"flaky": CASES, "measured": CASES / "measured"}.get(group, CASES / "reports")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if group == "flaky":
            if "flaky" in name:
                yield folder / f"{name}.py", expected
        elif group == "measured" or name.startswith("compile") == (group == "compiled"):
            yield folder / name, expected


def search(program: Path, target: Path, expected: dict[str, Any]) -> tuple[float, bool]:
    """Its seconds, and whether it found each expected change."""
    started = time.perf_counter()
    done = run(program, "bisect", target, *expected.get("options", []), "--yes", "--json")
    seconds, answer = time.perf_counter() - started, json.loads(done.stdout or "{}")
    found = [{key: one[key] for key in ("kind", "before", "after")} for one in answer.get("changes", [])]
    is_right = answer.get("status") == expected.get("status", "changed")
    return seconds, is_right and all(change in found for change in expected["changes"])


def compare(old: Path, group: str, every: int) -> None:
    times = []
    for target, expected in list(targets(group))[::every]:
        sides = [search(program, target, expected) for program in (old / ".venv/bin/repro", REPRO)]
        if all(is_right for _, is_right in sides):  # A wrong answer can be quick.
            times.append([seconds for seconds, _ in sides])
        parts = (f"{seconds:.1f} s{'' if is_right else ', WRONG'}" for seconds, is_right in sides)
        print(f"{target.name}: {' before, '.join(parts)} now", flush=True)
    before, now = map(sum, zip(*times, strict=True))
    middle = median(one / other for one, other in times)
    print(f"In total {before:.0f} s and {now:.0f} s: {before / now:.2f}x. The median is {middle:.2f}x.")


def vary() -> None:
    script = CASES / "measured/compiled_rounding.py"
    with tempfile.TemporaryDirectory() as empty:
        bare = partial(run, "env", f"TMPDIR={empty}", REPRO, "exec", NEWEST, "--", "python", script)
        cold, varied = fastest(1, bare, partial(run, REPRO, "vary", script, "--torch", NEWEST))
    print(f"vary {varied:.0f} s, a cold run {cold:.0f} s: {varied / cold:.1f}x")


def listing() -> None:
    ours, usual = fastest(10, partial(run, REPRO, "envs", "list"), partial(run, REPRO, "list"))
    print(f"envs list {ours:.2f} s, list {usual:.2f} s: {ours / usual:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("old", type=Path)
    parser.add_argument("group", choices=["plain", "compiled", "flaky", "measured", "vary", "list"])
    parser.add_argument("--every", type=int, default=1, help="only every Nth target")
    options = parser.parse_args()
    searches = partial(compare, options.old.resolve(), options.group, options.every)
    {"vary": vary, "list": listing}.get(options.group, searches)()


if __name__ == "__main__":
    main()
