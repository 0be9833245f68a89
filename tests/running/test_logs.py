"""What the user's own code logs is kept apart from the rest of stderr."""

import pytest
from support.sessions import environment_with, script, session_on

NOISY = """
import logging, sys, warnings
def noisy():
    logging.getLogger("torch").warning("a logger of torch")
    print("a print of torch", file=sys.stderr)
    warnings.warn("a warning of torch", stacklevel=2)
"""


@pytest.mark.parametrize("fork", [False, True], ids=["fresh", "forked"])
def test_only_the_users_own_lines_are_logged(tmp_path, fork):
    code = """
        import logging, sys, warnings, torch, helper
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(funcName)s %(message)s")
        torch.noisy()
        warnings.warn("a warning")
        logging.debug("not enabled")
        logging.info("equal: %s", True)
        print("printed", 1, file=sys.stderr)
        helper.speak()
    """
    (tmp_path / "helper.py").write_text("import logging\ndef speak(): logging.getLogger('h').error('helped')")
    with session_on(environment_with(tmp_path / "site", NOISY)) as session:
        session.run(script("import torch", tmp_path / "bug.py"))
        run = session.run(script(code, tmp_path / "bug.py"), fork=fork)
    assert (run.logged, run.forked) == ("equal: True\nprinted 1\nhelped\n", fork)
    assert "<module> equal: True" in run.stderr and "a print of torch" in run.stderr


@pytest.mark.parametrize(
    ("handler", "logged"),
    [
        ("logging.exception('failed')", "failed\nZeroDivisionError: division by zero\n"),
        ("traceback.print_exc()", "ZeroDivisionError: division by zero\n"),
        ("logging.error('no: %s', traceback.format_exc())", "no: ZeroDivisionError: division by zero\n\n"),
    ],
)
def test_a_caught_error_is_logged_as_its_class_and_message(session, handler, logged):
    run = session.run(script(f"import logging, traceback\ntry: 1 / 0\nexcept Exception: {handler}"))
    assert (run.outcome, run.logged) == ("passed", logged)
