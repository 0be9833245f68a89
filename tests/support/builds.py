"""Helpers for the tests of repro.builds."""

import functools
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

from support.index import torch_files

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.progress import Progress

# Run with a version: installs it, prints its interpreter, and holds it until its input closes.
HOLD = """
import sys
from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.progress import Progress
provider = Provider(BuildOptions(), Progress())
with provider.environment(provider.find(sys.argv[1])) as environment:
    print(provider.spent()[0], flush=True)
    sys.stdin.read()
"""


class Notices(Progress):
    def __init__(self):
        self.lines = []

    def notice(self, message):
        self.lines.append(message)


def make_provider(*envs, **options):
    notices = Notices()
    provider = Provider(BuildOptions(**options), notices, list(map(str, envs)))
    provider.notices = notices.lines
    return provider


def labels(builds):
    return [build.label for build in builds]


def run_in(environment, code):
    command = [environment.interpreter, "-Bc", code]
    return subprocess.run(
        command, env={**os.environ, **environment.variables}, capture_output=True, text=True
    )


def evaluate(provider, version, expression="torch.__version__", imports="torch", **how):
    """What the expression prints in the build's environment."""
    with provider.environment(provider.select(version)[0], **how) as environment:
        done = run_in(environment, f"import {imports}; print({expression})")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def hold(version):
    return subprocess.Popen(
        [sys.executable, "-c", HOLD, version], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def cached(cache):
    return sorted(path.name for path in (cache / "envs-v1").glob("*"))


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def make_venv(prefix, version=None, *, conda=False, code=""):
    """An environment of the user's, with a made-up torch if a version is given."""
    venv.create(prefix, symlinks=True)
    if conda:
        (prefix / "conda-meta").mkdir()
    for name, text in torch_files(version, code).items() if version else ():
        path = site_packages(prefix) / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    return prefix


def site_packages(prefix):
    return prefix / f"lib/python{sysconfig.get_python_version()}/site-packages"


def compile_library(folder, name, source, *flags):
    Path(folder, "source.c").write_text(source)
    command = ["cc", "-shared", "-fPIC", "-o", name, "source.c", f"-Wl,-soname={name}", "-L.", *flags]
    subprocess.run(command, cwd=folder, check=True)
    return Path(folder, name).read_bytes()


LOAD_C = "import ctypes, os\n_C = ctypes.CDLL(os.path.join(os.path.dirname(__file__), '_C.so'))\n"
CUDA_BALLAST_BYTES = 8 << 20


@functools.cache
def cuda_libraries():
    """Real libraries laid out as in a CUDA wheel, and an extension that another package might ship."""
    with tempfile.TemporaryDirectory() as folder:
        build = functools.partial(compile_library, folder)
        Path(folder, "versions").write_text("CUBLAS_12 { global: *; };")
        cublas = "int cudaGetDeviceCount(int *n) { return 0; } int cublasCreate(void) { return 7; }"
        cuda = (
            "int launch(void) { return 5; } int cuda_only_for_extensions(void) { return 6; } long table[4];"
        )
        module = """
            extern int cudaGetDeviceCount(int *), cublasCreate(void), launch(void);
            extern int optional(void) __attribute__((weak));
            extern long table[4];
            int add(int a, int b) { return a + b + table[3] + (optional != 0); }
            int devices(void) { int n; return cudaGetDeviceCount(&n); }
            int on_gpu(void) { return launch() + cublasCreate(); }
        """
        extension = """
            extern int cuda_only_for_extensions(void);
            int cpu(void) { return 3; } int gpu(void) { return cuda_only_for_extensions(); }
        """
        return {
            "torch/lib/libcublas.so.12": build("libcublas.so.12", cublas, "-Wl,--version-script=versions"),
            "torch/lib/libtorch_cuda.so": build("libtorch_cuda.so", cuda) + noise(CUDA_BALLAST_BYTES),
            "torch/filler.bin": noise(3 << 20, 1),
            "torch/_C.so": build(
                "_C.so", module, "-ltorch_cuda", "-l:libcublas.so.12", "-Wl,-rpath,$ORIGIN/lib"
            ),
        }, build("extension.so", extension, "-ltorch_cuda")


def add_cuda_torch(index, version, code="", **details):
    return index.add_torch(version, LOAD_C + code, files=cuda_libraries()[0], **details)
