"""Turns options such as `--torch` into builds, and installs them from whichever source has them."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from repro.builds import selection
from repro.builds.cache.entries import Cache
from repro.builds.cache.listings import THIS_PLATFORM
from repro.builds.cache.location import cache_root
from repro.builds.gpu import has_gpu
from repro.builds.gpu_wheels import remedy, why_unfit
from repro.builds.model import BuildOptions, Environment
from repro.builds.net.session import InstallSession
from repro.builds.net.settings import expand_index, has_candidates
from repro.builds.slim.members import keeps_package
from repro.builds.sources import installed
from repro.builds.sources.contents import packages_of
from repro.builds.sources.wheels import WheelSource
from repro.errors import InstallError, UnusableBuildError, UsageError
from repro.model.point import Build
from repro.progress import Progress

if TYPE_CHECKING:
    from repro.builds.sources.conda_forge import CondaSource

SOURCES = ("pypi", "conda-forge", "installed")


class Provider:
    """Lists and installs builds from PyPI, conda-forge or the user's own environments, as one `Source`."""

    def __init__(self, options: BuildOptions, progress: Progress, envs: Sequence[str] = ()) -> None:
        if options.source not in SOURCES:
            raise UsageError(f"there is no source called '{options.source}'; choose {', '.join(SOURCES)}")
        if options.index_url and options.source != "pypi":
            raise UsageError(f"--index-url cannot go with --source {options.source}; leave one out")
        self._options = options
        self._index = expand_index(options.index_url, cuda=self._on_gpu) if options.index_url else None
        self._envs = tuple(envs)
        self._session = InstallSession(progress)
        self._cache = Cache(self._session, cache_root())
        self._unusable: dict[tuple[str, bool, bool, tuple[str, ...]], str] = {}
        self._suits_gpu: set[Path] = set()

    def select(self, spec: str | None) -> list[Build]:
        """Returns the builds that `--torch` and `--env` name, oldest first."""
        if spec is None:
            return self._named or self._default()
        names, bounds = selection.split_spec(spec)
        chosen = [build for name in names for build in self._select_one(name)]
        if bounds:
            within = selection.in_range(offered := self._searched(), bounds)
            if not within:
                raise UsageError(f"no torch is {bounds}; there are {offered[0].label} to {offered[-1].label}")
            chosen += within
        return _with_unique_labels(selection.by_version([*chosen, *self._named]))

    def builds(self) -> list[Build]:
        """Returns the builds to search: the `--env` environments, or else all that the source offers."""
        return self._named or self._searched()

    def find(self, text: str) -> Build:
        """Returns the build that `text` names: `2.5.1`, `2.5` (its newest), `latest`, or an environment."""
        if text == "latest":
            return selection.latest(self.builds())
        found = self._matching(text.strip())
        found = [build for build in found if build.version == selection.latest(found).version]
        if len(found) > 1:
            raise UsageError(
                f"'{text}' could be {' or '.join(b.label for b in found)}; give the environment's path"
            )
        return found[0]

    def between(self, start: str | None, end: str | None) -> list[Build]:
        """Returns the builds from `start` to `end`, inclusive. A bound such as `2.5` includes every 2.5.x."""
        ends = [
            [self.find(text)] if text == "latest" else text and self._matching(text) for text in (start, end)
        ]
        builds = self.builds()
        first = builds.index(ends[0][0]) if isinstance(ends[0], list) else 0
        last = builds.index(ends[1][-1]) if isinstance(ends[1], list) else len(builds) - 1
        if first > last:
            raise UsageError(f"--from {start} is later than --to {end}; swap them")
        return builds[first : last + 1]

    def install_cost(self, build: Build) -> float:
        if build.source == "installed" or (self._on_gpu and self._known_unfit(build)):
            return 0
        return self._source(build.source).install_cost(build, full=self._full)

    @contextlib.contextmanager
    def environment(
        self, build: Build, *, full: bool = False, requirements: Sequence[str] = (), gpu: bool = False
    ) -> Iterator[Environment]:
        wanted = tuple(dict.fromkeys([*self._options.requirements, *requirements]))
        gpu = gpu or self._on_gpu
        full = full or gpu or self._full
        if reason := self._unusable.get((build.id, full, gpu, wanted)):
            raise UnusableBuildError(reason)
        with contextlib.ExitStack() as stack:
            try:
                if gpu and (unfit := self._known_unfit(build)):
                    raise _not_for_this_gpu(build, unfit)
                environment = stack.enter_context(self._open(build, full, wanted))
                if gpu:
                    self.check_gpu(replace(environment, build=build))
            except UnusableBuildError as error:
                self._unusable[build.id, full, gpu, wanted] = str(error)
                raise
            packages = sorted(packages_of(environment).items())
            beside = tuple(one for one in packages if one[0] != "torch" and keeps_package(one[0]))
            yield replace(environment, build=build, packages=beside)

    def check_gpu(self, environment: Environment) -> None:
        """Raises UnusableBuildError unless this machine's GPU can run the environment's kernels."""
        if environment.interpreter not in self._suits_gpu:
            from repro.builds.pythons.smoke import gpu_failure

            if reason := gpu_failure(self._session, environment):
                raise _not_for_this_gpu(environment.build, reason)
            self._suits_gpu.add(environment.interpreter)

    def releases_of(self, package: str, build: Build) -> list[str]:
        """Returns the versions of `package` that have a wheel for the build's Python, oldest first."""
        from repro.builds.sources.others import releases_of

        with self._open(build, self._full, ()) as environment:
            minor = int(environment.facts.python.split(".")[1])
        return releases_of(self._session, self._index, package, minor)

    def spent(self) -> tuple[int, int]:
        return self._session.installs, self._session.downloaded

    def cancel(self) -> None:
        self._session.cancel()

    @property
    def _on_gpu(self) -> bool:
        """Whether the user asked for CUDA and the machine has a GPU, so CUDA builds are worth fetching."""
        return (self._options.device or "").startswith("cuda") and has_gpu()

    @property
    def _full(self) -> bool:
        return self._options.full or self._on_gpu

    @functools.cached_property
    def _wheels(self) -> WheelSource:
        return WheelSource(self._cache, self._index)

    @functools.cached_property
    def _conda(self) -> "CondaSource":
        from repro.builds.sources.conda_forge import CondaSource

        return CondaSource(self._cache, cuda=self._on_gpu)

    def _source(self, name: str) -> "WheelSource | CondaSource":
        return self._conda if name == "conda-forge" else self._wheels

    @functools.cached_property
    def _named(self) -> list[Build]:
        """The builds in the environments that the user named with `--env`."""
        return _with_unique_labels(selection.by_version(map(installed.named, self._envs)))

    @functools.cached_property
    def installed(self) -> list[Build]:
        """The builds of torch found in the user's own environments."""
        return _with_unique_labels(selection.by_version(installed.discover(self._cache.store.root)))

    def cached(self) -> list[Build]:
        """Returns the builds from the chosen source that are in the cache."""
        source = self._source(self._options.source)
        builds = filter(
            None, (entry.record.build for entry in self._cache.store.entries() if entry.record.facts)
        )
        return selection.by_version(build for build in builds if source.build(build.label) == build)

    def _offered(self, *, refresh: bool = False) -> list[Build]:
        """Returns the builds that the source lists, plus the cached ones, as indexes drop old nightlies."""
        if self._options.source == "installed":
            return self._select_one("installed")
        source, cached = self._source(self._options.source), self.cached()
        try:
            refresh = refresh or has_candidates(getattr(source, "chosen_index", None))
            listed = list(map(source.build, source.listing.get(refresh=refresh).sizes))
        except InstallError as error:
            if not cached:
                raise
            self._session.notice(f"Using only the cached releases: {error}")
            return cached
        if not listed and not cached:
            raise UsageError(f"{source.name} has no torch that runs on {THIS_PLATFORM}; try another source")
        return selection.by_version([*listed, *cached])

    def _searched(self, *, refresh: bool = False) -> list[Build]:
        """Returns the builds that a search may run. Of variants such as `+cpu` and `+cu126`, it keeps one."""
        offered = self._offered(refresh=refresh)
        if self._options.source == "installed":
            return offered
        source = self._source(self._options.source)
        if (listing := source.listing.remembered()) and (missing := listing.elsewhere):
            shown = (
                ", ".join(missing)
                if len(missing) < 6
                else f"{len(missing)} releases, {missing[0]} to {missing[-1]}"
            )
            self._session.notice(f"{source.name} has no build for {THIS_PLATFORM} of {shown}")
        return selection.one_variant(offered, cuda=self._on_gpu)

    def _default(self) -> list[Build]:
        if self._options.source == "installed":
            return self._select_one("installed")
        source_was_chosen = self._options.source != "pypi" or self._index
        if not source_was_chosen and self.installed:
            return self.installed
        newest = self._select_one("latest")
        reason = "No --torch was given" if source_was_chosen else "No installed torch was found"
        self._session.notice(f"{reason}, so using the newest release, {newest[0].label}")
        return newest

    def _select_one(self, text: str) -> list[Build]:
        if text == "installed":
            if not self.installed:
                raise UsageError(
                    "no installed torch was found; name an environment with --env, or use --torch latest"
                )
            return self.installed
        if text == "cached":
            if not (cached := self.cached()):
                raise UsageError("no release from this source is cached; fetch one with `repro envs install`")
            return cached
        if text == "all":
            return self._searched()
        for refresh in (False, True):
            offered = self._offered(refresh=refresh)
            if text == "latest":
                found = selection.matching(offered, selection.latest(offered).version)
            else:
                found = [build for build in offered if build.id == text] or selection.newest_matching(
                    offered, text
                )
            if found:
                return found if found[0].location else selection.one_variant(found, cuda=self._on_gpu)
        raise self._unknown(text, offered)

    def _matching(self, text: str) -> list[Build]:
        for refresh in (False, True):
            builds = self._named or self._searched(refresh=refresh)
            by_name = [b for b in builds if text in (b.id, b.label) or installed.is_called(b, text)]
            if found := by_name or selection.matching(builds, text):
                return found
        raise self._unknown(text, builds)

    def _unknown(self, text: str, builds: list[Build]) -> UsageError:
        if builds[0].location:
            return UsageError(
                f"'{text}' is none of your environments: {', '.join(build.label for build in builds)}"
            )
        source, advice = self._source(self._options.source), selection.nearest(builds, text)
        listing = source.listing.remembered()
        if listing and selection.matching(list(map(source.build, listing.elsewhere)), text):
            return UsageError(f"torch {text} has no build for {THIS_PLATFORM} on {source.name}; {advice}")
        if listing and selection.matching(list(map(source.build, listing.sizes)), text):
            return UsageError(
                f"a search keeps to one variant of each release, and {text} is not it; {advice}"
            )
        return UsageError(f"there is no torch '{text}' on {source.name}; {advice}")

    @contextlib.contextmanager
    def _open(self, build: Build, full: bool, requirements: tuple[str, ...]) -> Iterator[Environment]:
        def base(whole: bool) -> contextlib.AbstractContextManager[Environment]:
            if build.source == "installed":
                return contextlib.nullcontext(installed.environment(build))
            return self._source(build.source).environment(build, full=whole)

        if not requirements:
            with base(full) as environment:
                yield environment
            return
        from repro.builds.sources.overlays import with_packages

        with with_packages(self._cache, self._wheels, base, full, requirements) as environment:
            yield environment

    def _known_unfit(self, build: Build) -> str | None:
        """Returns why this machine's GPU is predicted not to run the build's wheel, or None.

        The prediction only serves to avoid a download. A cached wheel gives None, and `check_gpu` tests it.
        """
        if build.source != "pypi" or self._wheels.is_ready(build, full=True):
            return None
        return why_unfit(build, from_pypi=not self._index)


def _not_for_this_gpu(build: Build, reason: str) -> UnusableBuildError:
    return UnusableBuildError(f"torch {build.label} cannot run on this GPU: {reason}; {remedy(build)}")


def _with_unique_labels(builds: list[Build]) -> list[Build]:
    """Returns the builds, relabelling by path any environments that share a name and a version."""
    uses = Counter(build.label for build in builds)
    return [
        replace(build, label=f"{build.version} ({Path(build.location).parent.parent})")
        if build.location and uses[build.label] > 1
        else build
        for build in builds
    ]
