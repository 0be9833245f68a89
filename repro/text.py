"""Reads text files in any encoding, with a limit on their size."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from repro.errors import UsageError

MEGABYTE = 1_000_000
SIZE_LIMIT = 1 * MEGABYTE
_USUAL_LEGACY = "cp1252"
# chardet takes a log with colours or a progress bar for a binary file.
_WITHOUT_TERMINAL_CODES = bytes.maketrans(b"\a\b\x1b", b"   ")


def read_text(path: Path, limit: int = SIZE_LIMIT, *, exact: bool = True) -> str:
    """The file's text, with plain newlines and no byte-order mark."""
    return plain(decode(read_bytes(path, limit), str(path), exact=exact))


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


def decode(data: bytes, name: str, *, exact: bool = True) -> str:
    """Decodes bytes in their detected encoding, keeping newlines and any byte-order mark.

    With `exact`, it raises UsageError if the encoding is uncertain and the choice would change a character.
    """
    encoding, is_sure = _encoding_of(data)
    if encoding and not is_sure:
        if exact and data.decode(encoding, "replace") != data.decode(_USUAL_LEGACY, "replace"):
            raise UsageError(
                f"{name} is not UTF-8, and its encoding is in doubt: it may be Windows-1252 or {encoding}. "
                "Save it as UTF-8."
            )
        encoding = _USUAL_LEGACY
    with suppress(UnicodeDecodeError):
        if encoding and "\0" not in (
            text := data.decode(encoding, "strict" if exact else "backslashreplace")
        ):
            return text
    raise UsageError(f"{name} is not text in any known encoding. Save it as UTF-8.")


def _encoding_of(data: bytes) -> tuple[str | None, bool]:
    """Returns the detected encoding, and whether the detection is confident."""
    if data.isascii() and b"\0" not in data:
        return "ascii", True  # There is nothing to detect, and chardet takes 0.1 s to load.
    import chardet

    found = chardet.detect(
        data.translate(_WITHOUT_TERMINAL_CODES),
        max_bytes=len(data) + 1,
        prefer_superset=True,
        compat_names=False,
        # ASCII code can pass for HZ or UTF-7, and utf-8-sig would drop the byte-order mark of a file that we
        # rewrite.
        exclude_encodings=["hz", "utf-7", "utf-8-sig"],
        no_match_encoding=None,
    )
    return found["encoding"], found["confidence"] >= chardet.MINIMUM_THRESHOLD


def plain(text: str) -> str:
    return plain_newlines(text.lstrip("\ufeff"))


def from_json(text: str) -> str:
    """Cleans a string that was read from JSON: newlines become LF, and lone surrogates are replaced.

    JSON can hold half of a surrogate pair, but no file or terminal can.
    """
    return plain_newlines(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
