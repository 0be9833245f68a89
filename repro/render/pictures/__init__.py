"""Results as pictures."""

import contextlib
import os
import sys

# Jupyter sets MPLBACKEND to its own backend, and importing matplotlib fails if that is not installed here.
if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", None)):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    # Our pictures need no backend, but a notebook that calls us still needs its own afterwards.
    with contextlib.suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
