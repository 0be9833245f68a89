"""The worker's entry point: takes requests from the tool, and runs the user's code for each in a child.

The supervisor forks the first child before torch is imported, so the first run is like a fresh process. If
the request sets `preload`, that child imports torch and at once forks a copy of itself. The copy takes over
as supervisor, so later children start with torch already imported.
"""

from __future__ import annotations

import atexit
import faulthandler
import gc
import io
import os
import sys
import threading
import weakref
from contextlib import suppress

from . import bytecode, failure, first_failure, targets
from .concurrency import ConcurrencyWatch, PoolWatch
from .logs import copy_logs
from .messages import Ending, Facts
from .meter import measuring
from .ownership import OwnCode
from .prints import Prints
from .scratch import Scratch
from .supervisor import STACK_SIGNAL, Run, serve, silence
from .torch_watch import TorchWatch


def main(requests: int, replies: int) -> None:
    run = serve(requests, replies)
    watch = TorchWatch()
    forked = False
    _dump_stack_on_crash(run)
    watch.follow(run)
    bytecode.follow(run)
    atexit.register(_send_python_done, run, os.getpid())
    if run.request.gpu_request_folder:
        from .gpu_request import watch_tree

        watch_tree(run.request.gpu_request_folder)
    if run.request.preload:
        try:
            gc.disable()  # Importing torch makes many objects and little garbage.
            __import__("torch")
            gc.freeze()  # Or every collection would scan them all, which takes half a second at exit.
            gc.enable()
        except BaseException as error:
            run.send(Facts(ending=failure.describe(error, OwnCode(run.request))))
            os._exit(1)
        scratch = Scratch(run.request.scratch)
        # `may_detach` is never true on macOS, where a fork after system libraries have loaded can abort.
        if run.may_detach and _leave_copy(run):
            _skip_finalizers()
            run, forked = serve(requests, replies, before_each=scratch.restore), True
            bytecode.follow(run)
            _dump_stack_on_crash(run)
            watch.follow_fork(run)
    os.close(requests)
    os.close(replies)
    status = _run_target(run, watch)
    if forked or run.request.measures:
        _exit_quickly(status)
    sys.exit(status)


def _dump_stack_on_crash(run: Run) -> None:
    faulthandler.enable(run.stack)
    faulthandler.register(STACK_SIGNAL, run.stack)


def _send_python_done(run: Run, pid: int) -> None:
    if os.getpid() == pid:
        run.send(Facts(python_done=True))


def _leave_copy(run: Run) -> bool:
    """Forks a copy to supervise later runs. Returns True in the copy, and False in this process.

    It forks twice, so that the target never finds a child that it did not start.
    """
    middle = os.fork()
    if middle:
        os.waitpid(middle, 0)
        return False
    os.setsid()
    copy = os.fork()
    if copy:
        run.send(Facts(successor=copy))
        os._exit(0)
    silence(run)
    return True


def _skip_finalizers() -> None:
    """Stops existing `weakref` finalizers from running at exit.

    torch uses them to unregister its operators, which would take half of a forked run's time.
    """
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False


def _run_target(run: Run, watch: TorchWatch) -> int:
    request, pid = run.request, os.getpid()
    os.chdir(request.start)
    os.environ["PWD"] = request.start
    own, concurrency = OwnCode(request), ConcurrencyWatch(request)
    watch.before_target()
    copy_logs(own, run.log)
    # A test may make a child fail on purpose, so in a test suite only pytest decides what failed.
    if request.kind != "suite":
        concurrency.start()
        PoolWatch(request).start()
    prints = Prints(sys.stdout, request.file)
    if request.by_line:
        sys.stdout = prints
    try:
        with measuring(request):
            found, status = (_with_files if request.compare else _carry_out)(run, watch), 0
    except BaseException as error:
        if os.getpid() != pid:
            concurrency.note(error)
            raise  # A process that the target forked ends in its own way.
        ending = failure.describe(error, own)
        first_failure.note(request, ending)
        found, status = Facts(ending=ending), 1
    if os.getpid() == pid:
        run.send(found._replace(finished=True, prints=prints.by_line() or ()))
        run.send(watch.after_target())
    return status


def _with_files(run: Run, watch: TorchWatch) -> Facts:
    from . import written

    before = written.stamps(run.request)
    found = _carry_out(run, watch)
    # Flush any file that the script left open, so that all of it is compared.
    for stream in filter(lambda one: issubclass(type(one), io.IOBase), gc.get_objects()):
        with suppress(Exception):
            stream.flush()
    try:
        return found._replace(files=written.hand_over(run.request, before))
    except written.TooMuchError as error:
        return found._replace(ending=Ending("skipped", message=str(error)))


def _carry_out(run: Run, watch: TorchWatch) -> Facts:
    if run.request.kind != "program":
        run.start_hook()
    if run.request.kind == "check":
        from .checks import run_check

        return run_check(run)
    if run.request.kind == "suite":
        from .suite import run_suite

        return run_suite(run, watch.seed)
    if run.request.kind == "program":
        from .program import run_program

        return run_program(run)
    return targets.RUNNERS[run.request.kind](run.request)


def _exit_quickly(status: int) -> None:
    """Exits as Python would, but skips tearing torch down, which takes far longer than most forked runs."""
    with suppress(Exception):
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)
