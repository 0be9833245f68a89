"""The terminal: results on stdout, progress on stderr."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich import filesize, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from repro.credentials import redact
from repro.model.record import Result
from repro.progress import Advance, Progress, Unit
from repro.render.text import inert

VERDICT_STYLES = {"good": "green", "bad": "bold red", "different": "yellow", "untestable": "dim"}


def make_console(*, stderr: bool = False) -> Console:
    """It reads no markup, so that text is only ever text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(inert(text), style)


def verdict_text(verdict: str) -> Text:
    return Text(verdict, VERDICT_STYLES.get(verdict, "dim"))


def make_table(*headers: str, right: tuple[str, ...] = ()) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        table.add_column(plain(header), justify="right" if header in right else "left", overflow="fold")
    return table


def print_table(console: Console, table: Table) -> None:
    """Without the padding at the end of each line, which gets pasted along with it."""
    for segments in console.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def print_json(result: Result) -> None:
    json.dump(result.to_json(), sys.stdout, indent=2)
    print()


class _Amount(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        if task.fields["unit"] == "bytes":
            of = f" of {filesize.decimal(int(task.total))}" if task.total else ""
            return Text(filesize.decimal(int(task.completed)) + of)
        return Text(f"{task.percentage:.0f}%" if task.total else "")


class ConsoleProgress(Progress):
    """Bars in a terminal. In a log, a line for each download."""

    def __init__(self) -> None:
        self._console = make_console(stderr=True)
        self._lock = threading.Lock()
        self._bars = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            _Amount(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )

    def notice(self, message: str) -> None:
        with self._lock:
            self._console.print(plain(redact(message)), soft_wrap=True)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the terminal to the caller. Other threads wait with what they have to say."""
        with self._lock:
            if self._bars.tasks:
                self._bars.stop()
            yield
            if self._bars.tasks:
                self._bars.start()

    @contextmanager
    def task(self, description: str, total: int | None = None, unit: Unit = "steps") -> Iterator[Advance]:
        if not self._console.is_interactive:
            if unit == "bytes":
                self.notice(description + (f" ({filesize.decimal(total)})" if total else ""))
            yield lambda amount: None
            return
        with self._lock:
            task = self._bars.add_task(inert(description), total=total, unit=unit)
            self._bars.start()
        try:
            yield lambda amount: self._bars.advance(task, amount)
        finally:
            with self._lock:
                self._bars.remove_task(task)
                if not self._bars.tasks:
                    self._bars.stop()
