import pytest
from support.index import FakeIndex

HALF = """
def halve(x):
    if __version__ == "2.2.0":
        raise RuntimeError('"halve_cpu" not implemented for \\'Half\\'')
    return x / 2
def answer():
    if __version__ == "2.0.0":
        import os
        os.abort()
    raise ValueError("no answer") if __version__ == "2.1.0" else KeyError("gone")
"""


@pytest.fixture(scope="package")
def releases(tmp_path_factory):
    with FakeIndex() as index:
        for version in ("2.0.0", "2.1.0", "2.2.0", "2.3.0"):
            index.add_torch(version, HALF)
        yield index.variables(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def write(releases, tmp_path, monkeypatch):
    """Puts a file in the current folder, where 2.2.0 alone of four releases refuses `torch.halve`."""
    for name, value in releases.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_text(text)
        return name

    return write
