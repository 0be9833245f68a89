"""Hooks `import torch` in the user's code, to set the random seed, apply fixes and report torch's version."""

from __future__ import annotations

import importlib.util
import os
import random
import sys
from contextlib import ExitStack, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

from .fixing import patch_in
from .gpu import drew_unseeded
from .messages import Facts
from .supervisor import Run


class TorchWatch:
    def __init__(self) -> None:
        self.torch: Any = None
        self.target_started = False
        self.generator_at_start: Any = None
        self.patches = ExitStack()

    def follow(self, run: Run) -> None:
        self.run = run
        sys.meta_path.insert(0, self)

    def follow_fork(self, run: Run) -> None:
        """In a new fork, reports torch as imported, and reseeds so that forks draw different numbers."""
        self.run = run
        self._send_imported()
        with suppress(AttributeError):
            self.torch.default_generator.manual_seed(int.from_bytes(os.urandom(7), "big"))
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        place = sys.meta_path.index(self)
        del sys.meta_path[place]
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(place, self)
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = self._watched(spec.loader.exec_module)  # type: ignore[method-assign, assignment]
        return spec

    def before_target(self) -> None:
        self.target_started = True
        if self.run.request.seed is not None:
            random.seed(self.run.request.seed)
        if self.torch is not None:
            self._prepare()

    def seed(self) -> None:
        seed = self.run.request.seed
        if seed is not None:
            random.seed(seed)
            self._seed_torch(seed)

    def after_target(self) -> Facts:
        """Returns torch's thread count, CPU and GPU, and whether the run drew unseeded random numbers.

        It is called last, since asking starts thread pools that the user's code may want to size itself.
        """
        torch, source = self.torch, self.run.request.source
        printable = [sys.version, _ask(lambda: torch.version.git_version)]
        # Listed versions are masked when outputs are compared. CUDA's and cuDNN's look like ordinary numbers,
        # so they are listed only if the script's source mentions them.
        if "version.cuda" in source:
            printable.append(_ask(lambda: torch.version.cuda))
        if "cudnn.version" in source and self.run.request.whole:
            printable.append(_ask(lambda: torch.backends.cudnn.version()))
        before, after = self.generator_at_start, self._generator()
        is_unseeded = before and after and before[0] == after[0]
        return Facts(
            # torch 1.0.0 reports one thread, however many it uses.
            threads=_ask(lambda: None if torch.__version__ == "1.0.0" else int(torch.get_num_threads())),
            cpu_capability=_ask(lambda: str(torch.backends.cpu.get_cpu_capability())),
            gpu=_ask(lambda: torch.cuda.get_device_name(0) if torch.cuda._initialized else None),
            gpus=_ask(lambda: torch.cuda.device_count() if torch.cuda.is_available() else 0)
            if self.run.request.counts_gpus
            else None,
            random=bool(is_unseeded and (before[1] != after[1] or _ask(drew_unseeded))),
            versions=[str(version) for version in printable if version],
        )

    def _watched(self, execute: Callable[[ModuleType], None]) -> Callable[[ModuleType], None]:
        def exec_module(module: ModuleType) -> None:
            self.run.send(Facts(importing=True))
            execute(module)
            self.torch = module
            if self in sys.meta_path:
                sys.meta_path.remove(self)
            self._send_imported()
            if self.target_started:
                self._prepare()

        return exec_module

    def _send_imported(self) -> None:
        version = str(getattr(self.torch, "__version__", ""))
        self.run.send(Facts(importing=False, torch_version=version, torch_file=self.torch.__file__))

    def _prepare(self) -> None:
        request = self.run.request
        if request.seed is not None:
            self._seed_torch(request.seed)
        else:
            self.generator_at_start = self._generator()
        if request.fixed and request.kind not in ("list", "check"):
            patch_in(self.torch, self.run, self.patches)

    def _seed_torch(self, seed: int) -> None:
        _ask(lambda: self.torch.manual_seed(seed))
        _ask(lambda: importlib.import_module("numpy.random").seed(seed))

    def _generator(self) -> Any:
        return _ask(lambda: (self.torch.initial_seed(), self.torch.get_rng_state().tolist()))


def _ask(question: Callable[[], Any]) -> Any:
    """Returns `question()`, or None if it raises, as it does on a release that lacks the API."""
    try:
        return question()
    except Exception:
        return None
