"""The real search, over builds that are only functions."""

import json
import random
from dataclasses import replace
from functools import cache
from pathlib import Path

from repro.axes.commits import commit_axis
from repro.axes.releases import release_axis
from repro.commands.bisect.command import search_for
from repro.commands.cases import choose_script
from repro.commands.options import BisectOptions
from repro.errors import InstallError, UsageError
from repro.model.observation import Observation
from repro.model.point import Build
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.running.runner import Runner, Settings
from repro.targets.model import Script

CASES = Path(__file__).parents[1] / "cases"
WHOLE_WHEELS = ("1.2.0", "1.3.0", "1.3.1", "1.4.0")
ASSERTING = "assert torch.answer() == 42"
PRINTING = "print(torch.answer())"


def error(name, message, line=3, **facts):
    return Observation("exception", name, message, line, line, **{"in_script": True, **facts})


PASS = Observation("passed")
BUG = error("AssertionError", "got 41", line=5, deliberate=True)
MISSING = error("AttributeError", "module 'torch' has no attribute 'answer'")
OTHER = error("RuntimeError", "shapes cannot be multiplied", line=7)
BROKEN = Observation("broken", message="torch does not import")


def prints(text):
    return Observation("passed", stdout=f"{text}\n")


@cache
def recording():
    header, *entries = map(json.loads, (CASES / "recorded.jsonl").read_text().splitlines())
    return header["releases"].split(), entries


RELEASES = recording()[0]


def between(version, first, last):
    return RELEASES.index(first) <= RELEASES.index(version) <= RELEASES.index(last)


def history(*periods):
    """A world from (first release, what happens from then on): an observation, or a function giving one."""

    def world(version, job, chance):
        what = [what for first, what in periods if RELEASES.index(first) <= RELEASES.index(version)][-1]
        return what(job, chance) if callable(what) else what

    return world


def sometimes(rate, failure=BUG):
    return lambda job, chance: failure if chance.random() < rate else PASS


class SimulatedSource:
    def __init__(self, builds, cached=(), offline=()):
        self.by_version = {build.version: build for build in builds}
        self.installed, self.offline, self.installs = set(cached), set(offline), []

    def builds(self):
        return list(self.by_version.values())

    def between(self, start, end):
        return self.builds()

    def find(self, version):
        found = [one for name, one in self.by_version.items() if f"{name}.".startswith(f"{version}.")]
        if not found:
            raise UsageError(f"There is no {version}.")
        return found[-1]

    def install(self, build):
        if build.version in self.offline:
            raise InstallError("the connection dropped")
        if build.version not in self.installed:
            self.installed.add(build.version)
            self.installs.append(build.version)

    def install_cost(self, build):
        return 0 if build.version in self.installed else 4 if build.version in WHOLE_WHEELS else 1

    def spent(self):
        return len(self.installs), 0

    def cancel(self):
        pass


class SimulatedSession:
    can_fork = True

    def __init__(self, simulator, build):
        self.simulator, self.build = simulator, build

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def environment(self, job):
        self.simulator.source.install(self.build)

    def run(self, job, *, fork=False):
        self.environment(job)
        version, simulator = self.build.version, self.simulator
        chance = simulator.chances.setdefault(version, random.Random(f"{simulator.seed} {version}"))
        chance.forked, chance.python = fork, self.build.python
        run, limit = simulator.world(version, job, chance), job.limits.timeout
        if run.seconds > limit:
            run = Observation("timeout", message=f"still running after {limit:g} s", seconds=limit)
        return replace(run, seed=job.seed, forked=fork)


class Simulator(LocalExecutor):
    def __init__(self, world, source, seed):
        super().__init__(source, Progress())
        self.world, self.source, self.seed, self.chances = world, source, seed, {}

    def session(self, build):
        return SimulatedSession(self, build)


def bisect(
    world,
    source=ASSERTING,
    *,
    versions=RELEASES,
    origin="pypi",
    cached=(),
    offline=(),
    seed=0,
    jobs=2,
    reported=None,
    suspects=(),
    exhaustive=False,
    **options,
):
    """`world(version, job, chance)` gives each observation. Builds are named by version."""
    builds = SimulatedSource(
        [Build(f"{origin}:{version}", version, origin, version) for version in versions], cached, offline
    )
    target = source if isinstance(source, Script) else Script("bug.py", source)
    named = {"reported": reported, "worked": target.claims and target.claims.worked_on}
    axis = commit_axis(builds, suspects) if origin == "commit" else release_axis(builds, **named)
    with Runner(Simulator(world, builds, seed), Settings(jobs=jobs)) as runner:
        target = choose_script(target, axis.points, runner)
        return search_for(target, axis, runner, BisectOptions(all=exhaustive, **options)).to_json()


def changes(result):
    return [(change["kind"], change["before"], change["after"]) for change in result["changes"]]


def verdicts(result):
    return {build["version"]: build["verdict"] for build in result["builds"]}
