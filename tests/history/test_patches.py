import pytest
from support.history import History

from repro.history.patches import CannotPatchError, PythonChange, merged, python_change
from repro.history.repository import Repository


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "pytorch")
    history.commit("Start", {"torch/a.py": "one\n\n"})
    return history


def test_tests_and_docs_do_not_count(history):
    others = [
        "test/cpp/a.cpp",
        "docs/a.py",
        "torch/testing/_internal/a.py",
        "torch/_torch_docs.py",
        "torch/a.pyi",
    ]
    sha = history.commit("Edit", {"torch/a.py": "two", "torch/testing/b.py": "", **dict.fromkeys(others, "")})
    assert python_change(Repository(history.path), sha) == PythonChange(
        {"torch/a.py": b"one\n\n", "torch/testing/b.py": None},
        {"torch/a.py": b"two", "torch/testing/b.py": b""},
    )


@pytest.mark.parametrize("path", ["aten/a.cpp", "tools/autograd/gen.py", "torch/_inductor/prefix.h"])
def test_anything_else_needs_a_build(history, path):
    sha = history.commit("Edit", {"torch/a.py": "two\n", path: ""})
    with pytest.raises(CannotPatchError, match=path):
        python_change(Repository(history.path), sha)


@pytest.mark.parametrize(
    ("own", "before", "after"),
    [(b"c\n", b"a\n", b"b\n"), (None, b"a\n", b"b\n"), (b"c\n", None, b"b\n"), (b"c\n", b"a\n", None)],
)
def test_a_change_is_never_half_applied(history, own, before, after):
    change = PythonChange(
        {"torch/a.py": b"", "torch/b.py": before}, {"torch/a.py": b"x", "torch/b.py": after}
    )
    with pytest.raises(CannotPatchError, match=r"torch/b\.py"):
        merged(Repository(history.path), change, {"torch/a.py": b"", "torch/b.py": own})
