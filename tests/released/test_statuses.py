"""The exit statuses that no JSON sample holds already."""

import pytest

STATUSES = [
    (0, "--version"),
    (2, "run passes.py --no-such-flag"),
    (2, "run backlog/no_code.md --torch latest"),
    (2, "run report.md --torch latest"),  # A stranger's code, without --yes.
    (2, "bisect passes.py --bad 9.9.9"),
    (2, "shrink absent.py"),
    (2, "suspects fails.py --repo backlog"),
    (2, "plot passes.py"),
    (2, "new every-key --catalogue catalogue"),
    (2, "writeup absent"),
    (2, "REPRO_HTTP_TIMEOUT=soon envs install 1.9.0"),
    (3, "run fails.py --torch 2.0.0"),
    (3, "plot tallied_checks.py --torch 1.9.0,2.1.0 --sizes 10 --trials 1 --device cpu"),
    (1, "shrink passes.py --torch latest"),
    (0, "run fails.py --torch 2.1.0 --exit-code"),
    (1, "run fails.py --torch 2.2.0 --exit-code"),
    (125, "run fails.py --torch 2.0.0 --exit-code"),
    (125, "run fails.py --torch 1.9.0 --exit-code"),
    (128, "run fails.py --torch 2.1.0,2.2.0 --exit-code"),
    (128, "run fails.py --no-such-flag --exit-code"),
]


@pytest.mark.parametrize(("status", "command"), STATUSES)
def test_exit_status(stage, status, command):
    stage.run(command, status)


@pytest.mark.parametrize("command", ["bisect tallied.py --from 2.2", "shrink tallied.py --torch 2.2"])
def test_ctrl_c_exits_130(stage, command):
    stage.interrupt(f"{command} --jobs 1", at=2)


def test_a_build_is_kept_while_a_run_uses_it(stage):
    def remove():
        result = stage.json("envs remove 2.2.0", status=3)
        assert (result["removed"], [build["version"] for build in result["kept"]]) == ([], ["2.2.0"])

    stage.interrupt("run tallied.py --torch 2.2", at=1, meanwhile=remove)
