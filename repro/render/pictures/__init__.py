"""Results as pictures."""

import contextlib
import os
import sys

# Jupyter names its own backend here, and matplotlib refuses to be imported where that is not installed.
if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", None)):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    # We draw without a backend, but a notebook that calls us goes on to use its own.
    with contextlib.suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
