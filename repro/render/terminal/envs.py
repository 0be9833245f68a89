"""The results of `repro envs`, for a terminal."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.console import Console

from repro.model.envs_results import CacheSummary, DoctorResult, InstallResult, ListResult, RemoveResult
from repro.render.terminal.console import make_table, plain, print_table
from repro.render.text import counted
from repro.sizes import format_size

_STATE_STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}


def show_list(console: Console, result: ListResult) -> None:
    cached = [
        (
            row.id,
            row.label if row.kind == "packages" else row.full_version,
            row.python,
            format_size(row.bytes),
            "in use" if row.in_use else f"{datetime.fromisoformat(row.last_used).astimezone():%Y-%m-%d}",
        )
        for row in result.environments
    ]
    _table(console, ("cached", "torch", "python", "size", "last used"), cached)
    own = [(row.label, row.python, row.path) for row in result.installed]
    _table(console, ("yours", "python", "path"), own)
    if result.available:
        console.print(plain(f"Not cached: {', '.join(row.label for row in result.available)}\n"))
    _line(console, _cache(result.cache))


def show_installed(console: Console, result: InstallResult) -> None:
    rows = [(row.label, row.kind, row.python, row.path) for row in result.environments]
    _table(console, ("torch", "kind", "python", "path"), rows)
    for problem in result.problems:
        _line(console, f"{problem.version}: {problem.message}")
    installs, downloaded = counted(result.installs, "build"), format_size(result.downloaded_bytes)
    _line(console, f"Installed {installs}; downloaded {downloaded}.")


def show_removed(console: Console, result: RemoveResult) -> None:
    for row in result.removed:
        _line(console, f"Removed {row.id}")
    for row in result.kept:
        _line(console, f"Kept {row.id}, which is in use")
    _line(console, f"Freed {format_size(result.freed_bytes)}. {_cache(result.cache)}")


def show_checks(console: Console, result: DoctorResult) -> None:
    """Prints the checks of `repro envs doctor` as plain lines, as a table would wrap URLs and commands."""
    width = max(len(check.topic) for check in result.checks)
    for check in result.checks:
        state = plain(f"{check.state:9}", _STATE_STYLES[check.state])
        console.print(state + plain(f"{check.topic:{width}}  {check.found}"), soft_wrap=True)
        if check.remedy:
            _line(console, f"{'':{9 + width}}  Remedy: {check.remedy}")


def _cache(cache: CacheSummary) -> str:
    size, limit = format_size(cache.bytes), format_size(cache.limit_bytes)
    return f"The cache holds {size} of at most {limit}: {cache.path}"


def _table(console: Console, headers: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    table = make_table(*headers, right=("size",))
    for row in rows:
        table.add_row(*(plain(cell or "") for cell in row))
    if table.row_count:
        print_table(console, table)
        console.print()


def _line(console: Console, text: str) -> None:
    console.print(plain(text), soft_wrap=True)
