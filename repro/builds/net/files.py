"""Reads byte ranges of a wheel, whether it is a local file or on a server."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests

from repro.builds.net.client import TemporaryError
from repro.builds.net.session import InstallSession
from repro.builds.net.waiting import in_background
from repro.errors import InstallError
from repro.progress import Advance

CHUNK_BYTES = 8 << 20
_CHUNKS_AHEAD = 4
_READ_BYTES = 256 << 10
_UNCOMPRESSED = {"Accept-Encoding": "identity"}


class NoRangesError(Exception):
    """The server sends only whole files."""


class CorruptError(InstallError):
    """The bytes are not the ones that were published."""


class File(Protocol):
    size: int

    def chunks(self, start: int, end: int) -> Iterator[bytes]: ...


class LocalFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.size = path.stat().st_size

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            for offset in range(start, end, CHUNK_BYTES):
                yield os.pread(file.fileno(), min(CHUNK_BYTES, end - offset), offset)


class RemoteFile:
    """A file on a server, read by range requests. Raises NoRangesError if the server refuses them."""

    def __init__(self, session: InstallSession, url: str) -> None:
        self._session = session
        self._url = url
        self.size = session.client.retrying(url, self._measure)

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        """Yields the bytes from `start` to `end` in order, while several connections fetch ahead."""
        ahead: deque[Future[bytes]] = deque()
        for offset in range(start, end, CHUNK_BYTES):
            ahead.append(in_background(partial(self._fetch, offset, min(offset + CHUNK_BYTES, end))))
            if len(ahead) == _CHUNKS_AHEAD:
                yield self._session.result(ahead.popleft())
        while ahead:
            yield self._session.result(ahead.popleft())

    def _measure(self, timeout: float) -> int:
        response, size = self._request(0, 1, timeout)
        # Reading the body lets the connection be used again.
        self._session.count(downloaded=len(response.content))
        return size

    def _request(self, start: int, end: int, timeout: float) -> tuple[requests.Response, int]:
        headers = {"Range": f"bytes={start}-{end - 1}", **_UNCOMPRESSED}
        response = self._session.client.get(self._url, headers, timeout)
        served = re.fullmatch(rf"bytes {start}-{end - 1}/(\d+)", response.headers.get("Content-Range", ""))
        if response.status_code != 206 or not served:
            response.close()
            raise NoRangesError
        return response, int(served[1])

    def _fetch(self, start: int, end: int) -> bytes:
        pieces: list[bytes] = []

        def received() -> int:
            return sum(map(len, pieces))

        def resume(timeout: float) -> None:
            if start + received() < end:
                with self._request(start + received(), end, timeout)[0] as response:
                    for piece in _body(self._session, response):
                        pieces.append(piece)  # One at a time, so a retry keeps what has arrived.
            if start + received() < end:
                raise TemporaryError("the connection closed early")

        self._session.client.retrying(self._url, resume, received)
        return b"".join(pieces)[: end - start]


def local_path(url: str) -> Path | None:
    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


def open_file(session: InstallSession, url: str) -> File:
    """Opens a local or remote file for ranged reads. Raises NoRangesError if its server refuses them."""
    path = local_path(url)
    return LocalFile(path) if path else RemoteFile(session, url)


def download(
    session: InstallSession, url: str, sha256: str | None, path: Path, advance: Advance
) -> LocalFile:
    """Downloads the whole file, over several connections if the server allows, and checks its hash."""
    with path.open("wb") as output:
        digest = hashlib.sha256()

        def write(chunks: Iterator[bytes]) -> None:
            nonlocal digest
            advance(-output.tell())
            output.seek(0)
            output.truncate()
            digest = hashlib.sha256()
            for chunk in chunks:
                output.write(chunk)
                digest.update(chunk)
                advance(len(chunk))

        def in_one_piece(timeout: float) -> None:
            with session.client.get(url, _UNCOMPRESSED, timeout) as response:
                write(_body(session, response))

        try:
            file = open_file(session, url)
            write(file.chunks(0, file.size))
        except NoRangesError:
            session.client.retrying(url, in_one_piece)
    if sha256 and digest.hexdigest() != sha256.lower():
        raise CorruptError("its SHA-256 is not the one the index gives")
    return LocalFile(path)


def _body(session: InstallSession, response: requests.Response) -> Iterator[bytes]:
    for piece in response.iter_content(_READ_BYTES):
        session.count(downloaded=len(piece))
        session.pause()
        yield piece
