"""Runs `repro shrink`: loads the script, chooses the builds, and saves the smallest script with the bug."""

from dataclasses import replace
from pathlib import Path

from repro.builds.provider import Provider
from repro.builds.selection import by_version
from repro.commands import saving
from repro.commands.cases import choose_script, with_claim, with_confirmed_claim
from repro.commands.documents import without_secrets
from repro.commands.options import ShrinkOptions
from repro.commands.setup import Consent, Setup
from repro.commands.shrink.baseline import GoodAndBad
from repro.commands.shrink.reducing import reduce
from repro.errors import UsageError
from repro.model.point import Build, Point
from repro.model.results import ShrinkResult
from repro.progress import Progress
from repro.targets.load import load_target
from repro.targets.model import Reproducer, Script, Target
from repro.targets.syntax import MOST_LEVELS, parse

LINE_LIMIT = 2_000


def shrink(
    reference: str, options: ShrinkOptions, progress: Progress, consent: Consent | None = None
) -> ShrinkResult:
    target = load_target(reference, catalogues=options.catalogue, device=options.device)
    script = _shrinkable(with_claim(target, options.claim))
    saving.prepare(options.out, [saving.RESULT_FILE, _file_name(options.out, Path(script.name))])

    if options.writable:
        progress.notice("--writable also holds for the edited scripts, which may write other files there.")

    with Setup(options, [script], progress, consent) as setup:
        sides = _sides(script, options, setup)
        with setup.runner() as runner:
            script = _shrinkable(choose_script(script, [sides.bad], runner))
            result = reduce(script, sides, runner, options)

    masked = without_secrets(result, [reference], options)
    if options.out:
        saving.save(masked, options.out)
        _save_script(result, script, options.out, progress)
    # The script is not masked: it is the user's own code, and must still run.
    return replace(masked, script=result.script)


def _shrinkable(target: Target) -> Script:
    if isinstance(target, Reproducer):
        raise UsageError(
            f"{target.name} is a reproducer, not a script. For smaller cases use `repro run --sizes`."
        )
    if target.source.count("\n") > LINE_LIMIT:
        raise UsageError(
            f"{target.name} is longer than the limit of {LINE_LIMIT:,} lines. Cut it by hand first."
        )
    if parse(target.source) is None:
        raise UsageError(
            f"{target.name} has a syntax error, syntax newer than repro's Python, or an expression "
            f"over {MOST_LEVELS} levels deep. Correct it."
        )
    return target


def _sides(script: Script, options: ShrinkOptions, setup: Setup) -> GoodAndBad:
    bad = _one(
        setup.provider.select(options.torch or (None if options.env else script.version_hint)),
        "--torch or --env",
    )
    if not options.good:
        return GoodAndBad(Point(bad))
    good = _one(Provider(setup.build_options, setup.progress).select(options.good), "--good")
    return GoodAndBad(Point(bad), Point(good), good_is_older=by_version([bad, good])[0] == good)


def _one(builds: list[Build], option: str) -> Build:
    if len(builds) > 1:
        found = ", ".join(build.label for build in builds[:4]) + (", ..." if len(builds) > 4 else "")
        raise UsageError(f"Shrinking needs one build, but there are {found}. Choose one with {option}.")
    return builds[0]


def _save_script(result: ShrinkResult, script: Script, folder: Path, progress: Progress) -> None:
    if result.status != "never":
        file, text = folder / _file_name(folder, Path(script.name)), result.script
        if script.untrusted:
            from repro.targets.case import case_text

            # The shrunk script is still untrusted code, so it is saved with a header that says so.
            text = case_text(with_confirmed_claim(script, result.claims), text)
        with saving.writing(folder, [file.name]):
            file.write_text(text, "utf-8")
        progress.notice(f"Wrote {file}")


def _file_name(folder: Path | None, original: Path) -> str:
    is_taken = folder and (folder / "shrunk.py").resolve() == Path(str(original).partition("::")[0]).resolve()
    return "shrunk_again.py" if is_taken else "shrunk.py"
