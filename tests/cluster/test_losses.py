"""Workers, the scheduler and the command itself can end at any moment."""

import signal
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.cluster import Cluster, has_ended, wait_until
from support.guards import without_namespaces

from repro.running.cluster import connection, worker_list

KILLS_ITS_AGENT = """
import os, subprocess, time
def ask(field, pid):
    return subprocess.check_output(["ps", "-ww", "-o", field + "=", "-p", str(pid)], text=True)
agent = os.getppid()
while "repro.running.cluster.agent" not in ask("args", agent):
    agent = int(ask("ppid", agent))
os.kill(agent, 9)
time.sleep(100)
"""


@pytest.fixture
def stall(laptop, tmp_path):
    """A script whose second run stalls. Calling this waits for that, and names the worker and process."""
    runs = tmp_path / "runs.log"
    laptop.write(
        "bug.py",
        "import os, time, torch\n"
        f"print(os.getenv('WORKER'), os.getpid(), file=open('{runs}', 'a'), flush=True)\n"
        f"time.sleep(100 * (len(open('{runs}').readlines()) == 2))\n",
    )

    def stalled():
        wait_until(lambda: runs.exists() and runs.read_text().count("\n") == 2)
        # The first run's result may still be on its way, and would be lost with the worker.
        wait_until(
            lambda: any('"run"' in file.read_text() for file in tmp_path.glob("cache/runs-v2/*.jsonl"))
        )
        worker, pid = runs.read_text().split()[-2:]
        return worker, psutil.Process(int(pid))

    stalled.count = lambda: runs.read_text().count("\n")
    return stalled


def three_runs(cluster):
    options = ["--torch", "2.0.0", "--runs", "3", "--writable", tempfile.gettempdir(), "--json"]
    return ["run", "bug.py", *options, "--cluster", cluster.address]


@pytest.mark.parametrize("script_first", [False, True])
def test_a_lost_worker_costs_one_run_and_gives_no_verdict(cluster, laptop, stall, script_first):
    command = laptop.start(*three_runs(cluster))
    worker, script = stall()
    if script_first:
        processes = cluster.tree(worker)  # On a busy machine, listing them takes seconds.
        script.terminate()
        time.sleep(0.3)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    else:
        # Only Dask's own processes, the nanny first: ours must end by themselves.
        for process in cluster.tree(worker):
            words = {Path(word).name for word in process.cmdline()}
            if not words & {"repro.running.cluster.agent", "start.py"}:
                process.kill()
        wait_until(lambda: has_ended(script), 20)
    cluster.kill(worker)
    result, log = laptop.finish(command)
    (row,) = result["results"]
    assert (row["verdict"], row["runs"], row["bad_runs"]) == ("good", 3, 0)
    assert stall.count() == 4
    assert f"Worker {worker} was lost" in log


def test_a_silent_worker_costs_one_run(cluster, laptop, stall, monkeypatch):
    def freeze():
        worker, _ = stall()
        for process in cluster.tree(worker):
            process.suspend()
        monkeypatch.setattr(worker_list, "SILENCE_SECONDS", 3)
        wait_until(lambda: stall.count() > 2)
        cluster.kill(worker)
        return worker

    with ThreadPoolExecutor() as beside:
        frozen = beside.submit(freeze)
        result, log = laptop.repro(*three_runs(cluster))
    assert [(row["verdict"], row["runs"]) for row in result["results"]] == [("good", 3)]
    assert stall.count() == 4
    assert f"Worker {frozen.result()} was lost" in log


def test_a_script_that_kills_itself_is_still_bad(cluster, laptop):
    laptop.write("bug.py", "import os, torch\nos.kill(os.getpid(), 9)\n")
    result, _ = laptop.repro(*three_runs(cluster))
    (row,) = result["results"]
    assert (row["verdict"], row["bad_runs"]) == ("bad", 3)
    assert "SIGKILL" in row["detail"]


