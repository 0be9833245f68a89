"""Audits the cases of operators.py on one release, bisects each finding, and confirms it with NumPy."""

import json
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from operators import CASES

HERE = Path(__file__).resolve().parent
SCHEMA = 1
_KEPT = (
    "not_finite",
    "operator",
    "pass",
    "dtype",
    "output",
    "error",
    "allowed",
    "depends_on",
    "size",
    "size_name",
    "curve",
)

Document = dict[str, Any]


def measure(version: str, work: Path, jobs: int) -> Document:
    """What is already in `work` is not measured again."""
    with ThreadPoolExecutor(jobs) as pool:
        audits = dict(zip(CASES, pool.map(partial(_audit, version, work), CASES), strict=True))
    found = [(case, finding) for case, audit in audits.items() for finding in audit["findings"]]
    histories = _bisect(version, work, [finding["script"] for _, finding in found])
    confirmed = _confirm(version, work, [[case, one["dtype"], one["pass"]] for case, one in found])
    first = next(iter(audits.values()))
    return {
        "schema": SCHEMA,
        "torch": first["build"]["version"],
        "machine": first["machine"],
        "cases": {case: {"unchecked": audit["unchecked"]} for case, audit in audits.items()},
        "findings": [
            {"case": case, **{key: finding[key] for key in _KEPT}, "numpy_error": error, **history}
            for (case, finding), history, error in zip(found, histories, confirmed, strict=True)
        ],
    }


def _saved(file: Path, *words: str) -> Any:
    """The JSON that a command of the tool prints."""
    if not file.exists():
        print(f"Measuring {file.stem}", file=sys.stderr)
        command = [sys.executable, "-m", "repro", *words]
        done = subprocess.run(command, cwd=file.parent, stdout=subprocess.PIPE, text=True, check=True)
        file.write_text(done.stdout)
    return json.loads(file.read_text())


def _audit(version: str, work: Path, case: str) -> Any:
    # With more threads, each has a shorter sum of its own, and the errors would depend on the machine.
    options = ["--torch", version, "--threads", "1", "--json"]
    return _saved(work / f"{case}.json", "audit", *options, "--", "python", str(HERE / "operators.py"), case)


def _bisect(version: str, work: Path, scripts: list[str | None]) -> list[Document]:
    """The findings' scripts become the tests of one suite, so that they share each import of torch."""
    tests = [f"def test_{n}():\n{textwrap.indent(one, '    ')}" for n, one in enumerate(scripts) if one]
    (work / "test_findings.py").write_text("\n\n".join(tests))
    # Some old releases crash on a dtype that they lack, which is another bug.
    options = ["--to", version, "--match", "is off by", "--threads", "1", "--json"]
    answer = _saved(work / "bisection.json", "bisect", "test_findings.py", *options)
    by_number = {int(test["target"].rpartition("_")[2]): test for test in answer["tests"]}
    return [{"history": _history(by_number.get(number))} for number in range(len(scripts))]


def _history(test: Document | None) -> Document | None:
    if test is None:
        return None
    changes = [{key: one[key] for key in ("kind", "before", "after")} for one in test["changes"]]
    return {"status": test["status"], "needs": test.get("needs"), "changes": changes}


def _confirm(version: str, work: Path, findings: list[list[str]]) -> Any:
    script = ["python", str(HERE / "confirm.py"), json.dumps(findings)]
    return _saved(work / "confirmation.json", "exec", version, "--", *script)
