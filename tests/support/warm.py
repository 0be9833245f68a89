"""Runs `repro` in a fork of a process that has done its imports, which take most of a short command's time.

Each command still has a process, a folder, variables and an exit of its own. A test of how the program starts
or is signalled should start `REPRO` itself.
"""

import atexit
import functools
import gc
import json
import os
import pkgutil
import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path

REPRO = Path(sys.executable).with_name("repro")

_VARIABLES = dict(os.environ)
_READ_AT_START = re.compile(r"PYTHON\w+|LANG|LC_\w+|LD_\w+|TZ|HOME|TMPDIR|TEMP|TMP")
# These read settings or start threads as they are imported, so each command imports them for itself.
_NOT_SHARED = ("dask", "distributed", "git", "matplotlib", "numpy", "rattler")


def run_repro(words, cwd, variables, timeout=500):
    """As `subprocess.run` would, with no input and with the output captured as text."""
    command = list(map(str, [REPRO, *words]))
    # macOS's own libraries do not survive a fork.
    if sys.platform != "linux" or _read_at_start(variables) != _read_at_start(_VARIABLES):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=cwd, env=variables, timeout=timeout, **streams)
    server = _server()
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        request = json.dumps([command, str(cwd), dict(variables)]).encode()
        server.settimeout(timeout)
        socket.send_fds(server, [request], [stdout.fileno(), stderr.fileno()])
        pid = int(server.recv(16))
        try:
            status = int(server.recv(16))
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            server.recv(16)
            raise
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


def _read_at_start(variables):
    return {name: value for name, value in variables.items() if _READ_AT_START.fullmatch(name)}


@functools.cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        streams = {"stdin": theirs, "stdout": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, __file__], cwd="/", env=_VARIABLES, **streams)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _import_all(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if not module.name.endswith((".__main__", ".worker")):
            # A command that needs the module meets the error again.
            with suppress(ImportError):
                imported = import_module(module.name)
                if module.ispkg:
                    _import_all(imported)


def _warm_up():
    import typer

    from repro.cli.app import make_app

    sys.modules.update(dict.fromkeys(_NOT_SHARED))
    _import_all(import_module("repro"))
    for name in _NOT_SHARED:
        del sys.modules[name]
    typer.main.get_command(make_app("run"))  # Typer imports its validators only now.
    gc.freeze()


def _serve():
    """Returns only in a fork, which is then as a new `repro` would be."""
    with socket.socket(fileno=0) as client:
        while True:
            request, outputs, *_ = socket.recv_fds(client, 1 << 20, 2)
            if not request:
                sys.exit()
            if not (pid := os.fork()):
                break
            for output in outputs:
                os.close(output)
            client.send(b"%d" % pid)
            client.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)  # It takes the socket's place, as input.
    for number, output in enumerate(outputs, 1):
        os.dup2(output, number)
        os.close(output)
    sys.argv, cwd, variables = json.loads(request)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)


if __name__ == "__main__":
    sys.path[0] = str(REPRO.parent)
    from repro.cli import main

    _warm_up()
    _serve()
    main()
