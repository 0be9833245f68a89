import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.conformance import checks_for
from support.conformance.common import run_on_path

from repro import fixes
from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.progress import Progress

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_conforms(interpreter, paths, **variables):
    done = subprocess.run(
        [interpreter, "-m", "support.conformance", *paths],
        cwd=Path(__file__).parents[1],
        # Idle OpenMP threads would spin, and take the cores from the other tests.
        env={**os.environ, "OMP_WAIT_POLICY": "PASSIVE", **variables},
        capture_output=True,
        text=True,
    )
    count = sum(len(checks_for(path)) for path in paths)
    assert f": {count} passed, 0 failed" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("name", checks_for("portable"))
def test_this_torch(name, route):
    if name not in checks_for(route[1]):
        pytest.skip("it has only the portable path")
    run_on_path(checks_for(route[1])[name], fixes, *route)


def test_cpp_without_avx2():
    assert_conforms(sys.executable, ["cpp"], ATEN_CPU_CAPABILITY="default")


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is for Linux")
def test_triton_in_its_interpreter():
    assert_conforms(sys.executable, ["triton"], TRITON_INTERPRET="1", CUDA_VISIBLE_DEVICES="")


@pytest.mark.releases
@pytest.mark.parametrize("version", ["1.0.0", "1.6.0"])
def test_old_release(version):
    provider = Provider(BuildOptions(), Progress())
    with provider.environment(provider.find(version)) as environment:
        assert_conforms(environment.interpreter, ["portable", "cpp"], **environment.variables)
