"""What the fixes promise, as checks that need only torch and NumPy, and run on every release from 1.0.0.

A check takes the package of fixes and a device. To run all of them with some other Python, from tests/:

    python -m support.conformance [PATH...]
"""

from . import accuracy, multinomial, patching, remainder, sparse_add, sums


def checks_for(path):
    """Those of `accuracy` and `sums` are plain torch operations, which no other path would change."""
    plain = (accuracy, sums) if path == "portable" else ()
    return {
        f"{module.__name__.rpartition('.')[2]}-{name[len('check_') :]}": check
        for module in (multinomial, remainder, sparse_add, *plain, patching)
        for name, check in vars(module).items()
        if name.startswith("check_")
    }
