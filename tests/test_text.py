import pickle
import re
import subprocess
import sys
import zlib

import pytest

from repro.errors import UsageError
from repro.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["é", "25°", "✓", "🐛", "日本", "~{ab~}", "\x1b[31mError\x1b[0m"])
def test_short_unicode(mark, encoding):
    text = f"# {mark}\r\nx = 1\r\n"
    assert decode(text.encode(encoding), "a.py") == "\ufeff" * (encoding == "utf-8-sig") + text


def test_a_short_report_saved_by_windows():
    text = "The café model gives “nan” at 90° — the error is ±0.5.\n\n    torch.ones(3).sum()\n"
    assert decode(text.encode("cp1252"), "a.md") == text


def test_a_tiny_one_is_read_rightly_or_refused():
    refused = 0
    for mark in ("é", "café", "25°", "±0.5", "“nan”", "—", "Größe", "µs", "€5", "…", "señal", "½", "«x»"):
        for text in (f"# {mark}\nx = 1\n", f"```python\nimport torch\nprint('{mark}')\n```\n"):
            assert decode(text.encode("cp1252"), "a.md", exact=False) == text
            try:
                assert decode(text.encode("cp1252"), "a.md") == text
            except UsageError as error:
                refused += 1
                assert re.match(r"a\.md is not UTF-8.*Windows-1252.*Save it as UTF-8", str(error))
    assert refused < 13


@pytest.mark.parametrize(("encoding", "mark"), [("iso-8859-15", "€"), ("cp437", "é"), ("gbk", "中")])
def test_a_coding_line(encoding, mark):
    text = f"# -*- coding: {encoding} -*-\nx = '{mark}'\n"
    assert decode(text.encode(encoding), "a.py") == text


@pytest.mark.parametrize("data", [bytes(100), pickle.dumps([1.5] * 9), zlib.compress(bytes(range(256)))])
def test_binary_is_refused(data):
    with pytest.raises(UsageError, match=r"a\.md is not text"):
        decode(data, "a.md")


def test_the_built_in_catalogue_loads_no_detector():
    code = "import sys, repro.targets.catalogue.entries as e; e.load_catalogue(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True, check=True)
    assert "chardet" not in loaded.stdout.split()


def test_a_doubt_between_encodings_that_agree_is_no_doubt():
    text = "# Wrong sum\n\nLe résultat est nan\n\n```python\nimport torch\nprint(torch.ones(3).sum())\n```\n"
    assert decode(text.encode("cp1252"), "a.md") == text
