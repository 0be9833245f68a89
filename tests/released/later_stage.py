"""The made-up releases and the user's files for what commit 5c7d9e8 added. Like `stage.py`, it is frozen."""

import sysconfig

from released.stage import SAMPLES, TODAY, Stage
from support.index import make_wheel

LATER_SAMPLES = SAMPLES / "5c7d9e8"
ANSWERS = {"2.1.0": 42, "2.2.0": 41}

# Just enough of tensors for `diff`. With the wrong answer, `halve` is wrong in float32.
TORCH = """
import ctypes, os, types

class dtype:
    def __init__(self, name, kind):
        self.name, self.kind = name, kind
    def __repr__(self):
        return "torch." + self.name

float32, float64 = dtype("float32", ctypes.c_float), dtype("float64", ctypes.c_double)
strided, device = object(), type("device", (), {})

class Tensor:
    layout, device, is_sparse, is_cuda, requires_grad = strided, "cpu", False, False, False
    def __init__(self, values, dtype):
        self.values, self.dtype, self.shape = (dtype.kind * len(values))(*values), dtype, (len(values),)
    def __repr__(self):
        return f"tensor({self.tolist()})"
    def tolist(self): return list(self.values)
    def to(self, dtype): return Tensor(self.values, dtype)
    def stride(self): return (1,)
    def numel(self): return len(self.values)
    def element_size(self): return ctypes.sizeof(self.dtype.kind)
    def data_ptr(self): return ctypes.addressof(self.values)
    def storage_offset(self): return 0
    detach = cpu = contiguous = as_strided = lambda self, *_: self

def tensor(values, dtype=float32): return Tensor(values, dtype)
def empty(count, dtype): return Tensor([0] * count, dtype)
def halve(x):
    is_wrong = answer() != 42 and x.dtype is float32
    return Tensor([value / 2 + is_wrong for value in x.values], x.dtype)
def get_num_threads(): return int(os.getenv("OMP_NUM_THREADS", 4))
manual_seed = set_default_dtype = set_num_threads = use_deterministic_algorithms = lambda _: None
randint = is_grad_enabled = lambda *_, **__: False
space = types.SimpleNamespace
nn = space(Parameter=Tensor, Module=type("Module", (), {}))
jit, functional = space(), space(__all__=["halve"])
_C = space(_VariableFunctions=None)
"""

# It writes only in the command that is interrupted. Resuming with --writable would be another job.
COUNT = """\
import os, time
import torch

def is_first_command():
    if "STALL_AT" in os.environ:
        with open(os.environ["TALLY"], "a+") as file:
            print(torch.__version__, file=file)
            file.seek(0)
            count = len(file.readlines())
        if str(count) == os.environ["STALL_AT"]:
            time.sleep(100)
    return "STALL_AT" in os.environ

"""
WHEEL, WHEEL_DATA = make_wheel("mine", "1", {"mine.py": "WANTED = 42\n"}, ["torch==2.1.0"])
LATER_FILES = {
    "halves.py": "import torch\nprint(torch.halve(torch.tensor([2.0, 6.0])))\n",
    "threads.py": "import torch\nprint(torch.get_num_threads() == 1)\n",
    "saves.py": "import torch\nopen('answer.txt', 'w').write(f'{torch.answer()}\\n')\n",
    "loss.py": "import torch\nprint('loss', 100 if torch.answer() == 42 else 300)\n",
    "uses_mine.py": "import mine, torch\nassert torch.answer() == mine.WANTED\n",
    "suite/test_answer.py": "import torch\n\ndef test_right():\n    assert torch.answer() == 42\n\n"
    + "def test_some():\n    assert torch.answer()\n",
    "project/pyproject.toml": "[build-system]\nrequires = []\n"
    + 'build-backend = "backend"\nbackend-path = ["."]\n',
    "project/backend.py": "import shutil\n\ndef build_wheel(folder, *_, **__):\n"
    + f"    shutil.copy({WHEEL!r}, folder)\n    return {WHEEL!r}\n",
    "counted.py": COUNT + "is_first_command()\nassert torch.answer() == 42\n",
    # These two fail only in the command that is interrupted, so each bad run later on is a reused one.
    "once.py": COUNT + "assert not is_first_command()\n",
    "once_checks.py": COUNT
    + "DEFAULT_SIZE = 10\n"
    + "CHECKS = {'right': lambda ops, size, device, seed: (int(is_first_command()), size)}\n",
}


def publish_later(index):
    for version, answer in ANSWERS.items():
        index.add_torch(version, f"def answer(): return {answer}\n{TORCH}")
    # It leads to the pytest that runs these tests.
    libraries = sysconfig.get_path("purelib")
    way_in = f"import sys\nsys.path.append({libraries!r})\ndel sys.modules['pytest']\n"
    way_in += "sys.path.remove(__file__.rpartition('/')[0])\nimport pytest"
    index.add("pytest", "9", {"pytest.py": way_in})


class LaterStage(Stage):
    def __init__(self, folder, index, cache, executable=TODAY):
        super().__init__(folder / "user", index, cache, executable)
        # That commit kept a command's writes private in the parent of its folder too.
        self.tally = self.tally.rename(folder / "tally")
        self.variables["TALLY"] = str(self.tally)
        # Settings of this shell would show in results, and `envs doctor` would ask the real channel.
        self.variables = {name: value for name, value in self.variables.items() if "_THREADS" not in name}
        self.variables["REPRO_CONDA_CHANNEL"] = f"http://{index.host}/conda-forge"
        self.variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        for name, text in LATER_FILES.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)
        (self.folder / "project" / WHEEL).write_bytes(WHEEL_DATA)
