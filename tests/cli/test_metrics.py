"""--metric, from the command line."""

import pytest

LEAKS = "import torch\nheld = b'x' * (20 if torch.answer() == 42 else 200) * 10**6\n"


def test_a_table_a_bisection_and_their_pictures(user):
    user.write("leak.py", LEAKS)
    rows = user.json(
        "run", "leak.py", "--metric", "memory", "--torch", "2.0.0,2.1.0,2.2.0", "--out", "table"
    )["results"]
    assert [(row["verdict"], row["runs"]) for row in rows] == [("untestable", 1), ("good", 3), ("bad", 3)]
    assert rows[2]["metric"]["median"] == pytest.approx(200, abs=10)

    words = ("bisect", "leak.py", "--metric", "memory", "--from", "2.1.1", "--to", "2.2.0", "--resume")
    first, again = user.run(*words, "--out", "out").stdout, user.json(*words)
    assert first.startswith("Between 2.1.1 and 2.2.0, ") and "more memory" in first
    assert again["cost"]["runs"] == sum(build["runs"] for build in again["builds"]), "nothing was reused"
    assert all(
        (user.folder / name).read_bytes().startswith(b"\x89PNG")
        for name in ("table/metric.png", "out/timeline.png")
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--metric", "speed"], "number in brackets"),
        (["--metric", "time", "--match", "x"], "Choose one"),
        (["--rtol", "-1"], "0 or more"),
    ],
)
def test_what_is_refused(user, words, message):
    assert message in user.run("bisect", "repro.py", *words, status=2).stderr
