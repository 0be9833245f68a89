import compileall
import gc
import signal
from pathlib import Path

import repro

# A background job ignores Ctrl-C and nohup a hang-up, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Runs write no bytecode, so in a checkout each would compile the worker again.
compileall.compile_dir(Path(repro.__file__).parent / "running/worker", quiet=2)

# As in the tool itself. Each full collection would go through torch, Dask and every test.
gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()
