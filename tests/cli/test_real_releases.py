"""The main paths, on official wheels."""

import pytest
from support.simulation import CASES

pytestmark = pytest.mark.releases


def test_run_shows_stock_beside_fixed(real_user):
    old, new = real_user.json("run", "multinomial-offbyone", "--torch", "1.1.0,2.5.1", "--device", "cpu")[
        "results"
    ]
    assert (old["verdict"], new["verdict"], new["slim"]) == ("good", "bad", True)
    errors = {check["implementation"]: check["errors"] for check in new["checks"] if check["name"] == "exact"}
    assert errors["stock"] > 950
    assert errors["fixed"] == 0


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        ("remainder-precision", "fixed"),
        ("remainder-nan", "introduced"),
        (CASES / "remainder_large_float.py", "changed"),
    ],
)
def test_bisect_finds_what_changed_in_1_6(real_user, target, kind):
    (change,) = real_user.json("bisect", target, "--from", "1.5.1", "--to", "1.6.0")["changes"]
    assert (change["kind"], change["before"], change["after"]) == (kind, "1.5.1", "1.6.0")


def test_a_real_crash_is_bad(real_user):
    result = real_user.json("run", CASES / "batchnorm_empty_crash.py", "--torch", "1.0.0,1.1.0")
    assert [row["verdict"] for row in result["results"]] == ["good", "bad"]
    assert result["results"][1]["detail"].startswith("killed by SIG")
