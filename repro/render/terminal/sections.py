"""Prints the sections that `repro diff`, `vary` and `audit` share, such as notes and unchecked operators."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from repro.model.explanations import Unchecked
from repro.render.terminal.console import plain
from repro.render.text import excerpt

LISTED = 8


def show_section(console: Console, heading: str, lines: Iterable[Text]) -> None:
    console.print()
    console.print(plain(heading, "bold"), soft_wrap=True)
    for line in lines:
        console.print(Text("   " if line else "") + line, soft_wrap=True)


def show_notes(console: Console, notes: Iterable[str]) -> None:
    for note in notes:
        console.print(Text("Note: ", "yellow") + plain(note), soft_wrap=True)


def diff_lines(lines: Iterable[str]) -> Iterator[Text]:
    return (plain(line, {"-": "red", "+": "green"}.get(line[:1], "")) for line in lines)


def show_unchecked(console: Console, unchecked: Sequence[Unchecked]) -> None:
    if unchecked:
        show_section(console, "Not checked:", _unchecked_lines(unchecked))


def _unchecked_lines(unchecked: Sequence[Unchecked]) -> Iterator[Text]:
    by_reason = defaultdict(list)
    for one in unchecked:
        by_reason[one.why].append(one.operator)
    for why, operators in list(by_reason.items())[:LISTED]:
        more = f" and {len(operators) - 4} more" if len(operators) > 4 else ""
        yield plain(f"{', '.join(operators[:4])}{more}: ") + plain(excerpt(why, 1), "dim")
    if len(by_reason) > LISTED:
        yield plain("and more, which --json lists", "dim")
