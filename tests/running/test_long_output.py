"""What is cut from the middle of a long output can still be matched and compared."""

import pytest
from support.sessions import script

from repro.criteria.masking import mask_output
from repro.criteria.match import Matching
from repro.running.worker.capture import Capture

LONG = """
import sys
for step in range(12000):
    print("step", step, {equal} if step == 6000 else "", file=sys.{stream})
"""


def captured(text, pattern=None, chunk=1000):
    capture, data = Capture(10_000, pattern), text.encode()
    for start in range(0, len(data), chunk):
        capture.add(data[start : start + chunk])
    return capture


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_match_is_seen_in_the_middle(session, stream):
    runs = [
        session.run(script(LONG.format(equal=one, stream=stream), match="False$")) for one in (False, True)
    ]
    assert [Matching("False$").shows(run) for run in runs] == [True, False]
    assert not any(Matching("left out|False").shows(run) for run in runs)


def test_a_change_in_the_middle_is_a_change(session):
    runs = [session.run(script(LONG.format(equal=one, stream="stdout"))) for one in (False, False, True)]
    assert mask_output(runs[0]) == mask_output(runs[1]) != mask_output(runs[2])


def test_the_cuts_depend_on_neither_timing_nor_the_length_of_a_version():
    steps = "".join(f"step {step}\n" for step in range(20_000))
    short, long = captured(f"1.9.1\n{steps}"), captured(f"1.10.0+cu102\n{steps}", chunk=65_536)
    assert short.text().partition("\n")[2] == long.text().partition("\n")[2]


@pytest.mark.parametrize("place", range(65_990, 66_010, 3))
def test_a_match_may_span_lines_and_reads(place):
    assert captured("." * place + "one\ntwo" + "." * 100_000, r"one\ntwo").matches()


@pytest.mark.parametrize("pattern", ["^b", "a$", r"a(?!b)"])
def test_the_edge_of_a_read_is_not_the_edge_of_a_line(pattern):
    assert not captured("ab" * 200_000, pattern, chunk=999).matches()
