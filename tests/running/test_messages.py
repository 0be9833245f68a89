import pytest

from repro.running.worker.messages import Ending, Facts, Reply, decode, encode


def test_a_reply_keeps_its_nested_records():
    facts = Facts(importing=False, ending=Ending("exit", "3", line=2), value=[])
    reply = Reply(facts, 0.5, False, None, 3, "é\udcff\n", "", False, "")
    received = decode(encode(reply), Reply)
    assert received == reply
    assert received.facts.ending.line == 2


def test_news_replaces_only_what_it_tells():
    known = Facts(importing=True, successor=7)
    assert known.updated(Facts(importing=False)) == Facts(importing=False, successor=7)


@pytest.mark.parametrize("line", [b"", b"\xff", b"1", b"[1]", b'{"other": 1}', b'{"ending": 1}'])
def test_a_stray_line_raises_only_what_the_supervisor_ignores(line):
    with pytest.raises((ValueError, TypeError)):
        decode(line, Facts)
