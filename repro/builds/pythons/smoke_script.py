"""A script that tests a new environment: it imports torch, computes a gradient, and prints versions.

It runs on Python 3.7 or later, as `smoke_script.py FOLDER [compile]`. FOLDER caches bytecode by the hash of
its source, since a first import is mostly compiling and neighbouring releases share most of their source.
With `compile`, the script skips the test and compiles the files in a JSON list on standard input.
"""

from __future__ import annotations

import _imp
import contextlib
import gc
import hashlib
import importlib
import json
import marshal
import os
import platform
import sys
from importlib.machinery import SourceFileLoader
from typing import Any


def share_compiled_code(folder: str) -> None:
    compile_source = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, source: bytes, path: str, *more: Any, **options: Any) -> Any:
        shared = os.path.join(folder, hashlib.sha256(sys.version.encode() + source).hexdigest())
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError), open(shared, "rb") as file:
            digest, data = file.read(32), file.read()
            if digest == hashlib.sha256(data).digest():
                code = marshal.loads(data)
                _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
                return code
        code = compile_source(loader, source, path, *more, **options)
        data = marshal.dumps(code)
        with contextlib.suppress(OSError), open(shared, "wb") as output:
            output.write(hashlib.sha256(data).digest() + data)
        return code

    os.makedirs(folder, exist_ok=True)
    setattr(SourceFileLoader, "source_to_code", source_to_code)  # noqa: B010


def compile_listed() -> None:
    for path in json.load(sys.stdin):
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            SourceFileLoader("", path).get_code("")


def check() -> None:
    torch = importlib.import_module("torch")
    if hasattr(torch, "autograd"):
        x = torch.ones(2, 2, requires_grad=True)
        x.mm(x).sum().backward()
        assert x.grad.tolist() == [[4, 4], [4, 4]], "a 2 x 2 gradient is wrong"
        torch.cuda.is_available()
    try:
        numpy = importlib.import_module("numpy.version").version
    except ImportError:
        numpy = None
    git_version = getattr(getattr(torch, "version", None), "git_version", None)
    print(
        "\n" + json.dumps([str(torch.__version__), platform.python_version(), numpy, git_version]), flush=True
    )
    os._exit(0)


if __name__ == "__main__":
    gc.disable()
    share_compiled_code(sys.argv[1])
    (compile_listed if sys.argv[2:] else check)()
