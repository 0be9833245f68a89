import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

PROMPT = b"[g/b/s] "


def test_the_user_judges_in_a_terminal(user):
    user.write("shown.py", "import os, torch\nprint('\\x1b[2J', torch.answer(), os.environ['MY_TOKEN'])\n")
    ours, theirs = pty.openpty()
    command = [Path(sys.executable).with_name("repro"), "bisect", "shown.py", "--ask", "--json"]
    variables = {**user.variables, "TERM": "xterm", "MY_TOKEN": "hunter2!x9"}
    with subprocess.Popen(
        command, cwd=user.folder, env=variables, stdin=theirs, stdout=subprocess.PIPE, stderr=theirs
    ) as process:
        os.close(theirs)
        screen, questions = b"", []
        with suppress(OSError):  # That is how a terminal ends on Linux.
            while data := os.read(ours, 4096):
                screen += data
                if PROMPT in screen:
                    question, _, screen = screen.rpartition(b"the script ")[2].partition(PROMPT)
                    questions.append(question.decode())
                    unsure = len(questions) == 1
                    reply = "what" if unsure else "s" if "Failure" in question.decode() else "good"
                    os.write(ours, b"b\n" if b" 41" in question else f"{reply}\n".encode())
        result = json.load(process.stdout)
    os.close(ours)

    assert [(change["kind"], change["after"]) for change in result["changes"]] == [
        ("introduced", "2.2.0"),
        ("fixed", "2.2.1"),
    ]
    # Three behaviours, and the first again for a reply that was none.
    assert len(questions) == 4
    assert r"  | \x1b[2J 42 ***" in questions[0]
    assert not any("\x1b" in question for question in questions)


def test_it_needs_a_terminal(user):
    assert "--ask needs a terminal" in user.run("bisect", "repro.py", "--ask", status=2).stderr
