import io
import os
import sys

import pytest

from repro.errors import UsageError
from repro.targets.load import expand, load_target
from repro.targets.model import Reproducer
from repro.text import SIZE_LIMIT, read_text

SCRIPT = 'import torch\n\n\ndef f():\n    x = "a\xa0b"\n    return x\n'
LINES = SCRIPT.splitlines(keepends=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r").encode("utf-16"),
        SCRIPT.replace(" ", "\xa0").encode(),
        SCRIPT.replace("    return", "\treturn").encode(),
        "".join(f"  {line}" for line in LINES).encode(),
        "".join(f"> {line}" for line in LINES).encode(),
    ],
)
def test_a_script_reads_alike_however_it_was_saved(saved, folder):
    (folder / "repro.py").write_bytes(saved)
    script = load_target("./repro.py")
    assert (script.name, script.source, script.path) == ("./repro.py", SCRIPT, folder / "repro.py")
    assert not script.untrusted


@pytest.mark.parametrize(
    "source", ["if 1:\n\tx = 1  # a\xa0b\n", "x = 1.cuda(\n", "x = torch.ones(1).cuda()\nx\n"]
)
def test_a_script_is_otherwise_left_alone(source, folder):
    (folder / "bug.py").write_text(source, encoding="utf-8")
    script = load_target("bug.py", device="cpu")
    assert (script.source, script.edits) == (source, ())


def test_a_coding_line_is_honoured(folder):
    (folder / "bug.py").write_bytes("# coding: koi8-r\nx = 'я'\n".encode("koi8-r"))
    assert "'я'" in load_target("bug.py").source


def test_a_legacy_encoding(folder):
    text = "Привет, после обновления результат вычисления стал совершенно другим.\n"
    (folder / "a.txt").write_bytes(text.encode("cp1251"))
    assert read_text(folder / "a.txt") == text


def test_requirements_leave_out_torch(folder):
    (folder / "bug.py").write_text(
        '# /// script\n# dependencies = ["Torch==2.1", "einops>=0.7"]\n# ///\nx = 1\n'
    )
    assert load_target("bug.py").requirements == ("einops>=0.7",)


def test_pytest_id(folder):
    (folder / "test_x.py").write_text("def test_y(): pass\n")
    script = load_target("test_x.py::TestA::test_y[a::b]")
    assert (script.path.name, script.test) == ("test_x.py", "TestA::test_y[a::b]")


def test_catalogue_name():
    assert isinstance(load_target("multinomial-offbyone"), Reproducer)


def test_standard_input_is_a_report(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("torch.ones(1)".encode("utf-16"))))
    script = load_target("-")
    assert script.untrusted
    assert script.source == "import torch\n\nprint(torch.ones(1))\n"


@pytest.mark.parametrize(
    ("reference", "content", "message"),
    [
        ("gone.py", None, "There is no file gone.py"),
        ("multinomial-ofbyone", None, "Did you mean multinomial-offbyone"),
        ("", None, "neither a file nor"),
        ("x" * 5000, None, "neither a file nor"),
        (".", None, "is a folder"),
        ("a.py", b"\n", "is empty"),
        ("a.md::test", b"x", "not a pytest id"),
        ("a.md", bytes(range(256)) * 4, "not text"),
        ("a.md", b"x" * (SIZE_LIMIT + 1), "limit of 1 MB"),
        ("a.py", b"# /// script\n# dependencies = [1]\n# ///\n", "'# /// script' block"),
        ("a.py", b"# /// script\n# dependencies = ['--index-url x']\n# ///\n", "'# /// script' block"),
    ],
    ids=range(11),
)
def test_refusals(reference, content, message, folder):
    if content:
        (folder / reference.partition("::")[0]).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load_target(reference)


def test_expanding_a_folder(folder):
    names = "b.py a.md .x.py README.md __init__.py conftest.py d.json entry/reproducer.py other/c.py"
    for name in names.split():
        (folder / "bugs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "bugs" / name).touch()
    found = [os.path.join("bugs", name) for name in ("a.md", "b.py", "entry")]
    assert expand(["-", "bugs", "bugs/entry", "gone.py"]) == ["-", *found, "bugs/entry", "gone.py"]

    (folder / "empty").mkdir()
    with pytest.raises(UsageError, match="holds no scripts"):
        expand(["empty"])
