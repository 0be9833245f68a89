"""A real Dask scheduler and workers on loopback. Each worker has a cache and a folder of its own."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from distributed import Client

LOOPBACK_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# Dask samples its own stacks and times its event loop many times a second, even while it has no work.
UNPROFILED = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Cluster:
    """`variables(cache)` gives a worker its environment variables. Scripts can read its name in WORKER."""

    def __init__(self, folder, variables):
        self.folder, self.variables, self.processes = folder, variables, {}

    def __enter__(self):
        file = self.folder / "scheduler.json"
        self._start("scheduler", "dask_scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        return self

    def __exit__(self, *_):
        self.client.close()
        for name in list(self.processes):
            self.kill(name)

    def add(self, name, *options, wait=True, **variables):
        options = (self.address, "--name", name, "--nthreads", "1", *(options or ["--no-nanny"]))
        self._start(name, "dask_worker", *options, **variables)
        if wait:
            wait_until(lambda: name in self.names())

    def names(self):
        return {worker["name"] for worker in self.client.scheduler_info(n_workers=-1)["workers"].values()}

    def tree(self, name):
        process = psutil.Process(self.processes[name].pid)
        return [process, *process.children(recursive=True)]

    def kill(self, name):
        for process in self.tree(name):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.processes.pop(name).wait()

    def remove(self, name):
        self.kill(name)
        wait_until(lambda: name not in self.names())

    def cached(self, name):
        return sorted(
            path.name.split("-")[1].split("@")[0]
            for path in (self.folder / name).glob("cache/envs-v1/pypi-*")
        )

    def empty_caches(self):
        for cache in self.folder.glob("*/cache"):
            shutil.rmtree(cache)

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))

    def _start(self, name, module, *options, **variables):
        home = self.folder / name
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        variables = {
            "WORKER": name,
            "TMPDIR": str(home / "tmp"),
            **self.variables(home / "cache"),
            **variables,
        }
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.{module}", *options, *LOOPBACK_ONLY],
                cwd=home,
                env=os.environ | UNPROFILED | variables,
                stdout=log,
                stderr=log,
            )
