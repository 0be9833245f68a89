"""What a report or a case says goes wrong. Runs decide which of its claims is the bug."""

import re
from dataclasses import dataclass, field
from typing import Literal

ClaimKind = Literal[
    "crash", "error", "warning", "assertion", "hang", "output", "disagreement", "no-error", "time", "memory"
]
OWN_VERDICT = re.compile(r"(?<!(?i:no) )\b(?:BUG|MISMATCH|WRONG|INCORRECT|INCONSISTENT)\b")
"""A word that a script prints when its own check fails."""


@dataclass(frozen=True)
class Complaint:
    """A pasted error or warning."""

    name: str
    """The name of the exception or warning class, if the report gives one."""
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.name, self.message)))


@dataclass(frozen=True)
class Shown:
    """Output that the author saw, or expected."""

    text: str
    expected: bool = False
    lines: tuple[int, int] | None = None
    """The first and last line of the statement that prints it, where the report ties it to one."""
    blamed: bool | None = None
    """True if the author calls it wrong, False if right, and None if it is only shown as background."""
    in_passing: bool = False
    """The text is quoted inside a sentence, so it may not be something that the script prints."""
    instead_of: str = ""
    """For expected output written beside a line of actual output: the actual output up to that line."""
    on_gpu: bool = False
    """The author ran the printing statement on a GPU, and it has been moved to the CPU."""


@dataclass(frozen=True)
class Claim:
    """One thing that may be the bug. Each kind uses only the fields under its heading below."""

    kind: ClaimKind
    quote: str = ""
    """The report's words that the claim was read from.

    Empty for the user's own, which needs no confirming.
    """
    number: int = field(default=0, compare=False)
    in_passing: bool = False
    """The report only hints at this claim, so it is ignored unless a run shows it."""

    # An error or a warning
    complaints: tuple[Complaint, ...] = ()
    """The pasted errors or warnings, any of which counts. Empty if one is mentioned but not pasted."""
    words: str = ""
    """If nothing was pasted: the report's own words, which may contain the message."""
    line: int | None = None
    """The script's line that a traceback points at, where the paste ends before the error."""
    wants_clean_error: bool = False
    """The author objects to the error's kind or wording, and not to there being one."""
    repeats: bool = False
    """The warning is given more than once."""

    # An output
    shown: tuple[Shown, ...] = ()
    """The outputs that the report shows. If empty, the claim is about what the reporter's release prints."""
    called_wrong: bool = False
    """The author calls a result wrong, without showing it."""
    is_about_types: bool = False
    """It matters whether equal values have the same dtype, shape and gradient."""
    compares_results: bool = False
    """The author speaks of how two results compare."""
    gpu_names: tuple[str, ...] = ()
    """The variables that were computed on a GPU, in lower case."""

    # Time and memory
    metric: str = ""
    """The value for --metric, if not `kind`: `gpu-memory`, or a pattern for a time that the script prints."""

    @property
    def is_measured(self) -> bool:
        return self.kind in ("time", "memory")

    @property
    def calls_a_value_wrong(self) -> bool:
        return any(one.blamed or one.expected for one in self.shown)

    def describe(self) -> str:
        """Returns the claim as a short clause, such as "it raises ValueError"."""
        if self.complaints:
            said = " or ".join(_short(str(one)) for one in self.complaints[:3])
            return f"it {'warns' if self.kind == 'warning' else 'raises'} {said}"
        if self.shown:
            seen, right = (
                ", ".join([_short(one.text) for one in self.shown if one.expected == wanted][-2:])
                for wanted in (False, True)
            )
            if seen and right:
                return f"it prints {seen}, and not {right}"
            return f"it prints {seen}" if seen else f"it does not print {right}"
        description = _DESCRIPTIONS[self.kind]
        is_worth_quoting = self.quote and self.kind not in ("output", "disagreement")
        return f'{description} ("{_short(self.quote)}")' if is_worth_quoting else description


@dataclass(frozen=True)
class CodeFacts:
    """What a script's source says about the meaning of its output."""

    compares: bool = False
    """The script tests two results for equality."""
    draws: bool = False
    """The script uses random numbers, which differ between devices even with a seed."""
    last_difference: tuple[int, int] | None = None
    """The first and last line of the script's last print, if that shows how far two results are apart."""
    strings: frozenset[str] = frozenset()
    """The lines of the script's string literals. Printing one on every release is no evidence of a bug."""


@dataclass(frozen=True)
class Claims:
    offered: tuple[Claim, ...] = ()
    picked: Claim | None = None
    """The claim that the user chose with `--claim`."""
    code: CodeFacts = CodeFacts()
    is_of_a_release: bool = False
    """True if the reporter ran a release. A nightly's bug may be gone from the release with its number."""
    worked_on: str | None = None

    @property
    def to_check(self) -> tuple[Claim, ...]:
        """The claims to check: the one picked with `--claim`, or else the user's own, or else all."""
        if self.picked:
            return (self.picked,)
        return tuple(claim for claim in self.offered if not claim.quote) or self.offered

    @property
    def is_about_a_result(self) -> bool:
        return bool(self.of("disagreement")) or any(
            one.shown or one.called_wrong for one in self.of("output")
        )

    @property
    def hinted_errors(self) -> list[Claim]:
        """Errors that are spoken of but not pasted, in a report that calls no result wrong."""
        is_about_a_result = any(one.called_wrong for one in self.of("output"))
        return [] if is_about_a_result else [one for one in self.of("error") if not one.complaints]

    def is_from_user(self, claim: Claim) -> bool:
        """Returns whether the user picked or wrote this claim, so that it needs no confirming."""
        return claim == self.picked or not claim.quote

    def of(self, *kinds: ClaimKind) -> list[Claim]:
        return [claim for claim in self.to_check if claim.kind in kinds]


_DESCRIPTIONS: dict[ClaimKind, str] = {
    "crash": "it crashes",
    "error": "it raises an error",
    "warning": "it gives a warning",
    "assertion": "it fails its own check",
    "hang": "it hangs",
    "output": "what it prints on the reporter's release is wrong",
    "disagreement": "two results that it prints disagree",
    "no-error": "it raises no error, and should",
    "time": "it is slow",
    "memory": "it takes too much memory",
}


def _short(text: str, most: int = 80) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"
