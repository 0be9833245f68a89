"""The commands of commit 5c7d9e8 whose results are kept as samples."""

from xml.etree import ElementTree

from released.commands import HELP, observe

LATER_HELP = [*HELP, "diff", "vary", "shell", "exec", "envs doctor"]

# Each has an exit status, and is run with --json in a new folder.
LATER_DOCUMENTS = {
    "diff": (0, "diff halves.py --torch 2.1.0,2.2.0 --out out"),
    "vary": (0, "vary threads.py --torch 2.2.0"),
    "run-suite": (1, "run suite --torch all --fail-on-bad --junit junit.xml"),
    "run-keep": (0, "run saves.py --torch all --threads 1 --keep kept"),
    "bisect-suite": (0, "bisect suite --runs 2"),
    "bisect-command": (0, "bisect --runs 2 -- python fails.py --flag"),
    "bisect-compare": (0, "bisect saves.py --compare answer.txt --atol 0.5 --runs 2"),
    "bisect-metric": (0, r"bisect loss.py --metric 'loss (\d+)'"),
}
WITH_PROJECT = "run uses_mine.py --with ./project --torch 2.2.0"
KEEP = "run saves.py --torch 2.2.0 --keep kept"


def observe_later(stage, status, command):
    """Also the elements of its JUnit file, and the text of what it kept."""
    seen = observe(stage, status, command)
    for name in seen["files"]:
        if name.endswith(".xml"):
            seen["files"][name] = _element(ElementTree.parse(stage.folder / name).getroot())
        elif name.endswith(".txt"):
            seen["files"][name] = (stage.folder / name).read_text()
    return seen


def _element(element):
    return {"tag": element.tag, **element.attrib, "children": [_element(child) for child in element]}


def doctor(stage):
    """The topics that every machine has, with the names of their fields. What is found varies."""
    document = stage.json("envs doctor")
    checks = {check["topic"]: check for check in document.pop("checks")}
    assert {check["state"] for check in checks.values()} <= {"ok", "warning"}
    topics = ("index", "conda channel", "proxy", "certificates", "sandbox", "isolation", "disk", "GPU")
    shapes = {topic: dict.fromkeys(checks[topic], "there") for topic in topics if topic in checks}
    return {"document": document, "index": checks["index"] | {"found": "there"}, "topics": shapes}
