"""An entry's own fix.py, from `repro new` to report.md."""

import json


def test_a_users_fix_is_run_timed_and_reported(user):
    user.write("bug.py", "import torch\nassert torch.answer() == 42, 'off by one'\n")
    user.run("new", "mine", "--script", "bug.py", "--catalogue", "bugs")
    reproducer = user.folder / "bugs/mine/reproducer.py"
    reproducer.write_text(reproducer.read_text().replace("torch.manual_seed(seed)", ""))
    run = ("run", "mine", "--catalogue", "bugs", "--torch", "2.2.0", "--device", "cpu")
    shown = user.run(*run).stdout
    assert "no fix" in shown and "failure: off by one" in shown

    user.write("bugs/mine/fix.py", "def answer():\n    return 42\n")
    user.run(*run, "--out", "out")
    stock, fixed = json.loads((user.folder / "out/result.json").read_text())["results"][0]["checks"]
    assert (stock["errors"], fixed["errors"], fixed["fixes"]) == (1, 0, ["answer (fix.py)"])
    assert min(stock["seconds"], fixed["seconds"]) > 0
    report = (user.folder / "out/report.md").read_text()
    assert all(text in report for text in ("failure: off by one", "fixed / stock", "def answer():"))
