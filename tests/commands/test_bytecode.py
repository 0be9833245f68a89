"""What a sandboxed run imports is compiled afterwards, from the environment's own sources."""

from pathlib import Path

import pytest
from support.guards import needs_sandbox
from support.index import FakeIndex

import repro
from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.builds.pythons.bytecode import write_bytecode
from repro.progress import Progress


@pytest.fixture
def environment(tmp_path, monkeypatch):
    with FakeIndex() as index:
        index.add_torch("2.0.0", files={"torch/lazy.py": "print('lazy')", "torch/unused.py": ""})
        for name, value in index.variables(tmp_path / "cache").items():
            monkeypatch.setenv(name, value)
        (tmp_path / "work").mkdir()
        monkeypatch.chdir(tmp_path / "work")
        provider = Provider(BuildOptions(), Progress())
        with provider.environment(provider.find("2.0.0")) as opened:
            yield opened


def compiled(folder):
    return {path.name.partition(".")[0] for path in folder.rglob("*.pyc")}


@needs_sandbox
def test_a_second_sandboxed_run_finds_bytecode(environment):
    Path("bug.py").write_text("import torch.lazy, os\nprint(os.path.exists(torch.lazy.__cached__))")
    outputs = [repro.run("bug.py", torch="2.0.0", sandbox=True).results[0].output for _ in range(2)]
    assert outputs == ["lazy\nFalse", "lazy\nTrue"]
    assert "unused" not in compiled(environment.roots[0])


def test_nothing_outside_the_environment_is_compiled(environment, tmp_path):
    Path("mine.py").write_text("")
    climbing = f"{environment.roots[0]}/../../../work/mine.py"
    assert Path(climbing).exists()
    write_bytecode(environment, [str(tmp_path / "work/mine.py"), climbing, 7])
    assert compiled(tmp_path / "work") == set()
