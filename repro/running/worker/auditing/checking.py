"""Checks a sample of a run's operator calls against float64 as they are made, and later their gradients.

Only a call that is found wrong is saved, so no input is too large to check.
"""

from __future__ import annotations

import atexit
import multiprocessing.process
import os
import re
import sys
import warnings
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, ContextManager, Iterator

import torch
from torch import Tensor

from ..messages import Request
from ..tracing.arguments import UnrecordableError
from ..tracing.places import CallSite, CallSites
from ..tracing.raw import Log, dtype_of
from ..tracing.record import KEPT, is_in_place, switch_off_compilers
from ..tracing.wrapping import ThreadState, wrap, wrap_operators
from .calls import Call, capture, copy, is_below_float64, is_float_or_complex, tensors_in
from .compiled import watch_eager
from .judging import Judge

MOST_FORMS = 512
"""At one line, an operator's calls are sampled apart for each `_sampling_key`, up to this many keys.

Calls with any further key are sampled together.
"""
# Operators that only copy, view, cast or fill tensors, or draw random values. They are not checked.
MOVES_DATA = re.compile(
    r".*\.((view|reshape|expand|type|resize)_as|view\w*|reshape|(un)?(squeeze|flatten)_?|t_?|transpose_?"
    r"|permute|(move|swap)(dim|axis|axes|dims)|contiguous|clone|copy_|(unsafe_)?(split|chunk)\w*|narrow|select"
    r"|unbind|as_strided_?|cat|concat\w*|[hvd]?stack|zero_|fill_|new_\w+|(zeros|ones|full)_like|(as_)?tensor"
    r"|to|cpu|cuda|float|double|half|bfloat16|long|int|short|bool|byte|char|to_\w+|coalesce"
    r"|rand\w*_like|uniform_|normal_|random_|bernoulli_?|exponential_)"
)


def start(request: Request, log: Log, folder: str) -> None:
    places = CallSites(torch, request)
    checker = Checker(places, log, folder)
    switch_off_compilers(torch)
    wrap_operators(torch, checker.on_operator, leaving=MOVES_DATA)
    wrap(torch.autograd, "torch.autograd", "backward grad", checker.on_backward)
    wrap(
        torch.Tensor,
        "torch.Tensor",
        "__repr__ __format__ __deepcopy__ __reduce_ex__",
        checker.thread.call_unwatched,
    )
    wrap(torch, "torch", "save load", checker.thread.call_unwatched)
    wrap(torch.jit, "torch.jit", "script trace load", checker.on_torchscript)
    wrap(multiprocessing.process.BaseProcess, "multiprocessing.Process", "start", checker.on_process)
    watch_eager(places, log, folder, checker.hidden)
    atexit.register(lambda: log.write(type="Total", calls=checker.made))


