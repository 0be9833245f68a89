"""What a bug report says goes wrong, as a list of claims. Running its code decides which is the bug."""

import re
from dataclasses import dataclass, field
from typing import Literal

ClaimKind = Literal[
    "crash", "error", "warning", "assertion", "hang", "output", "disagreement", "no-error", "time", "memory"
]
OWN_VERDICT = re.compile(r"(?<!(?i:no) )\b(?:BUG|MISMATCH|WRONG|INCORRECT|INCONSISTENT)\b")
"""Matches a word such as `MISMATCH`, which a script prints when its own check fails."""


@dataclass(frozen=True)
class Complaint:
    """An error or warning that is pasted in a bug report."""

    name: str
    """The name of the exception or warning class, if the report gives one."""
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.name, self.message)))


@dataclass(frozen=True)
class Shown:
    """Output that a bug report's author saw, or expected to see."""

    text: str
    expected: bool = False
    lines: tuple[int, int] | None = None
    """The first and last line number of the statement that prints this output, if the report shows which."""
    blamed: bool | None = None
    """True if the author calls this output wrong, False if right, and None if the author says neither."""
    in_passing: bool = False
    """The text is quoted inside a sentence, so it may not be something that the script prints."""
    instead_of: str = ""
    """If this expected output was a remark beside a line of pasted output: the paste up to that line."""
    on_gpu: bool = False
    """The author got this output on a GPU, and repro has rewritten the statement to run on the CPU."""


@dataclass(frozen=True)
class Claim:
    """One symptom that a report describes, such as a crash or a wrong output, and that may be the bug.

    Each `kind` uses only the fields under its heading below.
    """

    kind: ClaimKind
    quote: str = ""
    """The report's words that the claim was read from.

    Empty if the user wrote the claim. Such a claim is trusted without being confirmed by runs.
    """
    number: int = field(default=0, compare=False)
    in_passing: bool = False
    """The report only hints at this claim, so it is ignored unless a run shows it."""

    # An error or a warning
    complaints: tuple[Complaint, ...] = ()
    """The pasted errors or warnings. A run need show only one. Empty if the report pastes none."""
    words: str = ""
    """If no error was pasted: the report's prose, which may quote the error's message."""
    line: int | None = None
    """The script's line that a pasted traceback points at, if the paste is cut off before the error."""
    wants_clean_error: bool = False
    """The author accepts that the code fails, but wants another exception type or a better message."""
    repeats: bool = False
    """The warning is given more than once."""

    # An output
    shown: tuple[Shown, ...] = ()
    """The outputs that the report shows. If none, what the reporter's release prints is taken as wrong."""
    called_wrong: bool = False
    """The author calls a result wrong, without showing it."""
    is_about_types: bool = False
    """It matters whether equal values have the same dtype, shape and gradient."""
    compares_results: bool = False
    """The report is about how two results compare with each other, such as that they should be equal."""
    gpu_names: tuple[str, ...] = ()
    """The lower-case names of the script's variables that the author computed on a GPU."""

    # Time and memory
    metric: str = ""
    """The value for --metric, if not `kind`: `gpu-memory`, or a pattern for a time that the script prints."""

    @property
    def is_measured(self) -> bool:
        return self.kind in ("time", "memory")

    @property
    def calls_a_value_wrong(self) -> bool:
        return any(one.blamed or one.expected for one in self.shown)

    def is_opposite_of(self, other: "Claim") -> bool:
        """Whether both claims show the same outputs, but each expects what the other does not."""
        ours, theirs = ({one.text for one in claim.shown if one.expected} for claim in (self, other))
        is_alike = {one.text for one in self.shown} == {one.text for one in other.shown}
        return is_alike and bool(ours - theirs and theirs - ours)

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
    """Facts read from a script's source that help to interpret what it prints."""

    compares: bool = False
    """The script tests two results for equality."""
    draws: bool = False
    """The script uses random numbers, which differ between devices even with a seed."""
    last_difference: tuple[int, int] | None = None
    """The first and last line number of the script's last print, if it prints two results' difference."""
    strings: frozenset[str] = frozenset()
    """The lines of the script's string literals. Printing one on every release is no evidence of a bug."""


@dataclass(frozen=True)
class Claims:
    """All the symptoms that one report describes, with the facts needed to check them."""

    offered: tuple[Claim, ...] = ()
    picked: Claim | None = None
    """The claim that the user chose with `--claim`."""
    code: CodeFacts = CodeFacts()
    is_of_a_release: bool = False
    """True if the reporter ran a release. A bug seen in a 2.5 nightly may be gone from 2.5.0."""
    worked_on: str | None = None

    @property
    def has_opposites(self) -> bool:
        return any(one.is_opposite_of(other) for one in self.to_check for other in self.to_check)

    @property
    def to_check(self) -> tuple[Claim, ...]:
        """The claims to check: the one picked with `--claim`, else any that the user wrote, else all."""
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
        """The claims of an error whose text the report does not paste.

        There are none if the report's author also says that a result is wrong.
        """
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
