"""What the executor asks of Dask, and what it leaves behind."""

import logging
import os
import re
import threading
import warnings
from contextlib import closing

import psutil
import pytest
from distributed import Event
from support.cluster import has_ended, wait_until

from repro.builds.model import BuildOptions
from repro.errors import NoAnswerError
from repro.progress import Progress
from repro.running.cluster import ClusterExecutor, ClusterProvider, WorkerNeeds, survey, worker_builds
from repro.running.cluster.messages import Payload
from repro.running.job import Job
from repro.running.repeats import Repeats

WHO = Job("script", "import os\nprint(os.environ['WORKER'], end='')")


def connect(cluster):
    return closing(ClusterExecutor(cluster.address, BuildOptions(), Progress(), (), WorkerNeeds()))


def find(executor, version):
    return ClusterProvider(executor, Progress()).find(version)


def on_scheduler(cluster, question):
    return cluster.client.run_on_scheduler(lambda dask_scheduler: question(dask_scheduler))


def test_a_trial_is_one_task_and_a_large_file_is_sent_once(cluster, laptop):
    (laptop.folder / "weights.pt").write_bytes(os.urandom(2_000_000))
    source = "print(len(open('weights.pt', 'rb').read()))"
    laptop.write("bug.py", source)
    trial = Repeats(Job("script", source, laptop.folder / "bug.py"), runs=2)
    with connect(cluster) as executor:
        build = find(executor, "2.0.0")
        on_scheduler(cluster, lambda scheduler: scheduler.transition_log.clear())
        runs = list(executor.perform(build, trial))
        rest = list(executor.perform(build, trial, runs[:1]))
        scattered = [key for key in cluster.client.who_has() if not key.startswith("trial-")]
    assert [run.stdout for run in runs + rest] == ["2000000\n"] * 3
    assert len(scattered) == 1
    history = on_scheduler(cluster, lambda scheduler: [step.key for step in scheduler.transition_log])
    assert len({key for key in history if key.startswith("trial-")}) == 2


def test_a_build_leaves_a_busy_worker_once_installing_it_is_quicker(cluster, laptop, monkeypatch):
    monkeypatch.setattr(worker_builds, "SLIM_INSTALL_SECONDS", 0.5)
    with connect(cluster) as executor:
        build = find(executor, "2.1.0")
        cluster.empty_caches()
        (first,) = executor.perform(build, Repeats(WHO))
        over = Event(client=cluster.client)
        anothers_task = cluster.client.submit(Event.wait, over, workers=[first.stdout])
        try:
            wait_until(lambda: anothers_task.key in str(cluster.client.processing()))
            (second,) = executor.perform(build, Repeats(WHO))
        finally:
            over.set()
    assert {first.stdout, second.stdout} == {"a", "b"}


def test_closing_ends_the_runs_and_leaves_nothing_behind(cluster, laptop, tmp_path, capfd):
    def state():
        # Dask keeps a pool of threads for all its clients, and the index has one for each of its own.
        threads = {t for t in threading.enumerate() if not re.search("Dask-|process_request", t.name)}
        log = logging.getLogger("distributed.client")
        return threads, list(log.filters), list(log.parent.handlers), list(warnings.filters)

    def kept_news():
        events = cluster.client.get_events().values()
        return sum(
            not isinstance(message, dict) and "started" in message for log in events for _, message in log
        )

    pids = tmp_path / "pids"
    source = (
        f"import os, time\nprint(os.getpid(), file=open('{pids}', 'a'), flush=True)\n"
        f"time.sleep(100 * (len(open('{pids}').readlines()) == 2))\n"
    )
    job = Job("script", source, writable=(tmp_path,))
    with connect(cluster):  # Dask imports some of its modules on first use.
        pass
    before, news_before, tracebacks = state(), kept_news(), cluster.logs().count("Traceback")
    with connect(cluster) as executor:
        runs = executor.perform(find(executor, "2.0.0"), Repeats(job, runs=2))
        next(runs)
        wait_until(lambda: pids.read_text().count("\n") == 2)
        script = psutil.Process(int(pids.read_text().split()[-1]))
        assert kept_news() > news_before
    assert has_ended(script)
    assert state() == before
    assert not on_scheduler(cluster, lambda scheduler: list(scheduler.tasks))
    assert kept_news() == news_before
    assert capfd.readouterr() == ("", "")
    assert cluster.logs().count("Traceback") == tracebacks


class UnknownToWorkers(Repeats):
    pass


def test_a_trial_that_a_worker_cannot_load_is_no_answer(cluster, laptop):
    with (
        connect(cluster) as executor,
        pytest.raises(NoAnswerError, match=r"on worker .: ModuleNotFoundError"),
    ):
        list(executor.perform(find(executor, "2.0.0"), UnknownToWorkers(WHO)))


def test_dask_cannot_print_what_a_task_is_given():
    assert "hunter2" not in repr(Payload.of("https://user:hunter2@example.org"))


def test_the_digest_covers_every_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "__file__", str(tmp_path / "running/cluster/survey.py"))
    before = survey.this_repro.__wrapped__()
    (tmp_path / "criteria").mkdir()
    (tmp_path / "criteria/new.py").write_text("pass")
    assert survey.this_repro.__wrapped__() != before
