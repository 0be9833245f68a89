"""Helpers for printing with Rich. Results go to stdout, and progress to stderr."""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import filesize, progress
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from repro.credentials import safe_to_print
from repro.model.record import Result
from repro.progress import Advance, Progress, Unit
from repro.render.text import duration, inert

HEARTBEAT_SECONDS = 60
VERDICT_STYLES = {"good": "green", "bad": "bold red", "different": "yellow", "untestable": "dim"}


def make_console(*, stderr: bool = False) -> Console:
    """Returns a console that interprets no markup or emoji codes, so text is printed literally."""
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
    """Prints a table without trailing spaces, which would be pasted along with it."""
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


class _Bars(progress.Progress):
    status = ""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        if self.status:
            yield plain(self.status, "dim")


class ConsoleProgress(Progress):
    """Shows progress as bars and a status line in a terminal.

    When stderr is not a terminal, it prints a line for each download and major step, and one a minute during
    long tasks.
    """

    answers_ctrl_c = True

    def __init__(self) -> None:
        self._console = make_console(stderr=True)
        self._lock = threading.Lock()
        self._under_way: list[threading.Event] = []
        self._spoke_at = 0.0
        self._bars = _Bars(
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
            self._spoke_at = time.monotonic()
            self._console.print(plain(safe_to_print(message)), soft_wrap=True)

    def status(self, message: str) -> None:
        self._bars.status = safe_to_print(message)

    def milestone(self, message: str) -> None:
        if not self._console.is_interactive:
            self.notice(message)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hides the bars so that the caller can use the terminal. Other threads' messages wait meanwhile."""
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
            with self._heartbeat(description):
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

    @contextmanager
    def _heartbeat(self, description: str) -> Iterator[None]:
        """Prints a line each minute if nothing else is printed, because CI services kill silent jobs.

        When several tasks are under way, only the newest one prints.
        """
        done, started = threading.Event(), time.monotonic()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                if (
                    self._under_way[-1:] == [done]
                    and time.monotonic() - self._spoke_at > HEARTBEAT_SECONDS / 2
                ):
                    self.notice(f"{description}, for {duration(time.monotonic() - started)} now")

        self._under_way.append(done)
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            self._under_way.remove(done)
