"""The part that lives in a Dask worker: it starts an agent for each command, and passes messages both ways.

No function here may raise: Dask would log its arguments, and they can hold an index's password.
"""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from repro.running.cluster.messages import Reply
from repro.running.cluster.tuning import workers_variables

POLL_SECONDS = 5
# A command that has stopped collecting its messages was killed, or cut off.
LEASE_SECONDS = 30

_relays: dict[str, "_Relay"] = {}


async def start(token: str, variables: dict[str, str], dask_worker: Any) -> bool:
    with suppress(OSError):
        _relays[token] = _Relay(token, workers_variables(dask_worker) | variables, dask_worker)
    return token in _relays


async def post(token: str, message: bytes) -> None:
    if relay := _relays.get(token):
        await asyncio.to_thread(relay.send, message)


async def collect(token: str) -> list[bytes] | None:
    """The agent's messages, as soon as there are any. None once it has ended, or its worker is ending."""
    if not (relay := _relays.get(token)):
        return None
    relay.collected_at = time.monotonic()
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(relay.news.wait(), POLL_SECONDS)
    relay.news.clear()
    return [relay.outbox.popleft() for _ in range(len(relay.outbox))] if relay.is_alive else None


def occupy(token: str, number: int) -> None:
    """The Dask task behind a bench. It keeps a thread, and perhaps a GPU, from the cluster's other users."""
    if relay := _relays.get(token):
        relay.deliver(pickle.dumps(Reply(number)))
        with relay.changed:
            relay.changed.wait_for(lambda: number in relay.vacated or relay.ended)


async def vacate(token: str, number: int) -> None:
    if relay := _relays.get(token):
        with relay.changed:
            relay.vacated.add(number)
            relay.changed.notify_all()


async def stop(token: str) -> None:
    """Returns when the agent's runs have ended."""
    if relay := _relays.get(token):
        relay.hang_up()
        await asyncio.to_thread(relay.reader.join, POLL_SECONDS)


class _Relay:
    def __init__(self, token: str, variables: dict[str, str], worker: Any) -> None:
        self._token, self._worker, self._loop = token, worker, asyncio.get_running_loop()
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._agent = subprocess.Popen(
                [sys.executable, "-m", __package__, str(theirs.fileno())],
                cwd=Path(__file__).parents[3],  # So that it is this repro, whatever the worker's folder has.
                env=variables,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._channel, self._sending = Connection(os.dup(self._socket.fileno())), threading.Lock()
        self.outbox: deque[bytes] = deque()
        self.news = asyncio.Event()
        self.collected_at = time.monotonic()
        self.changed = threading.Condition()
        self.vacated: set[int] = set()
        self.ended = False
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    @property
    def is_alive(self) -> bool:
        return not self.ended and self._worker.status.name in ("running", "paused")

    def send(self, message: bytes) -> None:
        with self._sending, suppress(OSError):
            self._channel.send_bytes(message)

    def deliver(self, message: bytes) -> None:
        self.outbox.append(message)
        self._wake_collector()

    def hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def _wake_collector(self) -> None:
        with suppress(RuntimeError):  # The worker's loop has closed.
            self._loop.call_soon_threadsafe(self.news.set)

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                if self._channel.poll(0.5):
                    self.deliver(self._channel.recv_bytes())
                if not self.is_alive or time.monotonic() - self.collected_at > LEASE_SECONDS:
                    self.hang_up()
        with self.changed:
            self.ended = True
            self.changed.notify_all()
        self._wake_collector()
        self._agent.wait()
        with self._sending:
            self._channel.close()
        self._socket.close()
        _relays.pop(self._token, None)
