"""Records a sample of a run's operator calls with their inputs, but not the calls inside an operator."""

from __future__ import annotations

import atexit
import os
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from ..gpu import started_cuda
from ..imports import when_imported
from ..supervisor import Run
from .arguments import Arguments, Buffers, UnrecordableError, autocasts
from .flags import watch_flags
from .places import CallSite, CallSites
from .raw import Log
from .wrapping import ThreadState, wrap, wrap_operators

KEPT = frozenset([1, 2, *(10**power for power in range(1, 10))])
"""Of a repeated call, only the 1st, 2nd, 10th, 100th... are recorded, so a long run's log stays small."""
MOST_FORMS = 32
"""At one line, an operator's calls are counted apart by arguments, shapes, strides and dtypes.

This is the most variants that get a count of their own. Any further ones share one count.
"""
MOST_TEXTS = 20_000

_SETTERS = (
    "set_default_dtype set_num_threads set_flush_denormal set_float32_matmul_precision "
    "use_deterministic_algorithms"
)
_OF_GPU = ("torch.backends.cuda.", "torch.backends.cudnn.")
_IN_PLACE = re.compile(r".*[^_]_|.*\.__(setitem|i(?!nvert)\w+)__")


def start(run: Run) -> None:
    path, most_bytes = run.request.hook_arguments
    when_imported("torch", lambda torch: Recorder(torch, run, Log(path), int(most_bytes)).start())


class Recorder:
    def __init__(self, torch: Any, run: Run, log: Log, most_bytes: int) -> None:
        self._torch, self._log, self._most_bytes = torch, log, most_bytes
        self._places, self._buffers, self._thread = CallSites(torch, run.request), Buffers(log), ThreadState()
        self._settings: dict[str, str] = {}
        self._forms: dict[object, Counter[object]] = {}
        self._said: set[object] = set()
        self._made = 0

    def start(self) -> None:
        torch = self._torch
        switch_off_compilers(torch)
        wrap_operators(torch, self._on_operator)
        wrap(torch, "torch", _SETTERS, self._on_setter)
        watch_flags(torch, self._set)
        wrap(
            torch.Tensor,
            "torch.Tensor",
            "__repr__ __format__ __deepcopy__ __reduce_ex__",
            self._thread.call_unwatched,
        )
        wrap(torch, "torch", "save load", self._thread.call_unwatched)
        wrap(torch, "torch", "compile", self._on_compiler)
        wrap(torch.jit, "torch.jit", "script trace load", self._on_compiler)
        atexit.register(lambda: self._log.write(type="Total", calls=self._made))

    def _on_setter(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        with suppress(UnrecordableError):
            self._set(operator, Arguments(self._torch).call(operator, arguments, keywords))
        return result

    def _set(self, name: str, line: str) -> None:
        """Stores the statement `line` for the setting `name`. It goes last, as it may override others."""
        self._settings.pop(name, None)
        self._settings[name] = line

    def _lines_of_settings(self) -> list[str]:
        return [
            line for name, line in self._settings.items() if started_cuda() or not name.startswith(_OF_GPU)
        ]

    def _on_compiler(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        place = self._places.current()
        if place and not place.through:
            self._skip(operator, "compiled code is checked only as its eager operators")
        return function(*arguments, **keywords)

    def _on_operator(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        if self._thread.busy:
            return function(*arguments, **keywords)
        self._thread.busy = True
        try:
            call = self._before(operator, function, arguments, keywords)
            # A call outside the sample is recorded after all if it is the first here to raise or give NaN.
            try:
                result = function(*arguments, **keywords)
            except Exception:
                if call and self._is_new("raised", call.site):
                    self._keep(call)
                raise
            if call and not call.in_place and self._has_nan(result) and self._is_new("nan", call.site):
                self._keep(call)
            return result
        finally:
            self._thread.busy = False

    def _before(self, operator: str, function: Any, arguments: Any, keywords: Any) -> _Call | None:
        """Records the call if it is sampled. This happens before it runs, as it may crash or change inputs.

        If the call is recordable but not sampled, returns it, so that it can still be recorded if it raises
        or gives NaN. Otherwise returns None.
        """
        place = self._places.current()
        if place is None:
            return None
        self._made += 1
        try:
            found = Arguments(self._torch)
            text = found.call(operator, arguments, keywords)
            form = (text, *[(one.shape, one.stride(), one.dtype) for one in found.tensors])
        except Exception as error:
            self._skip(operator, _why(error))
            return None
        call = _Call(
            operator, place, text, found.tensors, is_in_place(operator, function, arguments, keywords)
        )
        forms = self._forms.setdefault(call.site, Counter())
        form_or_rest = form if form in forms or len(forms) < MOST_FORMS else None
        forms[form_or_rest] += 1
        if place.through and len(self._said) < MOST_TEXTS and self._is_new(place, text):
            turn = sum(forms.values())
            self._log.write(type="Made", operator=operator, text=text, turn=turn, **place._asdict())
        if forms[form_or_rest] not in KEPT:
            return call
        self._keep(call, is_repeat=forms[form_or_rest] > 1)
        return None

    def _keep(self, call: _Call, *, is_repeat: bool = False) -> None:
        # Repeated calls may fill only half of the log, to leave room for new ones.
        room = self._most_bytes // (2 if is_repeat else 1) - self._log.size - len(call.text) - 2000
        try:
            self._log.write(
                type="Call",
                operator=call.operator,
                text=call.text,
                in_place=call.in_place,
                module=self._places.module(),
                settings=[*self._lines_of_settings(), *map(_entering, autocasts(self._torch).items())],
                **call.place._asdict(),
                **self._buffers.save(call.tensors, room, grad=self._torch.is_grad_enabled()),
            )
        except Exception as error:
            if not is_repeat:
                self._skip(call.operator, _why(error))

    def _has_nan(self, result: Any) -> bool:
        """Returns whether `result` sums to NaN. GPU tensors are skipped, to avoid a sync at every call."""
        with suppress(Exception):
            if type(result) is self._torch.Tensor and result.is_floating_point() and not result.is_cuda:
                total = result.detach().sum().item()
                return bool(total != total)
        return False

    def _skip(self, operator: str, why: str) -> None:
        if self._is_new(operator, why):
            with suppress(OSError):
                self._log.write(type="Skipped", operator=operator, why=why)

    def _is_new(self, *fact: object) -> bool:
        known = fact in self._said
        self._said.add(fact)
        return not known


class _Call:
    def __init__(self, operator: str, place: CallSite, text: str, tensors: list[Any], in_place: bool) -> None:
        self.operator, self.place, self.text = operator, place, text
        self.tensors, self.in_place, self.site = tensors, in_place, (operator, place)


def switch_off_compilers(torch: Any) -> None:
    """Disables TorchDynamo and TorchScript, which cannot read wrapped functions and would hide the calls."""
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    if hasattr(torch.jit, "_state"):
        torch.jit._state.disable()
    else:
        torch.jit._enabled = False


def is_in_place(operator: str, function: Any, arguments: Any, keywords: Any) -> bool:
    names = function.__code__.co_varnames if hasattr(function, "__code__") else ()
    asked = keywords.get("inplace") or dict(zip(names, arguments)).get("inplace")
    return asked is True or bool(_IN_PLACE.fullmatch(operator))


def _entering(autocast: tuple[str, str]) -> str:
    return "torch.autocast({!r}, dtype=torch.{}).__enter__()".format(*autocast)


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, UnrecordableError) else f"its inputs cannot be saved: {error}"
