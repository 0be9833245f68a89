"""A cluster gives the answers that this machine gives."""

import os
import re
import sys

from support.guards import needs_sandbox
from support.index import FakeIndex

WHO = "import os, torch\nprint(os.environ['WORKER'])\n"


def outputs(result):
    return [row["output"] for row in result["results"]]


def test_bisection_equals_the_local_one_and_installs_only_on_workers(cluster, laptop, tmp_path):
    cluster.empty_caches()
    laptop.write("bug.py", "import torch\nassert torch.answer() == 42\n")
    remote, log = laptop.repro("bisect", "bug.py", "--all", "--json", "--cluster", cluster.address)
    assert not (tmp_path / "cache/envs-v1").exists()
    local, _ = laptop.repro("bisect", "bug.py", "--all", "--json")

    assert [(change["kind"], change["after"]) for change in remote["changes"]] == [
        ("introduced", "2.2.0"),
        ("fixed", "2.3.0"),
    ]
    for field in ("status", "changes", "timeline", "machine"):
        assert remote[field] == local[field]
    # Both workers helped, and though builds were run again to confirm, none was installed twice.
    assert cluster.cached("a") and cluster.cached("b")
    assert sorted(cluster.cached("a") + cluster.cached("b")) == ["2.0.0", "2.1.0", "2.2.0", "2.3.0"]
    assert remote["cost"]["installs"] == 4
    assert remote["cost"]["downloaded_bytes"] > 0
    assert re.search(r"torch 2\.2\.0.* on [ab]", log)

    laptop.write("who.py", WHO)
    again, _ = laptop.repro("run", "who.py", "--torch", "all", "--json", "--cluster", cluster.address)
    assert all(row["version"] in cluster.cached(row["output"]) for row in again["results"])
    assert len(cluster.cached("a") + cluster.cached("b")) == 4


def test_files_and_settings_are_the_users_and_never_the_workers(cluster, laptop, monkeypatch):
    for worker in "ab":
        (cluster.folder / worker / "input.txt").write_text("the worker's")
    laptop.write("input.txt", "from the current folder")
    laptop.write("tables/other.txt", "a namesake")
    laptop.write("bugs/helper/__init__.py", "NAME = 'a package'")
    laptop.write("bugs/tables/deep/größe.txt", "beside the script")
    laptop.write(
        "bugs/repro.py",
        "import os, pathlib, torch, helper\n"
        "here = pathlib.Path(__file__).parent\n"
        "print(here, helper.NAME, open('input.txt').read(), (here / 'tables/deep/größe.txt').read_text())\n"
        "print([os.environ.get(name) for name in ('OMP_NUM_THREADS', 'MKL_NUM_THREADS', 'PYTHONHASHSEED')])\n"
        "(here / 'written').touch()\n",
    )
    laptop.write("bugs/crash.py", "import os, torch\nos.abort()\n")
    monkeypatch.setenv("MKL_NUM_THREADS", "3")
    command = ["run", "bugs/repro.py", "bugs/crash.py", "--torch", "2.0.0,2.1.0", "--json"]

    left_by_killed_workers = set(cluster.folder.glob("*/tmp/repro-*"))
    remote, _ = laptop.repro(*command, "--cluster", cluster.address)
    assert not (laptop.folder / "bugs/written").exists()
    assert set(cluster.folder.glob("*/tmp/repro-*")) == left_by_killed_workers
    local, _ = laptop.repro(*command)

    assert remote == local
    assert "a package from the current folder beside the script" in outputs(remote)[0]
    assert "'3'" in outputs(remote)[0]
    assert "SIGABRT" in remote["results"][-1]["detail"]


def test_threads_reach_the_workers(cluster, laptop):
    laptop.write("count.py", "import os, torch\nprint(os.environ['OMP_NUM_THREADS'])\n")
    command = ["run", "count.py", "--torch", "2.0.0", "--threads", "5", "--json"]
    assert outputs(laptop.repro(*command, "--cluster", cluster.address)[0]) == ["5"]


def test_a_file_too_large_to_travel_costs_only_its_script(cluster, laptop):
    with open(laptop.folder / "weights.pt", "wb") as file:
        file.truncate(65_000_000)
    laptop.write("heavy.py", "import torch\nopen('weights.pt')\n")
    laptop.write("light.py", "import torch\nprint('https://example.org/weights.pt')\n")
    result, _ = laptop.repro(
        "run", ".", "--torch", "2.0.0", "--jobs", "1", "--json", "--cluster", cluster.address
    )
    assert [(row["target"], row["verdict"]) for row in result["results"]] == [("./light.py", "good")]
    (problem,) = result["problems"]
    assert "weights.pt" in problem["message"] and "64 MB" in problem["message"]


