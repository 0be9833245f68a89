"""Reruns recorded operator calls and logs their outputs. Each is Python source that sets `result`."""

from __future__ import annotations

import hashlib
import importlib
import json
import math
import random
import signal
import warnings
from contextlib import suppress
from typing import Any, Iterator

from ..gpu import finish_kernels
from ..supervisor import Run
from .raw import Log, bytes_of, dtype_of, fill


def start(run: Run) -> None:
    torch, order = importlib.import_module("torch"), json.loads(run.request.hook_arguments[0])
    log = Log(order["log"])
    warnings.simplefilter("ignore")
    for number, program in order["programs"]:
        # If a crash or a hang ends this process, this line shows which call caused it.
        log.write(type="Started", number=number)
        signal.alarm(order["seconds"])
        try:
            outcome = _execute(torch, program, log, order["room"])
        except Exception as error:
            outcome = {"error": f"{type(error).__name__}: {error}".strip().partition("\n")[0][:300]}
        log.write(type="Outcome", number=number, **outcome)
        if finish_kernels():
            break  # After a CUDA error every call would fail, so the rest are run in a new process.
    signal.alarm(0)


def _execute(torch: Any, program: str, log: Log, room: int) -> dict[str, Any]:
    def load(path: str, start: int, count: int, dtype: Any) -> Any:
        return fill(torch.empty(count, dtype=dtype), path, start)

    def draw() -> int:
        return int(torch.randint(1 << 24, (1,), device="cuda" if "'cuda" in program else "cpu"))

    torch.manual_seed(0)
    first_draw = draw()
    torch.manual_seed(0)
    names = {"torch": torch, "load": load, "random": random, "inf": math.inf, "nan": math.nan}
    names["suppress"] = suppress
    exec(program, names)
    next_draw, outputs = draw(), []
    for name, tensor in _outputs(torch, "result", names["result"]):
        data = bytes_of(tensor)
        outputs.append(
            {
                "name": name,
                "dtype": dtype_of(tensor),
                "shape": list(tensor.shape),
                "digest": hashlib.sha1(data).hexdigest(),
                "start": log.store(data) if log.size + len(data) <= room else None,
            }
        )
    return {"outputs": outputs, "first_draw": first_draw, "next_draw": next_draw}


def _outputs(torch: Any, name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields (expression, dense tensor) for each tensor or number in `value`."""
    if isinstance(value, (tuple, list)):
        for index, item in enumerate(value):
            yield from _outputs(torch, f"{name}[{index}]", item)
    elif isinstance(value, (bool, int, float)):
        yield f"torch.tensor({name})", torch.tensor(value)
    elif not isinstance(value, torch.Tensor) or getattr(value, "is_meta", False):
        return
    elif getattr(value, "is_quantized", False):
        yield f"{name}.dequantize()", value.dequantize()
    elif value.layout is torch.strided:
        yield name, value
    else:
        yield f"{name}.to_dense()", value.to_dense()
