"""The merge in plain torch operations."""

from __future__ import annotations

import torch
from torch import Tensor


def merge(
    left_indices: Tensor,
    left: Tensor,
    right_indices: Tensor,
    right: Tensor,
    shape: torch.Size,
    alpha: complex,
) -> tuple[Tensor, Tensor]:
    """The indices and values of the coalesced sum."""
    indices = torch.cat([left_indices, right_indices], 1)
    values = torch.cat([left, right if alpha == 1 else right * alpha])
    total = torch.sparse_coo_tensor(indices, values, shape, device=values.device).coalesce()
    return total._indices(), total._values()
