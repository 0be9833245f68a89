"""Exact drop-in replacements for the operators of the catalogue, for any torch from 1.0.0.

The folder imports itself by relative import only, so it can be copied into a project under any name.
"""

from ._multinomial import multinomial
from ._patch import patched
from ._remainder import fmod, remainder
from ._sparse_add import sparse_add

__all__ = ["fmod", "multinomial", "patched", "remainder", "sparse_add"]
