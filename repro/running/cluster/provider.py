"""Selecting builds as the workers see them: their platform, their index, their cache, their environments."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

from repro.builds.provider import Provider
from repro.errors import UsageError
from repro.model.point import Build
from repro.progress import Progress
from repro.running.cluster.agent import Agent
from repro.running.cluster.bench import ATTEMPTS
from repro.running.cluster.executor import ClusterExecutor
from repro.running.cluster.scheduler import ClusterError, LostError


class ClusterProvider(Provider):
    """Only for selecting. The executor does the rest."""

    def __init__(self, executor: ClusterExecutor, progress: Progress) -> None:
        super().__init__(executor.order.options, progress)
        self._pool, self._names_environments = executor.pool, bool(executor.order.envs)

    def select(self, spec: str | None) -> list[Build]:
        return self._builds_from(methodcaller("select", spec))

    def builds(self) -> list[Build]:
        return self._builds_from(methodcaller("builds"))

    def between(self, start: str | None, end: str | None) -> list[Build]:
        return self._builds_from(methodcaller("between", start, end))

    def find(self, text: str) -> Build:
        build: Build = self._consult(methodcaller("find", text))
        return build

    def _builds_from(self, question: Callable[[Provider], Any]) -> list[Build]:
        builds: list[Build] = self._consult(question)
        self._pool.expect(builds)
        return builds

    def _consult(self, question: Callable[[Provider], Any]) -> Any:
        """The first worker's answer. For environments of the user's, that of the first that has them."""
        for _ in range(ATTEMPTS):
            refusals, links = [], self._pool.links()
            for link in links:
                try:
                    return link.call(0, Agent.consult, question)
                except LostError:
                    continue
                except UsageError as error:
                    if not self._names_environments:
                        raise
                    refusals.append(error)
            if len(refusals) == len(links):
                raise refusals[0]
        raise ClusterError("repro ends as soon as it starts on the workers. Their logs say why.")
