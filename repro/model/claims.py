"""What a report's author says goes wrong."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Complaint:
    """A pasted error or warning."""

    name: str
    """Its class, where the report gives one."""
    message: str
    times: int = 1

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
    """Whether the author calls it wrong or right. Much is shown only as background."""
    in_passing: bool = False
    """It stands in a sentence, and so may be about something that the script does not print."""
    instead_of: str = ""
    """The output up to the line that it corrects, where it is written beside one."""
    on_gpu: bool = False
    """Its statement ran on a GPU, and has been moved to the CPU."""


@dataclass(frozen=True)
class Claims:
    crash: str = ""
    """The words that tell of one, such as "Segmentation fault"."""
    errors: tuple[Complaint, ...] = ()
    warning: Complaint | None = None
    speaks_of_a_warning: bool = False
    shown: tuple[Shown, ...] = ()
    words: str = ""
    """All of the report's, in lower case, so that an error can be found wherever it is quoted."""
    raises: bool = False
    """It speaks of an error or a hang, pasted or not."""
    is_about_an_error: bool = False
    """And of no wrong result."""
    stops_at: int | None = None
    """The script's line that a traceback points at, where the paste ends before the error."""
    wants_clean_error: bool = False
    """It objects to an error's kind or wording, and not to there being one."""
    is_about_a_result: bool = False
    is_about_types: bool = False
    """Then it matters whether equal values have the same dtype, shape and gradient."""
    hang: str = ""
    """The words that tell of one."""
    should_raise: bool = False
    differs: bool = False
    """It speaks of how two results compare."""
    disagree: bool = False
    """It says that they ought to agree, and do not."""
    compares: bool = False
    """Its code tests two results for equality."""
    catches: bool = False
    """Its code handles errors, and so passes whether or not there is one."""
    draws: bool = False
    """Its code uses random numbers, which even a seed does not make the same on every device."""
    gpu_names: frozenset[str] = frozenset()
    """The variables that were computed on a GPU, in lower case."""
    last_difference: tuple[int, int] | None = None
    """The lines of the script's last print, where that shows how far two results are apart."""
    is_of_a_release: bool = False
    """The reporter ran a release. A nightly's bug may be gone from the release that bears its number."""
    worked_on: str | None = None
