"""The made-up releases, the user's files and the placeholders that recording and testing share."""

import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from support.history import History
from support.shell import without_inherited
from support.warm import REPRO as TODAY
from support.warm import run_repro

SAMPLES = Path(__file__).with_name("samples")
ANSWERS = {"2.0.0": None, "2.1.0": 42, "2.2.0": 41, "2.3.0": 42}

# Each run adds a line to $TALLY. The run numbered $STALL_AT waits to be interrupted.
TALLY = """\
import os, time
import torch

def tally(*what):
    with open(os.environ["TALLY"], "a+") as file:
        print(torch.__version__, *what, file=file)
        file.seek(0)
        lines = file.read().splitlines()
    if str(len(lines)) == os.environ.get("STALL_AT"):
        time.sleep(100)
    return lines.count(lines[-1])

"""
FILES = {
    "fails.py": "import torch\nprint('asking')\nspare = 1\nassert torch.answer() == 42, torch.answer()\n",
    "prints.py": "import torch\nprint(torch.answer())\n",
    "passes.py": "import torch\n",
    "flaky.py": TALLY + "assert tally() % 2 or torch.answer() == 42\n",
    "tallied.py": TALLY + "tally()\nassert torch.answer() == 42\n",
    "tallied_checks.py": TALLY
    + "def right(ops, size, device, seed):\n"
    + "    tally(size, seed, 'stock' if ops is torch else 'fixed')\n"
    + "    return int(torch.answer() != 42), size\n\n"
    + "DEFAULT_SIZE = 10\nCHECKS = {'right': right}\n",
    "crashes.py": "import os\nCHECKS = {'dies': lambda ops, size, device, seed: os._exit(9)}\n",
    "backlog/fine.py": "import torch\n",
    "backlog/no_code.md": "It is broken.\n",
    "report.md": "```python\nimport torch\nassert torch.answer() == 42\n```\n",
    "broken/entry/issue.toml": "schema = 1\n",
    "stale/entry/issue.toml": 'schema = 1\ntitle = "t"\nsize_name = "n"\ndefault_size = 1\nsizes = [1]\n'
    + '[expected]\nerrs = { cpu = "none" }\n',
    "stale/entry/reproducer.py": "CHECKS = {'errs': lambda ops, size, device, seed: (1, size)}\n",
}


def publish(index):
    for version, answer in ANSWERS.items():
        index.add_torch(version, f"def answer(): return {answer}" if answer else "")
    index.add_torch("1.9.0").data = b"not a wheel"


def short_hash(*parts):
    """How the released version names an index, in build ids, and its listing."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]


def as_json(command):
    """What follows `--` is the target's own."""
    ours, dashes, theirs = command.partition(" -- ")
    return f"{ours} --json{dashes}{theirs}"


def _output(done, status):
    assert done.returncode == status, f"{done.args}\n{done.stdout}{done.stderr}"
    assert "Traceback (most recent call last)" not in done.stderr
    return done.stdout


class Stage:
    """A folder with the user's files in it, and the `repro` that they run there."""

    def __init__(self, folder, index, cache, executable=TODAY):
        self.folder, self.index, self.executable = folder.resolve() / "home", index, executable
        self.cache, self.tally = cache.resolve(), folder / "tally"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("REPRO_")}
        self.variables = inherited | index.variables(self.cache)
        self.variables |= {"COLUMNS": "80", "TALLY": str(self.tally), "VIRTUAL_ENV": sys.prefix}
        self.places = {
            "<cache>": str(self.cache),
            "<home>": str(self.folder),
            "<venv>": sys.prefix,
            "<index-url>": index.url,
            "<index>": short_hash(index.url),
        }
        for name, text in FILES.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        for name in ("catalogue", "results"):
            shutil.copytree(SAMPLES / name, self.folder / name)
        self.tally.touch()

    def hide(self, text):
        for placeholder, value in self.places.items():
            text = text.replace(value, placeholder)
        return without_inherited(text)

    def fill(self, text):
        return re.sub("|".join(self.places), lambda found: self.places[found[0]], text)

    def _prepare(self, command):
        """As in a shell, a command may begin with variables."""
        words, variables = [self.fill(word) for word in shlex.split(command)], dict(self.variables)
        while "=" in words[0]:
            variables.update([words.pop(0).split("=", 1)])
        # The upgrade step in CHANGELOG.md, for scripts whose runs must see each other's writes.
        if self.executable == TODAY and any("TALLY" in FILES.get(word, "") for word in words):
            words += ["--writable", str(self.tally)]
        if "--repo" in words:
            self._make_history()
        return words, variables

    def start(self, command):
        words, variables = self._prepare(command)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.executable, *words], cwd=self.folder, env=variables, text=True, **pipes)

    def run(self, command, status=0):
        if self.executable != TODAY:
            return self._finish(self.start(command), status)
        words, variables = self._prepare(command)
        return _output(run_repro(words, self.folder, variables), status)

    def json(self, command, status=0):
        return json.loads(self.run(as_json(command), status))

    def interrupt(self, command, at, meanwhile=lambda: None):
        """Press Ctrl-C during the run numbered `at`."""
        process = self.start(f"STALL_AT={at} {command}")
        while len(self.tallied()) < at and process.poll() is None:
            time.sleep(0.02)
        try:
            meanwhile()
        finally:
            process.send_signal(signal.SIGINT)
        return self._finish(process, 130)

    def tallied(self):
        return self.tally.read_text().splitlines()

    def _finish(self, process, status):
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
        return _output(subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr), status)

    def _make_history(self):
        history = History(self.folder / "pytorch")
        for tag, subject, answer in (("v2.1.0", "Start", 42), ("v2.2.0", "Speed up answer (#5)", 41)):
            history.commit(subject, {"torch/core.py": f"def answer():\n    return {answer}\n"})
            history.git("tag", tag)
