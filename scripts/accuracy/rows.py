"""What the page and the picture both read from the saved results."""

from itertools import takewhile
from typing import Any

DTYPES = ("float32", "bfloat16", "float16")
TIMES_ALLOWED, LEAST_ERROR = 5, 1e-4

Finding = dict[str, Any]


def rows(findings: list[Finding]) -> dict[str, dict[str, Finding]]:
    """By operator and pass, and then by dtype. An operator's result comes before its gradient."""
    cases = list(dict.fromkeys(one["case"] for one in findings))
    found: dict[str, dict[str, Finding]] = {}
    for one in sorted(findings, key=lambda one: (cases.index(one["case"]), one["pass"] == "backward")):
        name = one["case"] + (": gradient" if one["pass"] == "backward" else "")
        found.setdefault(name, {})[one["dtype"]] = one
    return found


def is_wrong(point: dict[str, float]) -> bool:
    return point["error"] >= max(LEAST_ERROR, TIMES_ALLOWED * point["allowed"])


def first_wrong_size(finding: Finding) -> int | None:
    """It is wrong there, and at each larger size that was measured up to the case's own."""
    points = [one for one in finding["curve"] if one["size"] <= finding["size"]]
    return min((one["size"] for one in takewhile(is_wrong, reversed(points))), default=None)
