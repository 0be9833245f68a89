"""Decides whether an operator call is less accurate than its inputs allow.

A large error against float64 proves nothing, as a cancelling sum has one in any implementation. So the
float64 call is repeated with each input perturbed by one rounding error, which shows how much error is
unavoidable.
"""

from __future__ import annotations

import math
import re
from contextlib import suppress

import torch
from torch import Tensor

from ..tracing.arguments import UnrecordableError
from .calls import INTEGER, Call, Convert, copy, dense, is_below_float64, is_float_or_complex, widen
from .errors import Error, Truth, measure, rms
from .precision import full_precision

THRESHOLDS = ((1e-4, 100), (1e-2, 20), (0.1, 6))
"""Pairs of (relative error, multiple of the allowed error). A result is wrong if it reaches both of a pair.

All but the first are for half precision, where a 100% error may be only 256 times the allowed one.
"""
NUDGES = (1, -1, 4, -4, 1, -1, 1, -1)
"""How far the inputs are perturbed in each float64 rerun, in rounding errors.

Each pair of reruns moves every element in opposite directions. The large steps make sure to cross any
discontinuity that rounding could cross.
"""

_FLOAT = re.compile(r"(?<![\w.'])(\d+\.\d*(e[-+]?\d+)?|\d+e[-+]?\d+)(?![\w.])")
# These operators can be computed exactly, so sensitivity to their inputs excuses no error.
_EXACT = re.compile(r"remainder|[fri]?mod")
# Where these functions flatten out they subtract nearly equal numbers, such as 1 - 0.9999. There every
# library is accurate only in absolute terms, so a small absolute error is allowed.
_LEVEL_OFF = (
    r"gelu|elu|selu|celu|softplus|mish|hardsigmoid|hardswish|logsigmoid|log_softmax|logsumexp|tanhshrink"
)
_LEVEL_OFF += r"|\w*cross_entropy\w*|\w*soft_margin_loss|(lstm|gru)(_cell)?"
_GRADIENT_LEVELS_OFF = _LEVEL_OFF + r"|sigmoid|expit|tanh|silu|glu|expm1|softm(ax|in)|rnn_tanh\w*"
_GRADIENT_LEVELS_OFF += r"|\w*attention\w*|\w*(batch|layer|group|instance|rms)_norm\w*"
_NOT_COMPARABLE = {
    r"svd|eigh?|symeig|(geqrf|qr)|lu(_factor\w*)?|ldl_factor\w*|\w+_lowrank|lobpcg": (
        "its results are defined only up to a sign or an order"
    ),
    r"pinv(erse)?|lstsq|matrix_rank|nan_to_num|nextafter|frexp": "its definition depends on the dtype",
}


