"""`repro suspects`: the commits most likely to have changed a target's behaviour."""

from repro.axes.releases import release_axis
from repro.commands.bisect.script import search_script
from repro.commands.cases import choose_script, with_claim
from repro.commands.options import BisectOptions, SuspectsOptions
from repro.commands.setup import Consent, Setup
from repro.errors import NoAnswerError, UsageError
from repro.history.repository import Repository
from repro.history.suspects import rank_suspects
from repro.model.results import SuspectsResult
from repro.progress import Progress
from repro.render.spans import sides_of
from repro.targets.load import load_target
from repro.targets.model import Target


def suspects(
    reference: str, options: SuspectsOptions, progress: Progress, consent: Consent | None = None
) -> SuspectsResult:
    repo, start, end, error = options.repo, options.from_, options.to, ""
    if repo is None:
        raise UsageError("Suspects come from PyTorch's history. Give --repo the path of a git clone.")
    if bool(start) != bool(end):
        raise UsageError("--from and --to go together. Give both, or neither to find them by bisecting.")
    target = load_target(reference, catalogues=options.catalogue, device=options.device)
    target = with_claim(target, options.claim)
    if not (start and end):
        Repository(repo)  # A wrong path is refused before the search, not after it.
        with Setup(options, [target], progress, consent) as setup:
            target, start, end, error = _find_change(target, setup)

    with progress.task("Ranking commits"):
        ranked = rank_suspects(repo, start, end, target, error=error, limit=options.limit, progress=progress)
    return SuspectsResult(target=target.name, start=start, end=end, commits=tuple(ranked))


def _find_change(target: Target, setup: Setup) -> tuple[Target, str, str, str]:
    """The script, two sides and error of where the bug last came in, or else behaviour last changed."""
    axis = release_axis(setup.provider, reported=target.version_hint)
    with setup.runner() as runner:
        target = choose_script(target, axis.points, runner)
        result = search_script(target, axis, runner, BisectOptions())
    if not result.changes:
        raise NoAnswerError(f"{result.summary} With no change to explain, give --from and --to yourself.")
    chosen = max(reversed(result.changes), key=lambda one: (not one.rounding, one.kind == "introduced"))
    setup.progress.notice(result.summary)
    for other in result.changes:
        if other is not chosen:
            setup.progress.notice(
                f"For the commit that {other.kind} it in {other.after}, "
                f"add --from {other.before} --to {other.after}"
            )
    before, after = sides_of(result, chosen)
    return target, chosen.before, chosen.after, after.error or before.error or ""
