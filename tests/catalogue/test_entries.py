"""Finding entries, reading issue.toml, and recognising a user's own reproducer."""

from dataclasses import replace

import pytest
from support.documents import check

from repro.errors import UsageError
from repro.targets.catalogue.entries import (
    disagreements,
    entry_names,
    load_catalogue,
    load_entry,
    reproducer_from_file,
)
from repro.targets.catalogue.expected import expects_bug

SOURCE = "raise SystemExit('never run')\nCHECKS = {'exact': print}\n"
METADATA = """\
schema = 1
title = "Café sums"
size_name = "rows"
default_size = 1000
sizes = [1e3, 10]
[expected]
exact = { cpu = ">=1.3,<1.6" }
"""


@pytest.fixture
def entry(tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / "reproducer.py").write_text(SOURCE)
    (folder / "issue.toml").write_text(METADATA)
    return folder


def test_a_users_entry_stands_beside_the_built_in_ones(entry):
    catalogue = load_catalogue([entry.parent])
    assert {"mine", "multinomial-offbyone"} <= set(catalogue)
    assert catalogue["mine"].sizes == (10, 1000)
    assert load_entry("mine", [entry]) == catalogue["mine"]


def test_a_users_entry_replaces_a_built_in_one_of_its_name(entry):
    entry.rename(entry.with_name("remainder-nan"))
    assert load_entry("remainder-nan", [entry.parent]).title == "Café sums"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_metadata_is_read_however_it_was_saved(entry, encoding):
    (entry / "issue.toml").write_text(METADATA, encoding=encoding, newline="\r\n")
    assert load_entry("mine", [entry.parent]).title == "Café sums"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("schema = 1", "schema = 2", "schema is 2, but this repro reads 1"),
        ("schema = 1", "", "schema is missing"),
        ("title", "titel", "titel is not a known key. Did you mean title?"),
        ('"rows"', "3", "size_name must be some text"),
        ('"rows"', "rows", "not valid TOML.*line 3"),
        ("= 1000", "= true", "default_size must be a whole number from 1, not True"),
        ("[1e3, 10]", "[10, 0]", r"sizes must be a list of whole numbers from 1.*not \[10, 0\]"),
        ("[1e3, 10]", "[1.5]", "sizes must be a list of whole numbers"),
        ("[1e3, 10]", "[nan]", "sizes must be a list of whole numbers"),
        ('"rows"', '" "', "size_name must be some text"),
        ("[1e3, 10]", "[inf]", "sizes must be a list of whole numbers"),
        ("[1e3, 10]", "[]", "sizes must be a list"),
        ("sizes", 'upstream = "https://a"\nsizes', "upstream must be a list"),
        ("sizes", "upstream = [17950]\nsizes", "upstream must be a list of links"),
        ("exact =", "exakt =", "expected.exakt is not a known check.*Did you mean exact?"),
        ("cpu =", "tpu =", "expected.exact.tpu is not a known device"),
        ('{ cpu = ">=1.3,<1.6" }', '">=1.3"', "expected.exact must be a table by device"),
        (">=1.3,<1.6", "1.3 to 1.6", "expected.exact.cpu must be"),
        (">=1.3,<1.6", "", "expected.exact.cpu must be"),
        ('">=1.3,<1.6"', "1.3", "expected.exact.cpu must be"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_cause(entry, old, new, message):
    (entry / "issue.toml").write_text(METADATA.replace(old, new))
    with pytest.raises(UsageError, match=f"mine/issue.toml.*{message}"):
        load_entry("mine", [entry.parent])


def test_a_broken_entry_costs_only_itself(entry):
    (entry / "issue.toml").unlink()
    assert "mine" in entry_names([entry.parent])
    assert load_entry("remainder-nan", [entry.parent]).size_name == "elements"
    with pytest.raises(UsageError, match=r"has no issue\.toml"):
        load_entry("mine", [entry.parent])


@pytest.mark.parametrize(("source", "message"), [("x = 1", "has no CHECKS"), ("x = (", "not valid Python")])
def test_an_entrys_source_must_define_checks(entry, source, message):
    (entry / "reproducer.py").write_text(source)
    with pytest.raises(UsageError, match=message):
        load_entry("mine", [entry.parent])


def test_an_unknown_name_or_folder_gets_advice(tmp_path):
    with pytest.raises(UsageError, match="Did you mean multinomial-offbyone"):
        load_entry("multinomial-off-by-one")
    with pytest.raises(UsageError, match=r"Cannot read the catalogue .*absent"):
        entry_names([tmp_path / "absent"])


@pytest.mark.parametrize(
    "source",
    [
        "x = 1",
        "CHECKS = [1]",
        "CHECKS = {'a': 1}",
        "def f():\n    CHECKS = {'a': f}",
        "'CHECKS = {}'",
        "x = (",
    ],
)
def test_an_ordinary_script_is_not_a_reproducer(tmp_path, source):
    assert reproducer_from_file(tmp_path / "bug.py", source, "bug.py") is None


@pytest.mark.parametrize(
    ("constants", "described"),
    [
        ("", ("size", 10_000, (10, 100, 1000, 10_000))),
        ("DEFAULT_SIZE = 64", ("size", 64, (1, 6, 64))),
        ("SIZE_NAME: str = 'rows'\nSIZES = (10**3, int(1e1), 1e2)", ("rows", 1000, (10, 100, 1000))),
    ],
)
def test_a_single_file_describes_itself(entry, constants, described):
    found = reproducer_from_file(entry / "other.py", f"{SOURCE}{constants}", "other.py")
    assert (found.size_name, found.default_size, found.sizes) == described


@pytest.mark.parametrize("constant", ["SIZES = []", "DEFAULT_SIZE = None", "SIZE_NAME = 3"])
def test_a_wrong_constant_is_named(tmp_path, constant):
    with pytest.raises(UsageError, match=f"bug.py: {constant.split()[0]} must be"):
        reproducer_from_file(tmp_path / "bug.py", f"{SOURCE}{constant}", "bug.py")


def test_a_constant_that_must_be_run_is_refused(tmp_path):
    with pytest.raises(UsageError, match="SIZES is read without running the file"):
        reproducer_from_file(tmp_path / "bug.py", f"{SOURCE}SIZES = list(range(9))", "bug.py")


def test_a_reproducer_file_uses_its_metadata_and_its_declared_packages(entry):
    source = f'# /// script\n# dependencies = ["scipy"]\n# ///\n{SOURCE}'
    found = reproducer_from_file(entry / "reproducer.py", source, "x")
    assert (found.title, found.requirements) == ("Café sums", ("scipy",))


@pytest.mark.parametrize(
    ("releases", "version", "answer"),
    [
        (">=1.3.0", "1.10.0", True),
        (">=1.3.0", "1.2.0", False),
        ("<1.1 or ==2.0.*", "2.0.1", True),
        ("<1.1 or ==2.0.*", "1.5.0", False),
        ("none", "2.5.1", False),
        (">=1.3.0", "2.6.0.dev20241001", True),
        (">=2.0", "2.0.0.dev20230101", None),
        ("<1.6.0", "1.6.0a0", None),
        ("<1.6.0", "0a159b0a3a", None),
        ("all", "0a159b0a3a", True),
    ],
)
def test_expected_ranges(releases, version, answer):
    assert expects_bug(releases, version) is answer


@pytest.mark.parametrize(
    ("version", "result", "line"),
    [
        ("1.5.0", check(1000, [3]), None),
        ("1.5.0", check(1000, "crashed"), None),
        ("1.5.0", check(1000, "skipped"), None),
        ("1.5.0", check(1000, [0]), "exact on cpu has 0 errors in 1,000, but should fail on 1.5.0"),
        ("2.0.0", check(1000, [3]), "exact on cpu has 3 errors in 1,000, but should pass on 2.0.0"),
        ("2.0.0", check(1000, "crashed"), "exact on cpu crashed (SIGSEGV), but should pass on 2.0.0"),
        ("2.0.0", check(10, [3]), None),
        ("2.0.0", check(1000, [3], device="cuda"), None),
        ("2.0.0", check(1000, [3], implementation="fixed"), None),
    ],
)
def test_disagreements(entry, version, result, line):
    reproducer = load_entry("mine", [entry.parent])
    expected = [f"{line} (expected bad: >=1.3,<1.6)"] if line else []
    assert disagreements(reproducer, version, [result]) == expected
    assert disagreements(replace(reproducer, expected={}), version, [result]) == []
