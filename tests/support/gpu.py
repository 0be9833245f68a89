"""A stand-in for NVIDIA's driver, and the code that gives the made-up torch a stand-in for CUDA."""

from repro.builds import gpu

CUDA = """
import contextlib, random, time

class Tensor:
    def __init__(self, values=()): self.values = values
    __add__ = mm = sum = lambda self, *_: self
    item = lambda self: 1024
    tolist = lambda self: list(self.values)

def ones(*shape, device="cpu", megabytes=1, seconds=0):
    if device == "cuda":
        cuda._lazy_init()
        cuda.check()
        cuda.held += megabytes * 10**6
        cuda.queued += seconds
    return Tensor()

def rand(device):
    ones(device=device)
    cuda.offset += 4

def manual_seed(number):
    global seed
    seed = number
    cuda.manual_seed(number)

def step():
    cuda.is_available()

def check():
    if cuda.asserted:
        raise RuntimeError("CUDA error: device-side assert triggered")

def synchronize():
    check()
    time.monotonic = lambda clock=time.monotonic, waited=cuda.queued: clock() + waited
    cuda.queued = 0

def start():
    assert cuda.is_available(), "Torch not compiled with CUDA enabled"
    cuda._initialized = True

seed = 2**50
initial_seed, get_rng_state = lambda: seed, Tensor
vars(cuda).update(
    _initialized=False, asserted=False, held=0, queued=0, offset=0, seed=2**51,
    _lazy_init=start, check=check, synchronize=synchronize,
    is_available=lambda: {available}, device_count=lambda: 1, device=lambda _: contextlib.nullcontext(),
    get_device_name=lambda _: "Stand-in", get_device_capability=lambda _: (9, 0),
    get_arch_list=lambda: {kernels!r}.split(), max_memory_allocated=lambda _: cuda.held,
    initial_seed=lambda: cuda.seed, manual_seed=lambda number: vars(cuda).update(seed=number, offset=0),
    get_rng_state=lambda: Tensor([cuda.seed, cuda.offset]), set_rng_state=lambda state: None,
)
"""


def cuda_code(*, available=True, kernels="sm_80 sm_90"):
    return CUDA.format(available=available, kernels=kernels)


def install_driver(monkeypatch, cuda=(12, 8), capability=(9, 0)):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpu, "driver", lambda: gpu.Driver(1, cuda, capability))
