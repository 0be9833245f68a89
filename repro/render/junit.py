"""The result of `repro run` as JUnit XML, with a test suite for each build."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from repro.model.results import RunResult, RunRow
from repro.render.matrix import Matrix
from repro.render.text import inert

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(result: RunResult) -> bytes:
    root, labels = Element("testsuites", name="repro"), Matrix.of(result).builds
    suites = {id: SubElement(root, "testsuite", name=inert(f"torch {label}")) for id, label in labels.items()}
    for row in result.results:
        case = _case(suites[row.id], row.target, row.seconds)
        if tag := _tag(row):
            SubElement(case, tag, message=inert(row.detail)).text = inert(row.error or "")
        if row.output:
            SubElement(case, "system-out").text = inert(row.output)
    unread = Element("testsuite", name="unreadable targets")
    for problem in result.problems:
        case = _case(suites.get(problem.id or "", unread), problem.target or "")
        SubElement(case, "error", message=inert(problem.message))
    root.extend([unread] if len(unread) else [])
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for name, tag in _COUNTED.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(root)
    xml: bytes = tostring(root, "utf-8", xml_declaration=True)
    return xml + b"\n"


def _case(suite: Element, name: str, seconds: float | None = None) -> Element:
    # JUnit viewers merge cases that have the same class and name, so the class names the torch build.
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=inert(name))
    if seconds is not None:
        case.set("time", f"{seconds:.3f}")
    return case


def _tag(row: RunRow) -> str | None:
    if row.verdict == "untestable":
        return "error" if row.suite and not row.skipped else "skipped"
    return None if row.verdict == "good" else "failure"
