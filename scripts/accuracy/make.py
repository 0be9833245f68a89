"""Makes docs/accuracy.md, its picture and its data for one release. That takes about twenty minutes.

    python scripts/accuracy/make.py VERSION [--work DIR] [--jobs N]

Without VERSION, it makes the page and the picture again from the saved data.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from page import write_page
from picture import draw_map

DOCS = Path(__file__).resolve().parents[2] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("version", nargs="?", help="an exact release, such as 2.16.0")
    parser.add_argument("--work", type=Path, help="keep each step's result here, and go on from them")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 4), help="audits at once")
    options, data = parser.parse_args(), DOCS / "accuracy.json"
    if options.version:
        from measure import measure

        with tempfile.TemporaryDirectory() as temporary:
            work = (options.work or Path(temporary)).resolve() / options.version
            work.mkdir(parents=True, exist_ok=True)
            data.write_text(json.dumps(measure(options.version, work, options.jobs), indent=1) + "\n")
    measured = json.loads(data.read_text())
    draw_map(measured, DOCS / "accuracy.png")
    write_page(measured, DOCS / "accuracy.md")


if __name__ == "__main__":
    main()
