"""The manual's links lead somewhere, and its commands use options that exist."""

import re
from pathlib import Path

import pytest
import typer

from repro.cli.app import make_app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("issues/*/README.md")]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_files_that_are_named_exist(page):
    for name in re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / page).read_text()):
        assert (ROOT / name).exists() or (ROOT / "repro" / name).exists(), name


def test_commands_use_options_that_exist():
    commands = typer.main.get_command(make_app()).commands
    commands = commands | {f"envs {name}": one for name, one in commands["envs"].commands.items()}
    text = "\n".join(page.read_text() for page in PAGES)
    uses = re.findall(r"(?:^|`|\$ |scripts/)repro ((?:envs )?[a-z]+)([^`#\n]*)", text, re.MULTILINE)
    assert len(uses) > 100
    for name, rest in uses:
        options = {option for one in commands[name].params for option in (*one.opts, *one.secondary_opts)}
        assert set(re.findall(r" (--[a-z-]+)", rest.partition(" -- ")[0])) <= options, name + rest
