"""All that a run shows its user, as lines that can be compared with another run's."""

from repro.criteria.lines import Lines
from repro.criteria.masking import mask_message, mask_output, mask_text
from repro.model.observation import Observation


def behaviour_of(run: Observation) -> Lines:
    """Returns lines that say what the run printed and how it ended, or for a suite how each test did."""
    if run.tests:
        tests = (f"{test.test}: {line}" for test in run.tests for line in _lines(test) or ["passed"])
        return (*tests, *mask_output(Observation("passed", files=run.files)))
    return _lines(run)


def _lines(run: Observation) -> Lines:
    error = run.error.strip().partition("\n")[0]
    # The numbers in the message of the user's own check are results, so they are not masked.
    ending = (mask_text(error) if run.deliberate else mask_message(error)) or run.outcome
    return (*mask_output(run), *([] if run.passed else [ending]))
