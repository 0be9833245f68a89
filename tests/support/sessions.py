"""Real worker processes beside a made-up torch, which imports in no time."""

import sys
import threading
from contextlib import nullcontext
from pathlib import Path
from textwrap import dedent

from repro.builds.model import BuildFacts, Environment
from repro.model.point import Build
from repro.progress import Progress
from repro.running.build_session import LocalSession
from repro.running.job import Job, Limits
from repro.targets.model import Script
from repro.targets.traits import traits_of

from .index import torch_files

BUILD = Build("pypi:2.0.0", "2.0.0", "pypi", "2.0.0")


class Notices(Progress):
    def __init__(self):
        self.lines = []

    def notice(self, message):
        self.lines.append(message)


def environment_with(folder, code="", *, slim=False, managed=True):
    for name, text in torch_files(BUILD.version, code).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    facts = BuildFacts(BUILD.version, "3", None, slim)
    roots = (folder, Path(sys.prefix), Path(sys.base_prefix))
    return Environment(BUILD, facts, Path(sys.executable), managed, roots, {"PYTHONPATH": str(folder)})


class OneBuild:
    def __init__(self, usual, whole=None):
        self.usual, self.whole = usual, whole or usual

    def environment(self, build, *, full=False, requirements=(), gpu=False):
        return nullcontext(self.whole if full or gpu else self.usual)

    def install_cost(self, build):
        return 0

    def spent(self):
        return 0, 0

    def cancel(self):
        pass


def session_on(*environments, progress=None):
    return LocalSession(OneBuild(*environments), BUILD, progress or Progress(), threading.Event())


def script(code, path=None, *, kind="script", timeout=60, memory_bytes=None, output_bytes=10_000, **details):
    source = dedent(code).lstrip("\n")
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    traits = traits_of(Script("script", source, path, details.get("test")))
    return Job(
        kind, source, path, limits=Limits(timeout, memory_bytes, output_bytes), traits=traits, **details
    )
