"""Gets the examples of the phrases and masks again from the releases that they came from."""

from contextlib import contextmanager
from unittest.mock import patch

from repro.builds.model import BuildOptions
from repro.builds.provider import Provider
from repro.criteria.examples import Quoted
from repro.criteria.masking import MESSAGE_MASKS, OUTPUT_MASKS, apply_masks
from repro.criteria.obstacles import _obstacle, is_refusal, obstacle_in
from repro.criteria.phrases import PHRASES, Meaning, says
from repro.model.traits import Traits
from repro.progress import Progress
from repro.running.executor import LocalExecutor
from repro.running.job import Job

PHRASE_ROWS = [(meaning, phrase) for meaning, phrases in PHRASES.items() for phrase in phrases]
ROWS = [*(phrase for _, phrase in PHRASE_ROWS), *MESSAGE_MASKS, *OUTPUT_MASKS]
PRELUDE = "import numpy as np, torch, torch.nn as nn, torch.nn.functional as F\nx = torch.ones(2, 2)\n"


def meaning_of(run):
    """What the search makes of an error. An internal one is a bug in spite of its other words."""
    if obstacle := obstacle_in(run):
        return Meaning.__members__.get(obstacle.name)
    if is_refusal(run):
        return Meaning.REFUSAL
    overruled = says(run.message, Meaning.UNSUPPORTED) or says(run.message, Meaning.REFUSAL)
    return Meaning.INTERNAL if overruled else None


@contextmanager
def without(meaning, phrase):
    _forget_meanings()
    try:
        with patch.dict(PHRASES, {meaning: [other for other in PHRASES[meaning] if other != phrase]}):
            yield
    finally:
        _forget_meanings()


def _forget_meanings():
    says.cache_clear()
    _obstacle.cache_clear()


def faults_on(release):
    """A sentence for each example of this release that is not what its row says."""
    provider = Provider(BuildOptions(), Progress())
    with LocalExecutor(provider, Progress()).session(provider.find(release)) as session:
        for meaning, phrase in PHRASE_ROWS:
            if phrase.origin.release == release:
                yield from _phrase_faults(session, meaning, phrase)
        for masks, part in ((MESSAGE_MASKS, "message"), (OUTPUT_MASKS, "stdout")):
            for mask in (mask for mask in masks if mask.origin.release == release):
                # Addresses and versions differ from the example's, so only the masked text can be compared.
                text = getattr(_run(session, mask.origin), part)
                if mask.after in text or mask.after not in apply_masks(masks, text):
                    yield f"{mask.origin} gives {text!r}, which does not become {mask.after!r}"


def _phrase_faults(session, meaning, phrase):
    origin = phrase.origin
    if isinstance(origin, Quoted):
        prefix = session.environment(Job("script", "")).interpreter.parent.parent
        (file,) = prefix.glob(f"lib/python*/site-packages/torch/{origin.file}")
        if phrase.example.encode() not in file.read_bytes():
            yield f"{origin} lacks {phrase.example!r}"
        return
    run = _run(session, origin)
    if phrase.example not in run.message or meaning_of(run) is not meaning:
        yield f"{origin} gives {run.error!r}, which means {meaning_of(run)}"
    with without(meaning, phrase):
        redundant = meaning_of(run) is meaning
    if redundant:
        yield f"{origin} gives {run.error!r}, which does not need {phrase.pattern!r}"


def _run(session, origin):
    return session.run(Job("script", PRELUDE + origin.code, traits=Traits(may_fork=True)), fork=True)
