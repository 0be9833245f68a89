"""Runs that want the same port."""

import threading
from concurrent.futures import ThreadPoolExecutor

from support.cluster import wait_until

from repro.model.observation import Observation
from repro.running.ports import PortSharing

TAKEN = Observation("exception", "OSError", "[Errno 98] Address already in use")


def test_a_run_that_another_kept_from_its_port_is_made_again_alone():
    sharing, port, has_collided = PortSharing(), threading.Lock(), threading.Event()

    def perform(done):
        if not port.acquire(blocking=False):
            has_collided.set()
            yield TAKEN
            return
        has_collided.wait()
        port.release()
        yield Observation("passed")

    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda _: list(sharing.runs(perform, ())), range(2))
        assert [[run.outcome for run in one] for one in runs] == [["passed"], ["passed"]]


def test_a_port_that_is_taken_even_alone_is_the_result_and_earlier_runs_are_kept():
    def perform(done):
        yield from [Observation("passed"), TAKEN][len(done) :]

    assert list(PortSharing().runs(perform, ())) == [Observation("passed"), TAKEN]


def test_a_run_that_failed_beside_a_collision_is_made_again():
    sharing, started = PortSharing(), threading.Event()
    results = [Observation("passed"), Observation("exception", "RuntimeError", "Connection reset by peer")]

    def holds_the_port(done):
        started.set()
        wait_until(lambda: sharing._takes_turns)
        yield results.pop()

    with ThreadPoolExecutor(1) as pool:
        holder = pool.submit(lambda: list(sharing.runs(holds_the_port, ())))
        started.wait()
        list(sharing.runs(lambda done: iter([TAKEN]), ()))
        assert holder.result() == [Observation("passed")]
