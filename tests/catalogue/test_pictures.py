"""What the pictures show, read from their SVG and from the lines drawn."""

import math
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure
from support.documents import MACHINE, bisect_result, check, measured, row, run_result

from repro.render.curves import build_sweep
from repro.render.pictures.curves import draw_curves
from repro.render.pictures.timeline import draw_timeline


def texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def curves(path, *rows):
    draw_curves(build_sweep(run_result(*rows)), MACHINE, [path])
    return texts(path)


def timeline(path, letters, labels=None):
    draw_timeline(bisect_result(letters, labels), path)
    return texts(path)


def test_zero_crashed_and_skipped_each_have_their_own_row(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    checks = [check(1, [0, 0]), check(10, [1, 1]), check(100, "crashed"), check(1000, "skipped")]
    draw_curves(build_sweep(run_result(row("1.0.0", checks))), MACHINE, [tmp_path / "curves.png"])

    (axes,) = figures[0].axes
    ticks = {label.get_text(): label.get_position()[1] for label in axes.get_yticklabels()}
    bar, crash, skip, line = (drawn.get_xydata().tolist() for drawn in axes.lines)
    assert (axes.get_xscale(), axes.get_xlabel()) == ("log", "rows")
    assert (crash, skip) == ([[100, ticks["crashed"]]], [[1000, ticks["skipped"]]])
    assert line[:2] == [[1, ticks["0"]], [10, pytest.approx(ticks["0.1%"])]]
    assert all(math.isnan(height) for _, height in line[2:])
    assert ticks["0"] < bar[0][1] < ticks["0.1%"] < bar[1][1]


def test_measured_errors_are_drawn_beside_the_rounding_of_their_dtype(tmp_path):
    checks = [measured(10, 1e-7), measured(100, 0.5), measured(1000, 200), measured(10_000, None)]
    shown = curves(tmp_path / "curves.svg", row("1.0.0", [*checks, check(10, [1, 2], name="counted")]))
    assert {"relative error", "one rounding in float32", "NaN or inf", "1e-6", "100%"} <= set(shown)
    assert "error rate (log scale)" in shown


def test_a_users_text_stays_text(tmp_path):
    measured = row("1.0.0", [check(5, [1], name="_$x^$")], title="$\\oops$ <b> \x1b日本", size_name="$ & $")
    assert {"$\\oops$ <b> 日本", "$ & $", "_$x^$ on cpu"} <= set(curves(tmp_path / "curves.svg", measured))


def test_a_picture_says_its_threads(tmp_path):
    assert any("2 threads" in text for text in curves(tmp_path / "a.svg", row("1.0.0", [check(5, [1])])))


def test_equal_measurements_give_equal_files(tmp_path):
    for name in ("a.svg", "b.svg"):
        curves(tmp_path / name, row("1.0.0", [check(10**30, [1, 2]), check(1, [0, 0])]))
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()


def test_a_timeline_tells_tested_from_inferred(tmp_path):
    shown = timeline(tmp_path / "timeline.svg", "GgGU.BbBD")
    assert {"good", "good, inferred", "untestable", "not known", "bad, inferred", "different"} <= set(shown)
    assert {"introduced between 1.2.0 and 1.5.0", "changed between 1.7.0 and 1.8.0"} <= set(shown)


def test_a_timeline_names_each_output_and_environment(tmp_path):
    shown = timeline(tmp_path / "timeline.svg", "GXG", ["2.5.1 (old)", "2.5.1 ($new$)", "2.6.0"])
    assert {"output 1: prints G", "output 2: prints X", "2.5.1 ($new$)"} <= set(shown)


def test_a_long_timeline_folds_what_is_alike(tmp_path):
    shown = timeline(tmp_path / "timeline.svg", "G" + "g" * 900 + "G" + "B" * 100)
    assert {"(900 more)", "1.901.0", "1.902.0", "(98 more)", "1.1001.0"} <= set(shown)


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "pdf"])
def test_a_notebook_s_backend_is_neither_needed_nor_lost(tmp_path, backend):
    code = (
        "from repro.render.pictures.page import page\nimport matplotlib, os, pathlib\n"
        "with page([pathlib.Path('a.svg')], title='', subtitle='', legend=[], notes=[], body_height=1):\n"
        "    pass\n"
        "print(os.environ['MPLBACKEND'], matplotlib.rcParams._get('backend') == 'pdf')"
    )
    variables = {**os.environ, "MPLBACKEND": backend}
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=variables, text=True)
    assert said.split() == [backend, str(backend == "pdf")]
    assert (tmp_path / "a.svg").exists()
