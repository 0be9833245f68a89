"""A file of tests is good only if a test ran and none failed."""

import pytest

from repro.targets.tests import is_test_file

CASE = "import unittest\nclass T(unittest.TestCase):\n"
FAILS = "    def test_it(self): assert 1 > 2\n"


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("def test_fine(): pass\ndef test_it(): assert 1 > 2", 2),
        ("class TestIt:\n" + FAILS, 2),
        (CASE + FAILS, 3),
        (CASE + FAILS + "unittest.main(argv=[''], exit=False)", 3),
        (CASE + FAILS + "unittest.TextTestRunner().run(T('test_it'))", 3),
        ("import pytest\ndef test_it(): assert 1 > 2\nif __name__ == '__main__': pytest.main([__file__])", 2),
    ],
)
def test_a_failing_test_is_bad_however_the_file_ends(judged, code, line):
    verdict, run = judged(code)
    assert (verdict, run.name, run.line) == ("bad", "AssertionError", line)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (CASE + "    @unittest.skip('needs a TPU')\n" + FAILS + "unittest.main()", "needs a TPU"),
        ("import unittest\ndef test_it(): assert 1 > 2\nunittest.main()", "no test was found"),
        ("import pytest\nif __name__ == '__main__': exit(pytest.main([__file__]))", "no test was found"),
        ("def test_it(model): assert model", "no fixture 'model'"),
    ],
)
def test_it_is_untestable_if_no_test_ran(judged, code, reason):
    verdict, run = judged(code)
    assert verdict == "untestable" and reason in run.message


@pytest.mark.parametrize("ending", ["", "unittest.main()"])
def test_one_test_that_passes_is_enough(judged, ending):
    code = CASE + "    def test_fine(self): print('ran')\n    @unittest.skip('later')\n" + FAILS + ending
    verdict, run = judged(code)
    assert (verdict, run.stdout) == ("good", "ran\n")


@pytest.mark.parametrize(
    ("code", "name", "expected"),
    [
        ("import torch\nprint(torch.__version__)\ndef test_a(): f()", "bug.py", True),
        ("def test_a(): assert f()\nif __name__ == '__main__': print(1)", "test_bug.py", True),
        ("def test_a(): assert f()\ntest_a()", "test_bug.py", False),
        ("def test_a(): assert f()\nfor name, f in globals().items(): f()", "test_bug.py", False),
        ("from unittest import *\nclass T(TestCase):\n" + FAILS + "main()", "bug.py", False),
        ("def test(model, loader): model(loader)\nprint(1)", "train.py", False),
        ("def test_old(): assert f()\nassert g()", "bug.py", False),
        ("def test_old(): assert f()\ndef train(): pass\ntrain()", "bug.py", False),
    ],
)
def test_a_script_that_does_its_own_work_stays_a_script(code, name, expected):
    assert is_test_file(code, name) is expected
