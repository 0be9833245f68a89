"""One reproducer at one size on many releases, as a picture."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from repro.model.results import RunRow
from repro.render.curves import Sweep
from repro.render.pictures.strip import BAD, GOOD, UNKNOWN, UNTESTABLE, Look, draw_strips
from repro.render.release_history import find_check, state_of, state_with_fix

_LOOKS = {
    "good": GOOD,
    "bad": BAD,
    "crashed": Look("crashed", "#7A3500", "x"),
    "skipped": Look("skipped", UNKNOWN.colour),
    "untestable": UNTESTABLE,
}
_CHANGES = {("good", "bad"): "introduced", ("bad", "good"): "fixed"}


def draw_history(rows: Sequence[RunRow], sweep: Sweep, path: Path) -> None:
    size = sweep.sizes[0]
    one_device = len({panel.device for panel in sweep.panels}) == 1
    strips = {
        (panel.check if one_device else str(panel)): [
            _LOOKS[state_of(find_check(row, panel, "stock", size))] for row in rows
        ]
        for panel in sweep.panels
    }
    strips["with the fix"] = [_LOOKS[state_with_fix(row)] for row in rows]
    judged = [(column, row) for column, row in enumerate(rows) if row.verdict in ("good", "bad")]
    flags = [
        (
            before,
            after,
            f"{_CHANGES[old.verdict, new.verdict]} between {old.label} and {new.label}",
        )
        for (before, old), (after, new) in pairwise(judged)
        if old.verdict != new.verdict
    ]
    devices = " and ".join(dict.fromkeys(panel.device for panel in sweep.panels))
    draw_strips(
        path,
        title=f"{sweep.target}, release by release",
        subtitle=f"Each of these {len(rows)} was run, on {devices}, with {sweep.size_name} = {size:,}",
        labels=[row.label for row in rows],
        rows=strips,
        flags=flags,
    )
