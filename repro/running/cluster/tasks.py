"""The functions that Dask calls on the cluster."""

import asyncio
import multiprocessing
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from repro.builds.provider import Provider
from repro.credentials import redact
from repro.progress import Progress
from repro.running.cluster.messages import Payload, portable
from repro.running.cluster.tuning import workers_variables

TICK_SECONDS = 0.1


def execute(topic: str, work: Payload, files: Payload, *, secede: bool) -> None:
    """The Dask task for one series of runs. It makes them in a subprocess, and publishes its messages.

    With `secede`, the task leaves the worker's thread pool, so that it holds up no other task.
    """
    import distributed

    worker: Any = distributed.get_worker()
    key = worker.get_current_task()
    task = worker.state.tasks[key]
    if secede:
        distributed.secede()  # type: ignore[no-untyped-call]

    def publish(news: str | bytes) -> None:
        worker.log_event(topic, (key, worker.address, news))

    def is_wanted() -> bool:
        """Returns False once the task is cancelled or the worker is closing. Dask cannot stop a thread."""
        return task.state != "cancelled" and worker.status.name in ("running", "paused")

    channel, theirs = multiprocessing.Pipe()
    with theirs:
        agent = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.agent", str(theirs.fileno())],
            cwd=Path(__file__).parents[3],  # Imports this copy of repro, whatever the worker's folder has.
            env=workers_variables(worker),
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    publish("started")
    with agent, channel, suppress(EOFError, OSError):
        channel.send((work, files))
        while is_wanted():
            if channel.poll(TICK_SECONDS) and is_wanted():
                publish(channel.recv_bytes())
    publish("ended")


async def answer(payload: Payload) -> Payload:
    """Calls a pickled function with this worker's `Provider` of builds. Returns (result or error, notices).

    It is not a Dask task, so even a busy worker answers.
    """
    order, question = payload.open()
    progress = _Notices()
    try:
        said = await asyncio.to_thread(lambda: question(Provider(order.options, progress, order.envs)))
    except Exception as error:
        said = portable(error)
    return Payload.of((said, progress.notices))


async def wind_down(client: str, dask_worker: Any) -> None:
    """Waits until the client's cancelled tasks, and so their runs, have ended."""
    while any(client in str(key) for key in dask_worker.state.tasks):
        await asyncio.sleep(TICK_SECONDS)


def forget_events(topic: str, dask_scheduler: Any) -> None:
    """Deletes the topic's events on the scheduler, which would keep the last runs' output for an hour."""
    dask_scheduler._broker.truncate(topic)


class _Notices(Progress):
    def __init__(self) -> None:
        self.notices: list[str] = []

    def notice(self, message: str) -> None:
        self.notices.append(redact(message))