def test_interrupting_stops_the_remote_run_and_keeps_the_finished_one(cluster, laptop, stall):
    command = laptop.start(*three_runs(cluster))
    _, script = stall()
    command.send_signal(signal.SIGTERM)
    laptop.finish(command, status=130)
    assert has_ended(script)
    wait_until(lambda: not any(cluster.client.processing().values()))

    result, log = laptop.repro(*three_runs(cluster), "--resume")
    assert "Resuming after 1 run" in log
    assert result["results"][0]["runs"] == 3
    assert stall.count() == 4


def test_the_runs_of_a_killed_command_end(cluster, laptop, stall):
    command = laptop.start(*three_runs(cluster))
    _, script = stall()
    command.kill()
    command.communicate()
    wait_until(lambda: has_ended(script), 20)


def test_a_script_that_takes_its_worker_down_costs_only_its_own_row(cluster, laptop):
    # It ends the agent, as running the machine out of memory might, and the Dask worker lives on.
    laptop.write("fatal.py", KILLS_ITS_AGENT)
    laptop.write("sound.py", "import torch\n")
    options = ["--torch", "2.0.0", "--jobs", "1", "--json", "--cluster", cluster.address]
    result, _ = laptop.repro("run", "fatal.py", "sound.py", *options)
    assert [(row["target"], row["verdict"]) for row in result["results"]] == [("sound.py", "good")]
    assert "lost its worker 3 times" in result["problems"][0]["message"]


def test_a_cluster_without_a_usable_worker_says_why(index, laptop, stall, tmp_path, monkeypatch):
    def refusal():
        _, log = laptop.repro(*three_runs(cluster), status=3)
        (line,) = log.splitlines()
        return line

    laptop.write("missing/repro/__init__.py", "raise ModuleNotFoundError('no repro')")
    laptop.write("older/torch_repro-0.0.1.dist-info/METADATA", "Name: torch-repro\nVersion: 0.0.1\n")
    with Cluster(tmp_path, index.variables) as cluster:
        assert "has no workers" in refusal()
        cluster.add("missing", PYTHONPATH=str(laptop.folder / "missing"))
        assert "lacks repro" in refusal()
        cluster.remove("missing")
        cluster.add("older", PYTHONPATH=str(laptop.folder / "older"))
        assert "older has repro 0.0.1" in refusal()

        cluster.add("plain", PATH=without_namespaces(tmp_path / "bin"))
        monkeypatch.setattr(worker_list, "REPLACEMENT_SECONDS", 0.2)
        with ThreadPoolExecutor() as beside:
            beside.submit(lambda: stall() and cluster.kill("plain"))
            _, log = laptop.repro(*three_runs(cluster), "--sandbox", "--no-require-sandbox", status=3)
        assert "Leaving out 1 of the workers" in log
        assert "No sandbox: on the workers, user namespaces are refused" in log
        assert "No worker of the kind in use is left" in log.splitlines()[-1]


def test_a_lost_scheduler_ends_the_command_and_its_runs(index, laptop, stall, tmp_path):
    with Cluster(tmp_path, index.variables) as cluster:
        cluster.add("only")
        command = laptop.start(*three_runs(cluster))
        _, script = stall()
        cluster.client.close()
        cluster.kill("scheduler")
        _, log = laptop.finish(command, status=3)
        assert "scheduler no longer answers" in log.splitlines()[-1]
        wait_until(lambda: has_ended(script), 20)


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler_gets_one_line(laptop, monkeypatch, listening):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        _, log = laptop.repro("run", "remainder-nan", "--cluster", address, status=3)
    (line,) = log.splitlines()
    assert f"No Dask scheduler answers at {address}" in line


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("", "HOST:8786"),
        ("127.0.0.1", "HOST:8786"),
        ("127.0.0.1:99999", "HOST:8786"),
        ("127.0.0.1:8786", 'pip install ".[cluster]"'),
    ],
)
def test_a_wrong_address_or_no_dask_gets_one_line(laptop, monkeypatch, address, advice):
    monkeypatch.setitem(sys.modules, "distributed", None)
    _, log = laptop.repro("run", "remainder-nan", "--cluster", address, status=2)
    (line,) = log.splitlines()
    assert advice in line