def test_cuda_work_goes_only_to_workers_that_declare_a_gpu(cluster, laptop):
    laptop.write("gpu.py", WHO + "torch.cuda.is_available()\n")
    laptop.write("cpu.py", WHO)
    options = ["--torch", "2.0.0,2.1.0", "--json", "--cluster", cluster.address]
    _, log = laptop.repro("run", "gpu.py", "--device", "cuda", *options, status=2)
    assert log.count("\n") == 1 and "--resources GPU=1" in log

    # An unusual setting also makes it a kind of its own, which work without CUDA must not be mixed with.
    cluster.add("g", "--no-nanny", "--resources", "GPU=1", ATEN_CPU_CAPABILITY="default")
    result, log = laptop.repro("run", "gpu.py", *options)
    assert outputs(result) == ["g", "g"]
    assert "Using 1 of 3 workers (g)" in log
    result, log = laptop.repro("run", "cpu.py", *options)
    assert "g" not in outputs(result)
    assert "Using 2 of 3 workers (a, b)" in log


def test_an_environment_is_the_workers_and_runs_only_where_it_is(cluster, laptop):
    venv = cluster.folder / "b/venv"
    packages = venv / f"lib/python3.{sys.version_info.minor}/site-packages"
    (packages / "torch").mkdir(parents=True)
    (packages / "torch/__init__.py").write_text("from .version import __version__")
    (packages / "torch/version.py").write_text("__version__ = '9.0.0'")
    (venv / "bin").mkdir()
    (venv / "bin/python").symlink_to(os.path.realpath(sys.executable))
    (venv / "pyvenv.cfg").write_text(f"home = {os.path.dirname(os.path.realpath(sys.executable))}\n")
    # Each worker has its own cache, so this one path is an environment on `b` alone.
    wrapper = cluster.folder / "bin/python"
    wrapper.parent.mkdir()
    wrapper.write_text('#!/bin/sh\nexec "$(dirname "$REPRO_CACHE_DIR")/venv/bin/python" "$@"\n')
    wrapper.chmod(0o755)
    for name in ("one.py", "two.py"):
        laptop.write(name, WHO)
    result, _ = laptop.repro("run", ".", "--env", str(wrapper), "--json", "--cluster", cluster.address)
    assert [(row["version"], row["output"]) for row in result["results"]] == [("9.0.0", "b")] * 2


@needs_sandbox
def test_a_report_is_sandboxed_on_the_worker_whatever_this_machine_has(cluster, laptop):
    private = cluster.folder / "private.txt"
    private.touch()
    laptop.write("report.md", f"```python\nimport os, torch\nprint(os.path.exists('{private}'))\n```\n")
    command = ["run", "report.md", "--torch", "2.0.0", "--json", "--cluster", cluster.address]
    result, log = laptop.finish(laptop.start(*command, "--yes", PATH=""))
    assert outputs(result) == ["False"]
    assert "It runs in a sandbox" in log


def test_index_credentials_are_used_and_never_shown(cluster, laptop):
    laptop.write("bug.py", "import torch\n")
    with FakeIndex(login="user:hunter2") as private:
        private.add_torch("3.0.0")
        result, log = laptop.repro(
            "run", "bug.py", "--index-url", private.url, "--json", "--cluster", cluster.address
        )
    assert [(row["version"], row["verdict"]) for row in result["results"]] == [("3.0.0", "good")]
    assert "Worker a: No --torch was given" in log
    history = cluster.client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))
    assert "trial-" in history
    assert "hunter2" not in f"{result} {log} {cluster.logs()} {history} {cluster.client.get_events()}"


def test_a_command_travels_with_its_project(cluster, laptop):
    laptop.write("pkg/train.py", "import sys, torch\nprint(open(sys.argv[1]).read(), torch.__version__)\n")
    laptop.write("configs/base.txt", "small")
    options = ["--torch", "2.0.0", "--json", "--cluster", cluster.address]
    result, _ = laptop.repro("run", *options, "--", "python", "-m", "pkg.train", "configs/base.txt")
    assert [row["output"] for row in result["results"]] == ["small 2.0.0"]


def test_another_package_s_releases_are_searched_on_the_workers(cluster, laptop, index, tmp_path):
    for version in ("1.0", "2.0"):
        index.add("helper", version, {"helper.py": f"OK = {version == '1.0'}"})
    laptop.write("bug.py", "import torch, helper\nassert helper.OK\n")
    options = ["--package", "helper", "--torch", "2.0.0", "--json", "--cluster", cluster.address]
    result, _ = laptop.repro("bisect", "bug.py", *options)
    assert [(change["kind"], change["after"]) for change in result["changes"]] == [("introduced", "2.0")]
    assert not (tmp_path / "cache/envs-v1").exists()
