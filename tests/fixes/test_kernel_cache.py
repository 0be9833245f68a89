import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from repro.fixes import _native

from repro.builds.cache.location import cache_root


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "kernels"


@pytest.fixture
def answer(tmp_path, cache):
    """Builds a tiny kernel, and calls it."""
    source = tmp_path / "kernel.cpp"
    source.write_text('extern "C" __attribute__((visibility("default"))) int answer() { return 42; }')

    def call():
        return _native.load(str(source), torch.device("cpu"), may_fuse=False).answer()

    call.source = source
    return call


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Makes a shell script the compiler."""

    def install(script):
        path = tmp_path / "compiler.sh"
        path.write_text(script)
        monkeypatch.setenv("CXX", f"sh {path}")

    return install


@pytest.mark.parametrize("variables", [{}, {"XDG_CACHE_HOME": "/elsewhere"}, {"REPRO_CACHE_DIR": "~/mine"}])
def test_it_lies_in_the_tools_cache(monkeypatch, variables):
    for name in ("REPRO_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert _native._cache_folder().resolve() == cache_root() / "kernels"


def test_a_cached_kernel_needs_no_compiler(answer, compiler):
    assert answer() == 42
    compiler("exit 1")
    assert answer() == 42


def test_a_changed_source_is_built_anew(answer):
    assert answer() == 42
    answer.source.write_text(answer.source.read_text().replace("42", "43"))
    assert answer() == 43


def test_concurrent_builds_leave_only_whole_libraries(answer, cache):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: answer(), range(4))) == [42] * 4
    assert {path.suffix for path in cache.iterdir()} == {".so"}


def test_a_truncated_library_is_never_loaded(answer, cache, tmp_path, monkeypatch):
    answer()
    # In a copy, because this process has the original mapped.
    copy = shutil.copytree(cache, tmp_path / "copy" / "kernels")
    (library,) = copy.iterdir()
    os.truncate(library, 2000)
    monkeypatch.setenv("REPRO_CACHE_DIR", str(copy.parent))
    assert answer() == 42


def test_a_killed_build_harms_nothing_and_is_swept(answer, cache, compiler, monkeypatch):
    compiler('for last; do :; done; echo half > "$last"; kill -9 $PPID')
    build = (
        "import sys, torch; from repro.fixes._native import load;"
        "load(sys.argv[1], torch.device('cpu'), may_fuse=False)"
    )
    assert subprocess.run([sys.executable, "-c", build, answer.source]).returncode == -signal.SIGKILL
    (abandoned,) = cache.iterdir()
    os.utime(abandoned, (0, 0))
    monkeypatch.delenv("CXX")
    assert answer() == 42
    assert not abandoned.exists()


def test_a_cache_that_cannot_be_made_is_done_without(answer, cache):
    cache.parent.write_text("a file in the way")
    assert answer() == 42


def test_a_full_cache_is_done_without(answer, cache, compiler):
    compiler(
        f'case "$*" in *{cache}*) echo "error: No space left on device" >&2; exit 1;; esac; exec c++ "$@"'
    )
    assert answer() == 42
    assert not list(cache.iterdir())


def test_a_failing_compiler_is_quoted(answer, compiler):
    compiler("echo 'In file x:' >&2; echo 'fatal error: no cmath' >&2; exit 1")
    with pytest.raises(_native.BuildError, match="fatal error: no cmath; set CXX"):
        answer()
