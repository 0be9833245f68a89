"""The script that starts the worker. It imports this package as `_repro_worker`, to shadow no user module."""

import importlib.util
import os
import sys
from types import ModuleType


def load(name: str) -> ModuleType:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    spec = importlib.util.spec_from_file_location("_repro_worker", os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"_repro_worker.{name}")


if __name__ == "__main__":
    load("main").main(int(sys.argv[1]), int(sys.argv[2]))
elif __name__ == "__spawned__":
    load("concurrency").watch_spawned(globals()["REQUEST"])
elif __name__ == "__started__":
    load("program").watch_started(globals()["FOLDER"])
elif __name__ == "__gpu_request__":
    load("gpu_request").watch(globals()["FOLDER"])
