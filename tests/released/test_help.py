"""Every command, argument, flag, choice and default that the released --help showed is still shown."""

import re

import pytest
from released.later_commands import LATER_HELP
from released.stage import SAMPLES


def offers(text):
    """The facts in a help page, without its wording."""
    facts = set()
    for heading, section in re.findall(r"^(\S.*):\n((?: .*\n|\n)*)", text, re.MULTILINE):
        for entry in re.split(r"^  (?=\S)", section, flags=re.MULTILINE)[1:]:
            head, *_ = re.split(r"  |\n", entry)
            if not re.match(r"--?[a-z]", head):
                facts.add((heading, re.search(r"\w[\w-]*", head)[0]))
                continue
            names = re.findall(r"(?<![\w-])--?[a-z][\w-]*", head)
            flag = next(name for name in names if name.startswith("--"))
            facts |= {(flag, "is spelt", name) for name in names}
            facts.add((flag, "is a switch" if head.endswith(names[-1]) else "takes a value"))
            facts |= {(flag, "may be", choice) for choice in re.findall(r"(?<=[<\[|])[\w-]+(?=[>\]|])", head)}
            if default := re.search(r"\[default: ([^;\]]+)", " ".join(entry.split())):
                # A default that is a phrase may be reworded, but for its numbers.
                values = re.findall(r"\d+", default[1]) if " " in default[1] else [default[1]]
                facts |= {(flag, "has a default"), *((flag, "defaults to", value) for value in values)}
    return facts


@pytest.mark.parametrize("command", LATER_HELP)
def test_help_still_offers_everything(stage, command):
    pages = SAMPLES.glob(f"**/help/{'-'.join(['repro', *command.split()])}.txt")
    released = {fact for page in pages for fact in offers(page.read_text())}
    assert ("--help", "is spelt", "-h") in released
    assert released - offers(stage.run(f"{command} --help")) == set()
