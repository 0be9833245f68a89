"""Starts a command that can write only in some folders: `landlock.py FOLDER... -- COMMAND...`.

Landlock needs neither root nor a namespace. This file is run by path, and imports nothing of ours.
"""

import ctypes
import os
import struct
import sys

# The numbers are those of linux/landlock.h, linux/prctl.h and linux/seccomp.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = _PATH_BENEATH = 1
_WRITE_FILE, _MOVE, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_MAKE_OR_REMOVE = sum(1 << bit for bit in range(4, 13))
_SET_SECCOMP, _SET_NO_NEW_PRIVILEGES, _SECCOMP_FILTER = 22, 38, 2
_TRUNCATE_CALL = {"x86_64": 76, "aarch64": 45, "ppc64le": 92, "s390x": 92}
# Existing files here stay writable, so that programs can reach terminals and GPUs, and name their threads.
_DEVICES = ("/dev", "/proc")

_libc = ctypes.CDLL(None, use_errno=True)


def restrict(writable: list[str], version: int) -> None:
    """Restricts this process's writes to `writable`. `version` is the kernel's Landlock ABI version."""
    rights = _WRITE_FILE | _MAKE_OR_REMOVE
    if version >= 2:
        rights |= _MOVE
    if version >= 3:
        rights |= _TRUNCATE
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    for path in filter(os.path.exists, (*_DEVICES, *writable)):
        is_open = path in writable and os.path.isdir(path)
        allowed = rights if is_open else rights & (_WRITE_FILE | _TRUNCATE)
        rule = struct.pack("=Qi", allowed, os.open(path, os.O_PATH))
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
    _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    if version < 3:
        _refuse_truncate()


def _refuse_truncate() -> None:
    """Blocks truncate(2) with seccomp, since before Linux 6.2 Landlock lets it empty any file."""
    steps = [
        (0x20, 0, 0, 0),  # Load the number of the call.
        (0x15, 0, 1, _TRUNCATE_CALL[os.uname().machine]),  # Skip a step unless it is truncate.
        (0x06, 0, 0, 0x0005000D),  # Fail with EACCES.
        (0x06, 0, 0, 0x7FFF0000),  # Allow.
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", _SET_SECCOMP, _SECCOMP_FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def _call(function: str, *arguments: int | bytes) -> int:
    result: int = _libc[function](*(ctypes.c_long(one) if isinstance(one, int) else one for one in arguments))
    if result < 0:
        sys.exit(os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    mark = sys.argv.index("--")
    restrict(sys.argv[1:mark], _call("syscall", _CREATE_RULESET, 0, 0, _GET_VERSION))
    os.execvp(sys.argv[mark + 1], sys.argv[mark + 1 :])
