"""Accurate drop-in replacements for the operators with documented bugs, for any torch from 1.0.0.

Throughout, "stock" means torch's own operator, without the fix. The package uses only relative imports for
its own modules, so it can be copied into a project under any name.
"""

from ._cdist import cdist
from ._functional import (
    adaptive_avg_pool3d,
    batch_norm,
    cross_entropy,
    embedding,
    group_norm,
    index_add,
    index_put,
    layer_norm,
    log_softmax,
    logsumexp,
    nll_loss,
)
from ._histogram import histc, histogram
from ._multinomial import multinomial
from ._norm import linalg_norm, norm, vector_norm
from ._patch import patched
from ._remainder import fmod, remainder
from ._sparse_add import sparse_add

__all__ = [
    "adaptive_avg_pool3d",
    "batch_norm",
    "cdist",
    "cross_entropy",
    "embedding",
    "fmod",
    "group_norm",
    "histc",
    "histogram",
    "index_add",
    "index_put",
    "layer_norm",
    "linalg_norm",
    "log_softmax",
    "logsumexp",
    "multinomial",
    "nll_loss",
    "norm",
    "patched",
    "remainder",
    "sparse_add",
    "vector_norm",
]