class Checker:
    def __init__(self, places: CallSites, log: Log, folder: str) -> None:
        self._places, self._log, self._folder, self.thread = places, log, folder, ThreadState()
        self._call_counts: dict[object, Counter[object]] = {}
        self._uncheckable: set[object] = set()
        self._awaiting: list[tuple[Call, CallSite, str]] = []
        self._worst: dict[object, tuple[float, str]] = {}
        self._logged_skips: set[object] = set()
        self.made = 0

    def on_operator(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        place = None if self.thread.busy else self._places.current()
        if place is None:
            return function(*arguments, **keywords)
        self.made += 1
        site, form = (operator, place), _sampling_key(arguments, keywords)
        turns = self._call_counts.get(site) or self._call_counts.setdefault(site, Counter())
        form = form if form in turns or len(turns) < MOST_FORMS else None
        turns[form] += 1
        call = None
        if turns[form] in KEPT and (site, form) not in self._uncheckable:
            with self.hidden():
                try:
                    call = self._check_forward(operator, function, arguments, keywords, place)
                except Exception as error:
                    self._uncheckable.add((site, form))
                    self._skip(operator, _why(error))
        if (site, form) in self._uncheckable:
            return function(*arguments, **keywords)  # Any operators that it calls are checked instead.
        result = self.thread.call_unwatched(operator, function, arguments, keywords)
        if call and call.wanted:
            self._await_gradients(call, place, arguments[0] if call.name == "setitem" else result)
        return result

    def on_backward(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        while self._awaiting and not self.thread.busy:
            call, place, module = self._awaiting.pop()
            with self.hidden():
                try:
                    self._check(call, place, module)
                except Exception as error:
                    self._skip(call.operator, f"backward, {_why(error)}")
            # Free the copies now, as the user's code may keep the graph, whose hook refers to them.
            call.tensors.clear()
            call.upstream.clear()
        return result

    def on_torchscript(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        place = self._places.current()
        if place and not place.through:
            self._skip(operator, "TorchScript is checked only as far as it runs as Python")
        return function(*arguments, **keywords)

    def on_process(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        if getattr(arguments[0]._popen, "method", "fork") != "fork":
            self._skip("multiprocessing.Process", "calls in a child that is not a fork are not seen")
        return result

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """A block for the audit's own torch calls: they are not checked, and do not warn.

        The user's dispatch modes do not see them either.
        """
        was_busy, self.thread.busy = self.thread.busy, True
        try:
            with warnings.catch_warnings(), _without_dispatch_modes():
                warnings.simplefilter("ignore")
                yield
        finally:
            self.thread.busy = was_busy

    def _check_forward(
        self, operator: str, function: Any, arguments: Any, keywords: Any, place: CallSite
    ) -> Call | None:
        numbers = [one for _, one in tensors_in((arguments, keywords)) if is_float_or_complex(one)]
        is_slicing = operator.endswith("getitem__") and not _picks_elements(arguments[1])
        if is_slicing or not numbers:
            return None
        if not any(map(is_below_float64, numbers)):
            raise UnrecordableError(f"its inputs are {dtype_of(numbers[0])}")
        if torch.cuda._initialized and getattr(torch.cuda, "is_current_stream_capturing", bool)():
            raise UnrecordableError("a CUDA graph was being captured")
        in_place = is_in_place(operator, function, arguments, keywords)
        call = capture(operator, function, arguments, keywords, in_place=in_place)
        self._check(call, place, "")
        return call

    def _await_gradients(self, call: Call, place: CallSite, result: Any) -> None:
        module = self._places.module()

        def arrive(name: str, gradient: Tensor | None) -> None:
            if gradient is not None and call.tensors:
                with suppress(Exception), self.hidden():
                    is_first, call.upstream[name] = not call.upstream, copy(gradient)
                    if is_first:
                        self._awaiting.append((call, place, module))

        for name, output in tensors_in(result):
            if output.grad_fn is not None:
                hook = partial(arrive, name)
                vars(hook)["__torch_unserializable__"] = True  # Or saving the tensor would warn.
                output.register_hook(hook)  # type: ignore[no-untyped-call]

    def _check(self, call: Call, place: CallSite, module: str) -> None:
        judge, pass_ = Judge(call), "backward" if call.upstream else "forward"
        found = judge.verdict()
        if found is None:
            return
        self._log.write(type="Checked", backward=bool(call.upstream))
        dtype = str(judge.dtype).partition(".")[2]
        key = (call.operator, pass_, dtype, place.file, place.line)
        worst, saved = self._worst.get(key, (0.0, f"call-{os.getpid()}-{len(self._worst)}"))
        if not found.is_wrong or found.error <= worst:
            return
        self._worst[key] = found.error, saved
        self._log.write(
            type="Inaccurate",
            operator=call.operator,
            backward=bool(call.upstream),
            dtype=dtype,
            file=place.file,
            line=place.line,
            module=module if call.upstream else self._places.module(),
            shapes={name: list(one.shape) for name, one in call.tensors.items()},
            dtypes=sorted({dtype_of(one) for one in call.tensors.values() if is_below_float64(one)}),
            saved=saved,
            **found._asdict(),
        )
        torch.save((tuple(call), torch.get_num_threads()), os.path.join(self._folder, saved))

    def _skip(self, operator: str, why: str) -> None:
        if (operator, why) not in self._logged_skips:
            self._logged_skips.add((operator, why))
            self._log.write(type="Skipped", operator=operator, why=why)


def _without_dispatch_modes() -> ContextManager[Any]:
    """Hides the audit's calls from dispatch modes, such as a FLOP counter or selective checkpointing."""
    modes = sys.modules.get("torch.utils._python_dispatch")
    return getattr(modes, "_disable_current_modes", nullcontext)()


def _sampling_key(arguments: Any, keywords: Any) -> object:
    """Returns the key by which similar calls are sampled together.

    Sizes are rounded to a power of two, and calls with different `nn.Parameter`s get different keys.
    """
    try:
        layer = [id(one) for one in arguments[1:] if type(one) is torch.nn.Parameter]
        return (
            torch.is_grad_enabled(),
            *map(_kind, arguments),
            *keywords,
            *map(_kind, keywords.values()),
            *layer,
        )
    except RuntimeError:  # A nested tensor has no shape.
        return None


def _kind(value: Any) -> object:
    if isinstance(value, Tensor):
        is_plain = value.layout is torch.strided and value.is_contiguous()
        sizes = [size.bit_length() for size in value.shape]
        return (value.dtype, value.is_cuda, value.requires_grad, is_plain, *sizes)
    if isinstance(value, (tuple, list)):
        return tuple(map(_kind, value[:8]))
    if type(value) is int:
        return value if -8 < value < 8 else (value.bit_length(),)
    return value if isinstance(value, (str, bool, torch.dtype)) else None


def _picks_elements(index: Any) -> bool:
    """Returns whether the index has a tensor or a list. Other indexing gives a view, which needs no check."""
    return any(isinstance(one, (Tensor, list)) for one in (index if isinstance(index, tuple) else [index]))


def _why(error: Exception) -> str:
    if isinstance(error, UnrecordableError):
        return str(error)
    return f"it cannot be repeated in float64: {str(error).strip()}".partition("\n")[0][:200]
