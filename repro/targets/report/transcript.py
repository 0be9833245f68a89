"""Reads pasted Python and IPython sessions: removes prompts, and tells code from output and tracebacks."""

import re
from dataclasses import dataclass

from repro.targets.repair import STRING_OR_COMMENT

_PROMPT = re.compile(r"\s*(?:>{2,4} |> (?=\S)|>>>(?:$|(?=\w))|In ?\[[\d *]*\]: ?)")
_CONTINUATION = re.compile(r"\s*(?:\.{3,}: ?|(?:\.\.\.|…)(?: |$|(?=\t)))")
_RESULT = re.compile(r"\s*Out ?\[\d*\]:")
# If all the text after `>>>` looks like this, the mark shows what the reporter saw, not what they typed.
_PRINTED_VALUE = re.compile(
    r"\w+Error\b|[-\d\W]*(?:$|(?:tensor|array|torch\.Size)\(|(?:True|False|nan|inf)\b)"
)
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
_EXCEPTION = re.compile(r"\s*[\w.]*(?:Error|Exception|Interrupt|Exit|Failed|Unsupported)\w*(?::|$)")
_FRAME = re.compile(r'\s*File ".*", line \d+')
_SOURCE_FOLLOWS = re.compile(rf"{_FRAME.pattern}|\S*:\d+: \w*Warning: ")
_TYPING_MISTAKE = re.compile(r"\s*(?:Name|Syntax|Indentation)Error\b")


@dataclass
class TranscriptLine:
    text: str
    is_output: bool = False
    typed: bool = False
    """Whether the line stood after a prompt."""


def read_lines(text: str, is_prose: bool, edits: list[str]) -> list[TranscriptLine]:
    """Returns the lines without their prompts, and marks those that are certainly output."""
    lines = _without_prompts(text.split("\n"))
    _mark_tracebacks(lines, is_prose)
    if any(line.typed for line in lines):
        edits.append("removed the prompts")
        _drop_typing_mistakes(lines, edits)
    return lines


def reported_error(text: str) -> str:
    """Returns the last traceback's frames and message, or else the last error message by itself."""
    frames: list[str] = []
    error: list[str] = []
    for line in text.split("\n"):
        if _FRAME.match(line):
            frames.append(f"  {line.strip()}")
        elif _EXCEPTION.match(line) and ": " in line and (frames or len(error) < 2):
            frames, error = [], [*frames, line.strip()]
    return "\n".join(error)


def excerpt(text: str) -> str:
    """Returns the text's first line, cut to 60 characters and in backticks, for quoting in a message."""
    first, _, rest = text.strip().partition("\n")
    return f"`{first[:60]}{' ...' if rest or len(first) > 60 else ''}`"


def indentation(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _without_prompts(raw: list[str]) -> list[TranscriptLine]:
    prompts = [_PROMPT.match(text) for text in raw]
    marked = [prompt.string[prompt.end() :].strip() for prompt in prompts if prompt]
    if all(map(_PRINTED_VALUE.match, marked)) and all(marked):
        return [
            TranscriptLine(text, is_output=bool(prompt)) for text, prompt in zip(raw, prompts, strict=True)
        ]

    lines: list[TranscriptLine] = []
    typing = answering = False
    margin = width = depth = 0
    for text, prompt in zip(raw, prompts, strict=True):
        continuation = _CONTINUATION.match(text) if typing else None
        if prompt:
            margin, width, depth = indentation(text), prompt.end(), 0
            code = text[width:]
            # A notebook copied from a browser has its code below an empty prompt.
            typing = answering = bool(code.strip())
        elif continuation:
            code = text[continuation.end() :]
        elif (
            typing
            and text.strip()
            and not _RESULT.match(text)
            and _goes_on(lines[-1].text, text, depth, margin)
        ):
            code = text[width if indentation(text) > width + indentation(lines[-1].text) else margin :]
        else:
            typing = False
            answering = bool(text.strip()) and (answering or bool(_RESULT.match(text)))
            lines.append(TranscriptLine(text, is_output=answering))
            continue
        bare = STRING_OR_COMMENT.sub("", code)
        depth += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
        lines.append(TranscriptLine(code, typed=True))
    return lines


def _goes_on(previous: str, text: str, depth: int, margin: int) -> bool:
    """Whether a line without a prompt continues the input above it."""
    if depth > 0:
        return not text.lstrip().startswith('File "')
    in_body = previous.rstrip().endswith((":", "\\")) or indentation(previous) > 0
    return in_body and indentation(text) > margin


def _mark_tracebacks(lines: list[TranscriptLine], is_prose: bool) -> None:
    in_traceback = False
    frame: int | None = None
    # An error message pasted without a traceback may go on to quote code, as TorchScript's do.
    in_message = bool(_EXCEPTION.match(next((line.text for line in lines if line.text.strip()), "")))
    for line in lines:
        if line.typed or line.text.startswith("import torch"):
            in_traceback, in_message, frame = False, False, None
        elif in_message and not is_prose:
            line.is_output = True
        elif line.text.lstrip().startswith("#"):
            continue
        elif _TRACEBACK.search(line.text) and _TRACEBACK.search(STRING_OR_COMMENT.sub("", line.text)):
            in_traceback = line.is_output = True
        elif _SOURCE_FOLLOWS.match(line.text):
            frame, line.is_output = indentation(line.text), True
        elif frame is not None and indentation(line.text) > frame:
            line.is_output = True
        else:
            line.is_output |= in_traceback
            in_traceback &= not _EXCEPTION.match(line.text)
            frame = None


def _drop_typing_mistakes(lines: list[TranscriptLine], edits: list[str]) -> None:
    """Blanks the reporter's typos: typed lines that raised a NameError or a syntax error.

    An interactive session goes on after one, but a script would stop. The last input is kept, as it may be
    the bug.
    """
    last = max(number for number, line in enumerate(lines) if line.typed)
    latest: TranscriptLine | None = None
    for line in lines[:last]:
        if line.typed:
            latest = line if line.text.strip() and not indentation(line.text) else None
        elif latest and _TYPING_MISTAKE.match(line.text):
            edits.append(f"left out {excerpt(latest.text)}, a mistake that the reporter went on from")
            latest.text, latest = "", None
