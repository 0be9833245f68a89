"""The check of a GPU reads the tool's answers as they are written."""

import json
import runpy
from pathlib import Path


def test_it_tells_which_device_a_script_ran_on(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    check = runpy.run_path(str(Path(__file__).parents[1] / "scripts/check_gpu"))
    (tmp_path / "device.py").write_text(check["START"] + check["TARGETS"]["device.py"])
    on_cpu, on_gpu = (
        next(step for step in check["steps"](device, tmp_path) if step.name.startswith("`run`"))
        for device in ("cpu", "cuda")
    )
    state, printed = check["carry_out"](on_cpu, 300)
    assert state == "passed", printed
    assert not on_gpu.holds(json.JSONDecoder().raw_decode(printed)[0])
