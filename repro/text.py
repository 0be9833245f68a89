"""Text files, however they were saved."""

from pathlib import Path
from typing import BinaryIO

from repro.errors import UsageError

MEGABYTE = 1_000_000
SIZE_LIMIT = 1 * MEGABYTE


def read_text(path: Path, limit: int = SIZE_LIMIT) -> str:
    """The file's text, with plain newlines and no byte-order mark."""
    return plain(decode(read_bytes(path, limit), str(path)))


def read_bytes(path: Path, limit: int = SIZE_LIMIT) -> bytes:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path), limit)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_stream(stream: BinaryIO, name: str, limit: int = SIZE_LIMIT) -> bytes:
    data = stream.read(limit + 1)
    check_size(len(data), name, limit)
    return data


def check_size(size: int, name: str, limit: int = SIZE_LIMIT) -> None:
    if size > limit:
        raise UsageError(
            f"{name} is larger than the limit of {limit // MEGABYTE} MB. Cut it to the part that matters."
        )


def decode(data: bytes, name: str) -> str:
    """The text as it was saved, with its own line endings and any UTF-8 byte-order mark."""
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError:
        text = None
    # UTF-16 without a mark can pass for UTF-8, but for its zero bytes.
    if text is None or "\0" in text:
        from charset_normalizer import from_bytes

        match = from_bytes(data).best()
        text = None if match is None else str(match)
    if text is None or "\0" in text:
        raise UsageError(f"{name} is not text in any known encoding. Save it as UTF-8.")
    return text


def plain(text: str) -> str:
    return plain_newlines(text.lstrip("\ufeff"))


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
