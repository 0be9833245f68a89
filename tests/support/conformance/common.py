import logging
import os
from contextlib import contextmanager
from unittest import mock

import numpy as np
import torch

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])


@contextmanager
def paths_taken(fixes):
    """The set of paths that the fixes log as running."""
    taken, logger, handler = set(), logging.getLogger(fixes.__name__), logging.Handler()
    handler.emit = lambda record: record.levelno == logging.DEBUG and taken.add(record.args[0].split(".")[-1])
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield taken
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def run_on_path(check, fixes, device, path):
    with mock.patch.dict(os.environ, REPRO_FIXES_PATH=path), paths_taken(fixes) as taken:
        check(fixes, device)
    # Some checks reach no kernel, and some also use a dtype that only the portable path has.
    assert not taken or path in taken, taken


def scaled(size):
    """A problem size that Triton's interpreter, which is very slow, can manage too."""
    interpreted = os.environ.get("REPRO_FIXES_PATH") == "triton" and not torch.cuda.is_available()
    return max(size // 50, 1) if interpreted else size


def array(tensor):
    tensor = tensor.detach().cpu()
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()


def assert_identical(got, expected):
    """Equal in dtype, shape and every bit, but for which NaN."""
    got = array(got) if torch.is_tensor(got) else got
    expected = array(expected) if torch.is_tensor(expected) else np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (got, expected)
    same = ((got == expected) & (np.signbit(got) == np.signbit(expected))) | (
        np.isnan(got) & np.isnan(expected)
    )
    assert same.all(), (np.argwhere(~same)[:5], got[~same][:5], expected[~same][:5])


def outcome(function, *args, **kwargs):
    """The result, or the exception."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return error


def assert_raises(text, function, *args, **kwargs):
    error = outcome(function, *args, **kwargs)
    assert type(error) is RuntimeError and text in str(error), error


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
