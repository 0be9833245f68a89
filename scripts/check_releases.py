"""Installs every published release, and reports how: slim or whole, bytes fetched, disk and seconds.

    python scripts/check_releases.py [SPEC]

It uses the ordinary cache, so set REPRO_CACHE_DIR to an empty folder to measure from nothing.
"""

import sys
import time

from repro.builds.cache.sizes import measure
from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.errors import ReproError
from repro.progress import Progress


class Notices(Progress):
    def notice(self, message: str) -> None:
        print(message, file=sys.stderr)


def main() -> int:
    provider = Provider(BuildOptions(), Notices())
    builds = provider.select(sys.argv[1] if len(sys.argv) > 1 else "all")
    usable = slim = 0
    print(f"{'torch':8} {'python':8} {'numpy':8} {'kind':6} {'fetched MB':>10} {'disk MB':>8} {'seconds':>8}")
    for build in builds:
        started, before = time.perf_counter(), provider.spent()[1]
        try:
            with provider.environment(build) as environment:
                seconds, facts = time.perf_counter() - started, environment.facts
                size = measure(environment.interpreter.parent.parent)
        except ReproError as error:
            print(f"{build.label:8} {error}", flush=True)
            continue
        usable, slim = usable + 1, slim + facts.slim
        fetched, disk = (provider.spent()[1] - before) / 1e6, size.total / 1e6
        print(
            f"{build.label:8} {facts.python:8} {facts.numpy or '-':8} {'slim' if facts.slim else 'whole':6} "
            f"{fetched:10.0f} {disk:8.0f} {seconds:8.1f}",
            flush=True,
        )
    print(f"{usable} of {len(builds)} usable, {slim} slim")
    return 0 if usable == len(builds) else 1


if __name__ == "__main__":
    sys.exit(main())
