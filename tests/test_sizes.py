import pytest

from repro.errors import UsageError
from repro.sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("0", 0),
        ("3k", 3000),
        ("4.1MB", 4_100_000),
        (" 1.5  GB\n", 1_500_000_000),
        ("2 mib", 2 << 20),
        ("4GiB", 4 << 30),
        ("1Ti", 1 << 40),
    ],
)
def test_a_size_in_words(text, count):
    assert parse_size(text, "--max-size") == count


@pytest.mark.parametrize("text", ["", "lots", "-1GB", "1,5GB", "4PB", "9" * 400], ids=range(6))
def test_anything_else_is_refused_by_name(text):
    with pytest.raises(UsageError, match=r"--max-size is .* such as 500MB"):
        parse_size(text, "--max-size")


def test_sizes_are_shown_in_thousands():
    assert [format_size(size) for size in (2000, 5 * 10**6, 4 << 30)] == ["2 kB", "5 MB", "4.3 GB"]
