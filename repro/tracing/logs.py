"""Reads the logs of recorded operator calls, and of their results when they are rerun.

Untrusted code may have written a log, so each line is validated against one of the classes here.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import msgspec
import numpy as np

from repro.criteria.arrays import Array as Array
from repro.errors import NoAnswerError

LONGEST_LINE = 4 * 10**6

Count = Annotated[int, msgspec.Meta(ge=0, le=2**48)]
Operator = Annotated[str, msgspec.Meta(pattern=r"\Atorch(\.\w+){1,3}\Z")]
OneLine = Annotated[str, msgspec.Meta(pattern=r"\A[^\r\n]*\Z")]
Word = Annotated[str, msgspec.Meta(pattern=r"\A[\w:]+\Z")]
Pass = Literal["forward", "backward"]


class LogLine(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """One line of a log. Its `type` is the name of its class."""


class Buffer(msgspec.Struct, frozen=True):
    """A block of memory that one or more of a call's tensors view."""

    dtype: Word
    device: Word
    start: Count
    count: Count
    digest: str


class Tensor(msgspec.Struct, frozen=True):
    buffer: Count
    shape: tuple[Count, ...]
    strides: tuple[Count, ...]
    offset: Count
    grad: bool


class _Placed(LogLine, frozen=True, kw_only=True):
    operator: Operator
    text: OneLine
    """The call as Python, with `t0`, `t1`... for its tensors."""
    file: str
    line: int
    through: str
    """The Python function inside torch that made the call, or empty if code outside torch made it."""


class Made(_Placed, frozen=True, kw_only=True):
    """An operator call made by torch's own Python code, such as an optimizer. Its inputs are not saved.

    Each distinct call `text` is logged only once for each line of the user's code that leads to it.
    """

    turn: Count
    """N for the Nth call of this operator from here. It shows, say, at which step a scheduler acted."""


class Call(_Placed, frozen=True, kw_only=True):
    """An operator call that was recorded with its inputs, so that it can be rerun."""

    module: str
    in_place: bool
    settings: tuple[OneLine, ...]
    """Python statements that restore torch's settings at the call, such as `torch.set_num_threads(1)`."""
    buffers: tuple[Buffer, ...]
    tensors: tuple[Tensor, ...]

    def __post_init__(self) -> None:
        if {tensor.buffer for tensor in self.tensors} != set(range(len(self.buffers))):
            raise ValueError("its tensors and buffers do not match")

    @property
    def name(self) -> str:
        """The operator's bare name, such as `add` for `torch.add`, `Tensor.add_` and `Tensor.__add__`."""
        return self.operator.rpartition(".")[2].strip("_")


class Skipped(LogLine, frozen=True, kw_only=True):
    operator: Operator
    why: str


class Total(LogLine, frozen=True, kw_only=True):
    calls: Count


class Started(LogLine, frozen=True, kw_only=True):
    number: int


class Output(msgspec.Struct, frozen=True):
    name: OneLine
    """The expression for this output, such as `result[1]`."""
    dtype: Word
    shape: tuple[Count, ...]
    digest: str
    start: Count | None
    """The offset of the values in the data file, or None if they were not kept."""


class Outcome(LogLine, frozen=True, kw_only=True):
    """The outputs or the error of one recorded call when it was rerun."""

    number: int
    error: str = ""
    crashed: bool = False
    outputs: tuple[Output, ...] = ()
    first_draw: int = 0
    next_draw: int = 0
    """The random number that follows `manual_seed(0)`: at once (`first_draw`), and after the call."""

    @property
    def is_random(self) -> bool:
        return self.first_draw != self.next_draw


_DECODER = msgspec.json.Decoder(Made | Call | Skipped | Total | Started | Outcome)


class Log:
    """Reads a log that a run left: a `.jsonl` file of records, and a `.data` file of tensors' bytes."""

    def __init__(self, path: Path) -> None:
        self.path, self.data_file = path, path.with_suffix(".data")

    def lines(self, decoder: msgspec.json.Decoder[Any] = _DECODER) -> Iterator[LogLine]:
        """Yields the log's valid lines.

        A crash may have truncated one, and a run that never imported torch leaves no log.
        """
        with suppress(OSError), _opened(self.path.with_suffix(".jsonl")) as file:
            while line := file.readline(LONGEST_LINE):
                with suppress(ValueError, msgspec.MsgspecError):
                    yield decoder.decode(line)

    def bytes_at(self, start: int, length: int) -> bytes:
        with suppress(OSError), _opened(self.data_file) as file:
            if start + length <= os.fstat(file.fileno()).st_size:
                return os.pread(file.fileno(), length, start)
        raise NoAnswerError("The run damaged its own recording.")

    def array(self, start: int, dtype: str, shape: tuple[int, ...]) -> Array | None:
        """Reads values from the data file as a flat array.

        Returns None for a dtype that NumPy cannot hold.
        """
        if dtype not in STORED_AS:
            return None
        stored = np.dtype(STORED_AS[dtype])
        values = np.frombuffer(self.bytes_at(start, prod(shape) * stored.itemsize), stored)
        return (values.astype(np.uint32) << 16).view(np.float32) if dtype == "bfloat16" else values


STORED_AS = {
    **{f"{kind}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{name: name for name in ("bool", "float16", "float32", "float64", "complex64", "complex128")},
    "bfloat16": "uint16",
}


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """Opens only a plain file. A link could lead to a file that the sandbox hides, and a pipe would hang."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(f"{path} is no plain file")
        yield file
