"""Formats measurements, such as times and memory use, and the changes in them."""

from repro.model.results import Shift, Spread

_SMALLER_SECONDS = ((1e-6, 1e9, "ns"), (1e-3, 1e6, "µs"), (1.0, 1e3, "ms"))


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return "too much" if unit else "not finite"
    if not unit:
        return f"{value:.7g}"
    for below, factor, name in _SMALLER_SECONDS if unit == "s" and value else ():
        if value < below:
            return f"{figure(value * factor)} {name}"
    return f"{figure(value)} {unit}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def times(ratio: float) -> str:
    """Formats a ratio with a multiplication sign, and enough digits to distinguish it from 1."""
    return f"{figure(ratio) if abs(ratio - 1) > 0.05 else format(ratio, '.5g')}\u00d7"


def spread_in_words(spread: Spread) -> str:
    """Formats repeated measurements as their median and range, such as "12 ms (11 ms to 14 ms)"."""
    if spread.stopped:
        bound = f", at {quantity(spread.median, spread.unit)}" if spread.median else ""
        return f"stopped{bound}" if spread.unit else "not finite"
    low, high = (quantity(value, spread.unit) for value in (spread.low, spread.high))
    return quantity(spread.median, spread.unit) + (f" ({low} to {high})" if low != high else "")


def shift_in_words(shift: Shift, *, sides: bool = True) -> str:
    """Describes a metric's change, as in "240x slower: 10 ms to 2.4 s (95% interval 210x to 270x)"."""
    before, after = (
        ("over " if shift.stopped == side and value is not None else "") + quantity(value, shift.unit)
        for side, value in (("before", shift.before), ("after", shift.after))
    )
    rose = shift.stopped == "after" if shift.stopped else (shift.after or 0) > (shift.before or 0)
    words = {"s": ("faster", "slower"), "MB": ("less memory", "more memory")}.get(shift.unit)
    if shift.ratio is None or shift.interval is None:
        return f"{words[rose] if words else shift.name}: {before} to {after}"
    # Time and memory are reported as how many times better or worse, so a fall is inverted.
    ratio, *ends = (1 / one if words and not rose else one for one in (shift.ratio, *shift.interval))
    low, high = map(times, sorted(ends))
    what = f"{times(ratio)} {words[rose]}" if words else f"{shift.name} {times(ratio)}"
    return (
        what
        + (f": {before} to {after}" if sides else "")
        + (f" (95% interval {low} to {high})" if low != high else "")
    )
