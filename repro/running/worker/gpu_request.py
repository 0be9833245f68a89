"""Stops a run as soon as it looks for a GPU, so that the tool can restart it on a CUDA build of torch."""

from __future__ import annotations

import functools
import os
import sys
from contextlib import suppress
from typing import Any

from .imports import start_up_hook, when_imported

REQUEST_FILE = "wants-gpu"
_QUESTIONS = ("is_available", "device_count", "current_accelerator")
# torch often checks for a GPU for its own purposes, as in each optimizer step, and that is ignored. A check
# from these modules counts, as it is made on the user's behalf.
_ASKS_FOR_THE_USER = ("torch.testing", "torch.utils.data", "torch.serialization", "torch._utils")


def watch_tree(folder: str) -> None:
    """Watches for attempts to use a GPU, in this process and in every Python that it starts."""
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "sitecustomize.py"), "w", encoding="utf-8") as file:
        file.write(start_up_hook("__gpu_request__", folder))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.getenv("PYTHONPATH")]))
    watch(folder)


def watch(folder: str) -> None:
    def wrap_questions(torch: Any) -> None:
        for module in (getattr(torch, name, None) for name in ("cuda", "accelerator")):
            for name in (*_QUESTIONS, "_lazy_init"):
                with suppress(AttributeError):
                    setattr(module, name, _watched(getattr(module, name), name in _QUESTIONS, folder))

    when_imported("torch", wrap_questions)


def _watched(function: Any, is_question: bool, folder: str) -> Any:
    @functools.wraps(function)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        is_library = caller.partition(".")[0] in ("torch", __package__)
        in_passing = is_question and is_library and not caller.startswith(_ASKS_FOR_THE_USER)
        if in_passing or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return function(*arguments, **keywords)
        open(os.path.join(folder, REQUEST_FILE), "w").close()
        os._exit(1)

    return watched
