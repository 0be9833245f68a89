"""`repro writeup`: what it replaces, what it leaves alone, and the write-ups that are committed."""

import csv
import re
from pathlib import Path

import pytest
from support.documents import check, row, run_result

from repro.commands.new import create_entry
from repro.commands.options import WriteupOptions
from repro.commands.plot.saved_result import read_result
from repro.commands.writeup import command as writeup
from repro.commands.writeup.markers import SECTIONS, fill_sections, read_writeup
from repro.errors import NoAnswerError, UsageError
from repro.model.recipe import Recipe
from repro.render.markdown.writeup import writeup_sections
from repro.targets.catalogue.entries import load_catalogue, load_entry
from repro.targets.catalogue.expected import expects_bug

PATH = Path("README.md")
TEXTS = {name: f"new {name} \\1" for name in SECTIONS}
RESULT = run_result(row("1.0.0", [check(1000, [0, 0])]), row("1.1.0", [check(1000, [7, 9])]))
WRITTEN_UP = [entry for entry in load_catalogue().values() if entry.path.with_name("result.json").exists()]


@pytest.fixture
def entry(tmp_path):
    create_entry("mine", tmp_path, None)
    return load_entry("mine", [tmp_path])


def files_of(entry):
    return {path.name: path.read_bytes() for path in entry.path.parent.iterdir()}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_what_is_between_markers_changes(tmp_path, newline):
    def text(body):
        lines = (
            f"\ufeffCafé `<!-- repro:setup -->`  \n<!-- repro:curves -->\n{body}\n<!-- /repro:curves -->\nend"
        )
        return lines.replace("\n", newline)

    (tmp_path / PATH).write_bytes(text("old").encode())
    filled = fill_sections(read_writeup(tmp_path / PATH), PATH, TEXTS)
    assert filled == text("\nnew curves \\1\n") == fill_sections(filled, PATH, TEXTS)


def test_prose_without_markers_gets_every_section_after_it():
    filled = fill_sections("Mine.", PATH, TEXTS)
    assert filled.startswith("Mine.\n")
    assert re.findall(r"new (\w+)", filled) == list(SECTIONS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n<!-- repro:curves -->\nprose\n<!-- repro:setup -->\n<!-- /repro:setup -->", "line 2.*not closed"),
        ("<!-- /repro:curves -->", "closes nothing"),
        ("<!-- repro:curve -->\n<!-- /repro:curve -->", "not a known section"),
    ],
)
def test_markers_that_could_swallow_prose_are_refused_before_measuring(entry, text, message):
    entry.path.with_name("README.md").write_text(text)
    with pytest.raises(UsageError, match=message):
        writeup.require_rewritable(entry)


def test_a_users_text_cannot_end_a_section_or_a_cell():
    result = run_result(row("1.0.0", [check(1000, [1], figures={"why": "a|b\n<!-- /repro:figures -->"})]))
    assert "| a\\|b \\<!-- /repro:figures --\\> |" in writeup_sections(result, result, Recipe(""))["figures"]


def test_a_failed_download_stops_it(entry, monkeypatch):
    partial = run_result(*RESULT.results, problems=["Cannot fetch 1.2.0."])
    monkeypatch.setattr(writeup, "run_matrix", lambda *_: partial)
    with pytest.raises(NoAnswerError, match=r"unchanged\. Cannot fetch 1\.2\.0"):
        writeup.measure(entry, [], None, WriteupOptions())


@pytest.mark.parametrize(("count", "swept"), [(3, 3), (9, 1)])
def test_every_build_gets_curves_unless_there_are_many(entry, monkeypatch, count, swept):
    rows = [row(f"1.{minor}.0", [check(1000, [1])]) for minor in range(count)]
    monkeypatch.setattr(writeup, "run_matrix", lambda _, points, *__: run_result(*points))
    assert writeup.measure(entry, rows, None, WriteupOptions())[1].results == tuple(rows[-swept:])


def test_an_interruption_while_drawing_changes_no_file(entry, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = files_of(entry)
    monkeypatch.setattr(writeup, "draw_curves", interrupt)
    with pytest.raises(KeyboardInterrupt):
        writeup.rewrite(entry, RESULT, RESULT, Recipe(""))
    assert files_of(entry) == before


@pytest.mark.parametrize("entry", WRITTEN_UP, ids=lambda entry: entry.name)
def test_a_committed_writeup_shows_its_own_data(entry):
    curves = read_result(entry.path.with_name("result.json"))
    assert (
        writeup_sections(curves, curves, Recipe(""))["curves"]
        in entry.path.with_name("README.md").read_text()
    )


@pytest.mark.parametrize("entry", WRITTEN_UP, ids=lambda entry: entry.name)
def test_expected_releases_are_those_that_were_measured(entry):
    with entry.path.with_name("timeline.csv").open() as file:
        lines = [line for line in csv.DictReader(file) if line["status"] in ("measured", "crashed")]
    assert lines
    for line in lines:
        releases = entry.expected.get(line["check"], {}).get(line["device"])
        if line["implementation"] == "stock" and releases:
            assert expects_bug(releases, line["version"]) == (line["errors"] != "0"), line


def test_an_error_that_is_not_finite_is_bad_in_stock_and_in_a_fix(entry):
    def measured(name, implementation, error):
        wrong = [int(error is None)]
        return check(
            1000, wrong, name=name, implementation=implementation, total=1, tolerance=0.1, error=error
        )

    errors = [("a", "stock", None), ("a", "fixed", None), ("b", "stock", 0.0), ("b", "fixed", 0.0)]
    result = run_result(row("2.5.1", [measured(*one) for one in errors]))
    writeup.rewrite(entry, result, result, Recipe(""))
    assert "| 2.5.1 | NaN or inf | off by 0 | bad |" in entry.path.with_name("README.md").read_text()
