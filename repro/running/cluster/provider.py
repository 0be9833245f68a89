"""Selects torch builds on a Dask worker, whose platform, index and cache may differ from this machine's."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

from repro.builds.provider import Provider
from repro.model.point import Build
from repro.progress import Progress
from repro.running.cluster.executor import ClusterExecutor


class ClusterProvider(Provider):
    """Lists and selects torch builds by asking a Dask worker. `ClusterExecutor` installs and runs them."""

    def __init__(self, executor: ClusterExecutor, progress: Progress) -> None:
        super().__init__(executor.order.options, progress)
        self._ask_provider, self._stock = executor.ask_provider, executor.stock

    def select(self, spec: str | None) -> list[Build]:
        return self._builds_from(methodcaller("select", spec))

    def builds(self) -> list[Build]:
        return self._builds_from(methodcaller("builds"))

    def between(self, start: str | None, end: str | None) -> list[Build]:
        return self._builds_from(methodcaller("between", start, end))

    def find(self, text: str) -> Build:
        build: Build = self._ask_provider(methodcaller("find", text))
        return build

    def releases_of(self, package: str, build: Build) -> list[str]:
        self._stock.expect([build])
        versions: list[str] = self._ask_provider(methodcaller("releases_of", package, build))
        return versions

    def _builds_from(self, question: Callable[[Provider], Any]) -> list[Build]:
        builds: list[Build] = self._ask_provider(question)
        self._stock.expect(builds)
        return builds
