"""A short diff of two outputs. difflib takes quadratic time, which a training log cannot afford."""

from collections.abc import Iterator
from itertools import groupby, takewhile

from repro.criteria.lines import Line, Lines, by_key, line_gap, output_gap
from repro.criteria.numbers import FILE, Gap, split_at_values
from repro.model.closeness import USUAL, Closeness

DIFF_LINES = 12
LINE_WIDTH = 200

Pair = tuple[str | None, str | None]


def short_diff(before: Lines, after: Lines, closeness: Closeness = USUAL) -> Lines:
    """Returns a short diff of two outputs. Rounding differences are shown only if there are no others."""
    least = max(output_gap(before, after, closeness), Gap.ROUNDING)
    if closeness.files is None:
        return _line_diff(before, after, least, closeness)
    was, now = (tuple(line for line in lines if not FILE.search(line)) for lines in (before, after))
    old, new = (
        {line[: found.start()]: found[1] for line in lines if (found := FILE.search(line))}
        for lines in (before, after)
    )
    files = []
    for name in {**old, **new}:
        if name not in old or name not in new:
            files.append(f"{'-' if name in old else '+'} {name}is written")
        elif (compared := closeness.files(old[name], new[name]))[0] >= least:
            files.append(f"! {name.rstrip()}: {compared[1]}")
    rest = [f"… and {len(files) - DIFF_LINES} more files"] if len(files) > DIFF_LINES else []
    return (*_line_diff(was, now, least, closeness), *files[:DIFF_LINES], *rest)


def _line_diff(before: Lines, after: Lines, least: Gap, closeness: Closeness) -> Lines:
    def differs(pair: Pair) -> bool:
        return pair[0] is None or pair[1] is None or line_gap(pair[0], pair[1], closeness) >= least

    blocks = [(changed, list(pairs)) for changed, pairs in groupby(_pairs(before, after), differs)]
    lines: list[str] = []
    for number, (changed, pairs) in enumerate(blocks):
        if changed:
            cut = [_around_change(pair, least, closeness) for pair in pairs]
            lines += [f"- {old}" for old, _ in cut if old is not None]
            lines += [f"+ {new}" for _, new in cut if new is not None]
            continue
        same = [f"  {_excerpt(new or '', 0)}" for _, new in pairs]
        follows, precedes = number > 0, number < len(blocks) - 1
        if follows and precedes:
            lines += same if len(same) <= 2 else [same[0], "…", same[-1]]
        else:
            lines += same[:1] * follows + same[-1:] * precedes
    if len(lines) <= DIFF_LINES:
        return tuple(lines)
    # Keep some removed lines and some added lines, however many were removed.
    kept = [[line for line in lines if line.startswith(sign)][: DIFF_LINES // 2] for sign in "-+"]
    return (*kept[0], *kept[1], f"… and {len(lines) - len(kept[0]) - len(kept[1])} more lines")


def _pairs(before: Lines, after: Lines) -> Iterator[Pair]:
    if len(before) == len(after):
        yield from zip(before, after, strict=True)
        return
    # Set the common end aside, or a line added to a log would shift all later lines with the same words.
    end = _alike_at_start(before[::-1], after[::-1])
    old, new = (list(by_key(lines[: len(lines) - end]).items()) for lines in (before, after))
    place_in_new, taken = {key: place for place, (key, _) in enumerate(new)}, 0
    for key, line in old:
        place = place_in_new.get(key, -1)
        if place < taken:
            yield line.text, None
            continue
        yield from ((None, added.text) for _, added in new[taken:place])
        yield line.text, new[place][1].text
        taken = place + 1
    yield from ((None, added.text) for _, added in new[taken:])
    yield from ((text, text) for text in after[len(after) - end :])


def _around_change(pair: Pair, least: Gap, closeness: Closeness) -> Pair:
    old, new = pair
    if old is None or new is None:
        return old and _excerpt(old, 0), new and _excerpt(new, 0)
    a, b = Line.of(old), Line.of(new)
    starts = [0, 0]
    if a.words == b.words:
        value = next(place for place, gap in enumerate(a.gaps(b, closeness)) if gap >= least)
        starts = [sum(map(len, split_at_values(text)[: 2 * value + 1])) for text in (old, new)]
    alike = _alike_at_start(old[starts[0] :], new[starts[1] :])
    return _excerpt(old, starts[0] + alike), _excerpt(new, starts[1] + alike)


def _alike_at_start(one: Lines | str, other: Lines | str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _excerpt(text: str, place: int) -> str:
    start = max(0, min(place - LINE_WIDTH // 4, len(text) - LINE_WIDTH))
    return (
        ("…" if start > 0 else "")
        + text[start : start + LINE_WIDTH]
        + ("…" if start + LINE_WIDTH < len(text) else "")
    )
