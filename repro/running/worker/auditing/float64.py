"""Makes every operator of a function work in float64, as the yardstick for its compiled form."""

from __future__ import annotations

import re
from contextlib import contextmanager
from typing import Any, ContextManager, Iterator

import torch
from torch import Tensor

from ..tracing.arguments import autocasts
from ..tracing.record import is_in_place
from ..tracing.wrapping import wrap_operators
from .calls import is_narrow, tensors_in
from .judging import nudge
from .widening import in_float64, mapped

_CASTS = re.compile(r"torch\.Tensor\.(float|half|bfloat16)")
# A view must stay one, or what is written through it would be lost.
_VIEWS = re.compile(
    r".*\.(__getitem__|view\w*|reshape\w*|(un)?(squeeze|flatten)|t|transpose|permute|narrow|select|unbind"
    r"|split|chunk|expand\w*|contiguous|diagonal|as_strided|manual_seed|\w*rand\w*)"
)


class Float64:
    """With `nudges`, each result is moved at random by that many roundings. `dtypes` are eager's results'."""

    def __init__(self, dtypes: dict[Any, torch.dtype], seed: int, nudges: int) -> None:
        self._nudges, self._is_on, self._generator = nudges, False, torch.Generator()
        self._generator.manual_seed(seed)
        self._dtypes = dtypes
        self.dtype = torch.float64
        """The coarsest that has been widened."""
        wrap_operators(torch, self._on_operator, leaving=_VIEWS)

    def inside(self) -> ContextManager[None]:
        return self._switched(True)

    def aside(self) -> ContextManager[None]:
        return self._switched(False)

    def _on_operator(self, operator: str, function: Any, arguments: Any, keywords: Any) -> Any:
        if not self._is_on:
            return function(*arguments, **keywords)
        with self.aside():
            dtypes = [one.dtype for _, one in tensors_in((arguments, keywords)) if is_narrow(one)]
            dtypes += [getattr(torch, name) for name in autocasts(torch).values()]
            self.dtype = max([self.dtype, *dtypes], key=lambda one: torch.finfo(one).eps)
            if _CASTS.fullmatch(operator):
                return arguments[0].double()
            result = in_float64(function, arguments, keywords)
            is_new = not is_in_place(operator, function, arguments, keywords)
            return mapped(self._nudged, result) if self._nudges and is_new else result

    def narrowed(self, site: Any, result: Any) -> Any:
        """As the eager run had it, for the rest of the target."""
        from torch.utils._pytree import tree_map

        dtypes = {id(one): self._dtypes.get((*site, name), one.dtype) for name, one in tensors_in(result)}
        return tree_map(lambda one: one.to(dtypes[id(one)]) if id(one) in dtypes else one, result)

    def _nudged(self, value: Any) -> Any:
        if not (isinstance(value, Tensor) and value.dtype == torch.float64):
            return value
        return nudge(value, self._nudges * torch.finfo(self.dtype).eps / 2, self._generator)

    @contextmanager
    def _switched(self, on: bool) -> Iterator[None]:
        was_on, self._is_on = self._is_on, on
        try:
            yield
        finally:
            self._is_on = was_on
