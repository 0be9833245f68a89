"""The exact remainder in plain torch operations, with no branch on the data, so that it can be traced."""

from __future__ import annotations

import torch
from torch import Tensor

from .. import _stock

# torch's float64 fmod is exact for quotients below 2**996, but they can reach 2**2098. So the dividend
# is reduced in steps of this factor.
_STEP = 2.0**700


def modulo(dividend: Tensor, divisor: Tensor | float, floored: bool) -> Tensor:
    """Returns fmod, or the remainder if `floored`.

    The divisor has the dividend's dtype and broadcasts to it.
    """
    if not isinstance(divisor, Tensor):
        divisor = dividend.new_tensor(float(divisor))
    moduli = [divisor.double()]
    if dividend.dtype == torch.float64:
        # Reducing by a multiple of the divisor keeps the remainder. If the multiple is inf, nothing changes.
        moduli = [divisor * _STEP * _STEP, divisor * _STEP, divisor]
    rest = dividend.double()
    for modulus in moduli:
        rest = _stock.functions.fmod(rest, modulus.expand_as(rest))
    rest = rest.to(dividend.dtype)
    if not floored:
        return rest
    sign = divisor.sign()
    return torch.where(rest * sign < 0, rest + divisor, rest).abs() * sign
