"""Unpacks chosen files from a wheel as their bytes arrive, checking each against its CRC-32."""

import io
import os
import struct
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from isal import igzip_lib, isal_zlib

from repro.builds.net.files import CorruptError, File
from repro.builds.net.session import InstallSession
from repro.errors import InstallError
from repro.progress import Advance

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_TAIL_BYTES = 2 << 20
# A gap smaller than this between two wanted files is quicker to download than to skip.
_GAP_BYTES = 256 << 10
_LARGE_BYTES = 4 << 20
_INFLATED_BYTES = 1 << 20
_THREADS = 4


@dataclass(frozen=True)
class Member:
    """One file in a wheel, and the range of the wheel's bytes that it occupies."""

    name: str
    start: int
    end: int
    info: zipfile.ZipInfo


class Archive:
    def __init__(self, file: File) -> None:
        self._file = file
        try:
            with zipfile.ZipFile(_Tail(file)) as archive:
                infos = sorted(archive.infolist(), key=lambda info: info.header_offset)
                ends = [info.header_offset for info in infos[1:]] + [archive.start_dir]
        except (zipfile.BadZipFile, ValueError, NotImplementedError, struct.error) as error:
            raise CorruptError(f"its table of contents cannot be read: {error}") from None
        self.members = [
            Member(info.orig_filename, info.header_offset, end, info)
            for info, end in zip(infos, ends, strict=False)
            if not info.orig_filename.endswith("/")
        ]
        for member in self.members:
            if "\0" in member.name or {"", ".."} & set(member.name.replace("\\", "/").split("/")):
                raise InstallError(
                    f"the wheel has a member, {member.name!r}, whose path leaves its folder; "
                    "it was not unpacked, and its index should not be trusted"
                )

    def read(self, member: Member) -> bytes:
        return b"".join(_contents(member, _Stream(self._file.chunks(member.start, member.end), member.start)))

    def unpack(
        self,
        session: InstallSession,
        members: Sequence[Member],
        place: Callable[[str], str],
        advance: Advance,
    ) -> None:
        """Extracts each of `members` to the path that `place(name)` returns.

        Progress is reported to `advance` in bytes, which add up to `span_bytes(members)`.
        """
        paths = {member.name: place(member.name) for member in members}
        for folder in sorted({os.path.dirname(path) for path in paths.values()}):
            Path(folder).mkdir(parents=True, exist_ok=True)
        failed = threading.Event()

        def counted(chunks: Iterable[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                session.pause()
                if failed.is_set():
                    raise _AbandonedError
                advance(len(chunk))
                yield chunk

        def unpack_span(span: list[Member]) -> None:
            try:
                if not failed.is_set():
                    stream = _Stream(counted(self._file.chunks(span[0].start, span[-1].end)), span[0].start)
                    for member in span:
                        _write(paths[member.name], member, stream)
            except _AbandonedError:
                pass
            except BaseException:
                failed.set()
                raise

        # The largest byte range takes longest, so it starts first.
        spans = sorted(_spans(members), key=lambda span: span[0].start - span[-1].end)
        with ThreadPoolExecutor(_THREADS) as pool:
            try:
                list(pool.map(unpack_span, spans))
            finally:
                failed.set()


def span_bytes(members: Sequence[Member]) -> int:
    """Returns how many of the wheel's bytes are read to unpack these files, including small gaps."""
    return sum(span[-1].end - span[0].start for span in _spans(members))


class _AbandonedError(Exception):
    """Stops an unpacking thread because another one failed. The other thread's error is the one reported."""


def _spans(members: Sequence[Member]) -> list[list[Member]]:
    """Groups files that lie close together in the wheel, so that each group is read as one byte range.

    A large file gets a group, and so a thread, of its own.
    """
    spans: list[list[Member]] = []
    for member in members:
        previous = spans[-1][-1] if spans else None
        if (
            previous
            and member.start - previous.end <= _GAP_BYTES
            and max(member.end - member.start, previous.end - previous.start) < _LARGE_BYTES
        ):
            spans[-1].append(member)
        else:
            spans.append([member])
    return spans


class _Stream:
    """Reads an iterator of byte chunks as one sequential stream, without copying the chunks."""

    def __init__(self, chunks: Iterator[bytes], position: int) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self.position = position

    def pieces(self, count: int) -> Iterator[memoryview]:
        while count > 0:
            self._rest = self._rest or memoryview(next(self._chunks, b""))
            if not self._rest:
                raise CorruptError("it ends too soon")
            size = min(count, _INFLATED_BYTES)
            piece, self._rest = self._rest[:size], self._rest[size:]
            count -= len(piece)
            self.position += len(piece)
            yield piece

    def read(self, count: int) -> bytes:
        return b"".join(self.pieces(count))


def _write(path: str, member: Member, stream: _Stream) -> None:
    mode = 0o777 if member.info.external_attr >> 16 & 0o111 else 0o666
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
    try:
        for piece in _contents(member, stream):
            rest = memoryview(piece)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def _contents(member: Member, stream: _Stream) -> Iterator[bytes | memoryview]:
    info = member.info
    damaged = CorruptError(f"{member.name} fails its checksum")
    stream.read(member.start - stream.position)
    signature, name_length, extra_length = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))
    name = stream.read(name_length + extra_length)[:name_length]
    if signature != b"PK\x03\x04" or member.name not in (name.decode(errors="replace"), name.decode("cp437")):
        raise damaged
    stored = stream.pieces(info.compress_size)
    checksum = size = 0
    try:
        for piece in stored if info.compress_type == zipfile.ZIP_STORED else _inflate(stored):
            checksum = isal_zlib.crc32(piece, checksum)
            size += len(piece)
            if size > info.file_size:
                raise damaged
            yield piece
    except igzip_lib.IsalError:  # type: ignore[misc]  # Its type stub is not a class.
        raise damaged from None
    if (checksum, size) != (info.CRC, info.file_size):
        raise damaged


def _inflate(pieces: Iterator[memoryview]) -> Iterator[bytes]:
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    for piece in pieces:
        if not inflater.eof:
            yield inflater.decompress(piece, 8 * _INFLATED_BYTES)
        while not (inflater.needs_input or inflater.eof):
            yield inflater.decompress(b"", 8 * _INFLATED_BYTES)


class _Tail(io.RawIOBase):
    """A file object through which zipfile reads the table of contents, fetching only the wheel's end."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._start = self._position = file.size
        self._data = b""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._file.size)[whence])
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        if self._position < self._start:
            start = max(0, min(self._position, self._file.size - _TAIL_BYTES))
            self._data = b"".join(self._file.chunks(start, self._start)) + self._data
            self._start = start
        offset = self._position - self._start
        data = self._data[offset : None if size < 0 else offset + size]
        self._position += len(data)
        return data
