import io
import sys
from dataclasses import replace

import pytest

from repro.cli.consent import confirm
from repro.errors import UsageError
from repro.targets.model import Script

REPORT = Script(
    name="bug.md",
    source="x = '[red]\x1b[2J\u202e'\n",
    untrusted=True,
    version_hint="1.6.0",
    edits=("added `import torch`",),
    packages=("einops",),
)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_code_is_shown_as_inert_text(capsys):
    confirm({REPORT: "prints nan"}, yes=True, sandbox_problem="bubblewrap is not installed")
    out, err = capsys.readouterr()
    assert out == ""
    assert "1 | x = '[red]\\x1b[2J\\u202e'\n" in err
    for fact in (
        "added `import torch`",
        "1.6.0",
        "bad if it prints nan",
        "--with einops",
        "No sandbox: bubblewrap is not installed",
    ):
        assert fact in err


def test_a_piped_yes_is_not_consent(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(UsageError, match=r"no terminal.*--yes"):
        confirm({REPORT: "prints nan"}, yes=False, sandbox_problem=None)


def test_it_asks_once_and_only_yes_agrees(monkeypatch):
    monkeypatch.setattr(sys, "stdin", Terminal("Y\nno\n\n"))
    monkeypatch.setattr(sys, "stderr", Terminal())
    confirm({REPORT: "fails", replace(REPORT, name="other.md"): "fails"}, yes=False, sandbox_problem=None)
    assert sys.stderr.getvalue().count("Run it?") == 1
    for _ in ("no", "nothing", "end of input"):
        with pytest.raises(UsageError, match=r"Nothing was run.*--yes"):
            confirm({REPORT: "prints nan"}, yes=False, sandbox_problem=None)