class Judge:
    """Measures one call's error against float64. `stock` holds the call's outputs in its own dtypes."""

    def __init__(self, call: Call) -> None:
        _refuse_incomparable(call)
        self.call = call
        self.stock = {
            name: one
            for name, one in _run_refusing_random(call).items()
            if is_below_float64(one)
            and not (name in call.tensors and not call.upstream and _is_same(one, call, name))
        }
        dtypes = {one.dtype for one in (*self.stock.values(), *call.inputs) if is_below_float64(one)}
        self.dtype = max(dtypes, key=lambda one: torch.finfo(one).eps, default=torch.float64)
        self._rounding: torch.dtype | None = None
        self._slack: dict[str, Tensor] = {}
        self._exact = self._in_float64(_float64_copy) if self.stock else {}

    @property
    def text(self) -> str:
        """The call's source, with scalars such as `0.1` rounded to the dtype `_with_best_rounding` chose."""
        if self._rounding is None:
            return self.call.text
        text = _FLOAT.sub(self._rounded, self.call.text)
        return INTEGER.sub(self._rounded, text) if _EXACT.fullmatch(self.call.name) else text

    def verdict(self, output: str = "", tries: range = range(len(NUDGES))) -> Error | None:
        """Returns the error of `output`, or by default of the worst output.

        The allowed error is estimated from reruns on perturbed inputs. `tries=range(2, 8)` means at least 2
        reruns, and up to 8 while the result looks wrong. Raises UnrecordableError if it cannot be judged.
        """
        found = self.error_of(self.stock, output)
        if found and found.is_wrong:
            found = self._with_best_rounding(found, output)
        can_be_exact = _EXACT.fullmatch(self.call.name) and not self.call.upstream
        for turn in range(0 if can_be_exact else tries.stop):
            # Reruns after the fourth only refine the allowed error, so they cannot excuse a huge error.
            if (
                not found
                or (turn >= tries.start and not found.is_wrong)
                or (turn == 4 and _is_blatant(found))
            ):
                break
            self._nudge(turn)
            found = self.error_of(self.stock, output)
        if found and found.is_wrong and not (self._slack or can_be_exact):
            raise UnrecordableError("its inputs lie on the edge of what it accepts")
        if found and found.is_wrong and self.dtype == torch.float32:
            with full_precision(any(one.is_cuda for one in self.call.inputs)) as was_lowered:
                precise = self.error_of(self.call.run(copy), output) if was_lowered else found
            if precise and not precise.is_wrong:
                raise UnrecordableError("torch is set to compute it in less than float32")
        return found

    def error_of(self, outputs: dict[str, Tensor], output: str = "") -> Error | None:
        thresholds = THRESHOLDS if torch.finfo(self.dtype).bits < 32 else THRESHOLDS[:1]
        errors = (
            measure(name, dense(outputs[name].to(one.dtype)), self._truth(name), thresholds)
            for name, one in self.stock.items()
            if output in ("", name)
        )
        return max(filter(None, errors), key=lambda one: one.rank, default=None)

    def _truth(self, name: str) -> Truth:
        call, info, exact = self.call, torch.finfo(self.dtype), self._exact[name]
        sources = [one for one in (call.upstream or call.tensors).values() if is_below_float64(one)]
        # Numbers below the normal range may be flushed to zero, except float16's.
        floor, first = min(info.tiny, 2.0**-24), sources[0] if sources else exact
        # A sample, as only the order of magnitude is needed.
        scale = rms(dense(first.reshape(-1)[:: 1 + first.numel() // 4099]))
        scale = scale if math.isfinite(scale) else 1.0
        if call.upstream and re.fullmatch(_GRADIENT_LEVELS_OFF, call.name):
            floor += info.eps * scale * math.sqrt(min(1, first.numel() / max(exact.numel(), 1)))
        elif re.fullmatch(_LEVEL_OFF, call.name):
            floor += info.eps * min(1, scale)
        return Truth(exact, self._slack.get(name), self.dtype, floor, scale)

    def _in_float64(self, convert: Convert) -> dict[str, Tensor]:
        def rounded(tensor: Tensor) -> Tensor:
            is_rounded = (
                self._rounding == self.dtype and is_below_float64(tensor) and tensor.is_floating_point()
            )
            return convert(tensor.to(self.dtype) if is_rounded else tensor)

        outputs = self.call._replace(text=self.text).in_dtype().run(rounded)
        if any(name not in outputs or outputs[name].shape != one.shape for name, one in self.stock.items()):
            raise UnrecordableError("its results have another shape in float64")
        if any(is_below_float64(outputs[name]) for name in self.stock):
            raise UnrecordableError("it has no float64 form")
        return {name: dense(outputs[name]) for name in self.stock}

    def _rounded(self, number: re.Match[str]) -> str:
        value = float(torch.tensor(float(number[0]), dtype=torch.float64).to(self._rounding))
        return repr(int(value) if number[0].isdigit() and math.isfinite(value) else value)

    def _with_best_rounding(self, found: Error, output: str) -> Error:
        """Recomputes the float64 reference with scalars rounded as in the kernel, and returns the error.

        Some kernels round a Python scalar to float32, and some to the tensors' dtype, as autocast does. Both
        are tried, and a new reference is kept only if it more than halves the error.
        """
        best = found, self._rounding, self._exact
        is_mixed = any(is_below_float64(one) and one.dtype != self.dtype for one in self.call.inputs)
        for rounding in {torch.float32, self.dtype} - {getattr(torch, "complex64", None)}:
            self._rounding = rounding
            if self.text != self.call.text or (is_mixed and rounding == self.dtype):
                with suppress(Exception):
                    self._exact = self._in_float64(_float64_copy)
                    error = self.error_of(self.stock, output)
                    if error and error.error < best[0].error / 2:
                        best = error, rounding, self._exact
        found, self._rounding, self._exact = best
        return found

    def _nudge(self, turn: int) -> None:
        """Reruns the call in float64 on perturbed inputs, and keeps each element's largest change so far.

        It does nothing if torch refuses those inputs.
        """
        generator, step = torch.Generator(), NUDGES[turn] * torch.finfo(self.dtype).eps / 2
        generator.manual_seed(turn // 2)
        try:
            moved = self._in_float64(
                lambda one: (
                    nudge(_float64_copy(one), step, generator) if is_float_or_complex(one) else one.clone()
                )
            )
        except Exception:
            return
        for name, values in moved.items():
            slack = (values - self._exact[name]).abs().div_(abs(NUDGES[turn]))
            self._slack[name] = torch.max(slack, self._slack[name]) if name in self._slack else slack


def _is_blatant(found: Error) -> bool:
    return found.elements == found.total and found.error > 1000 * found.allowed


def nudge(tensor: Tensor, step: float, generator: torch.Generator) -> Tensor:
    """Returns the tensor with each element moved by the fraction `step`, up or down at random."""
    coins = torch.empty(tensor.shape, dtype=torch.uint8, device="cpu").random_(2, generator=generator)
    return tensor * coins.to(tensor.device).double().mul_(2 * step).add_(1 - step)


def generator_states() -> list[Tensor]:
    return [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda._initialized else ())]


def _run_refusing_random(call: Call) -> dict[str, Tensor]:
    """Runs the call and returns its outputs. Raises UnrecordableError if it draws random numbers.

    The generators are then restored, so that the audit does not change the user's random numbers.
    """
    before = generator_states()
    try:
        outputs = call.run(copy)
    finally:
        has_drawn = not all(map(torch.equal, before, generator_states()))
        if has_drawn:
            torch.set_rng_state(before[0])
            torch.cuda.set_rng_state_all(before[1:])
    if has_drawn:
        raise UnrecordableError("it draws random numbers")
    return outputs


def _float64_copy(tensor: Tensor) -> Tensor:
    """Returns a contiguous float64 copy, as a kernel for another layout could be wrong in float64 too."""
    return (widen(tensor) if is_below_float64(tensor) else tensor.clone()).contiguous()


def _is_same(tensor: Tensor, call: Call, name: str) -> bool:
    before = call.tensors[name]
    if tensor.shape != before.shape:
        return False
    try:
        return torch.equal(tensor, before)
    except RuntimeError:  # Old releases cannot compare half-precision tensors.
        return torch.equal(widen(tensor), widen(before))


def _refuse_incomparable(call: Call) -> None:
    for names, why in _NOT_COMPARABLE.items():
        if re.fullmatch(names, call.name):
            raise UnrecordableError(why)
    if call.name == "rms_norm" and not _FLOAT.search(call.text):
        raise UnrecordableError("its default eps depends on the dtype")
