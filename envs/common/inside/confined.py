"""Run a program on an agent's input, from a grader.

An input can hold commands, so it is run as the agent's own work would be: with no privilege, in a
folder of its own. It can start no process and signal none. The references and the channel to the
host are in the grader's process, whose memory and descriptors are closed to it.
"""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.guest import kernel

NOBODY = 65534
MAX_FILE_BYTES, MAX_OUTPUT_BYTES = 256 << 20, 32 << 20

# System call numbers, as (x86-64, AArch64). AArch64 has neither fork nor vfork.
_AUDIT_ARCH, _CLONE, _PRLIMIT = (0xC000003E, 0xC00000B7), (56, 220), (302, 261)
_REFUSED = {
    "fork": (57, 129),
    "vfork": (58, 129),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "pidfd_send_signal": (424, 424),
    "clone3": (435, 435),  # its flags cannot be read; libc falls back to clone
}
_THREAD = 0x10000
# A program of its own, because it has to come between mpirun and each rank.
_FILTER_THEN_EXEC = """
import ctypes, os, struct, sys
rules = bytes.fromhex(sys.argv[1])
code = ctypes.create_string_buffer(rules)
header = struct.pack("HP", len(rules) // 8, ctypes.addressof(code))
if ctypes.CDLL(None).prctl(22, ctypes.c_long(2), header):
    sys.exit("no seccomp filter can be set")
os.execv(sys.argv[2], [sys.argv[2], *(word[1:] for word in sys.argv[3:])])
"""


class Finished(NamedTuple):
    """How a confined program ended."""

    exit_code: int
    output: str  # standard output and error, cut to MAX_OUTPUT_BYTES


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder to run in, which is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="grading-") as folder:
        yield Path(folder)


def run(
    argv: Sequence[str],
    folder: Path,
    *,
    cwd: Path | None = None,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    ranks: int = 1,
) -> Finished:
    """Run a program on PATH, which can write under `folder`, and starts there or in `cwd`.

    With several `ranks` it runs under mpirun. The task's grading limit is the only limit on time.
    """
    folders = os.environ["PATH"].split(":")
    found = (path for one in folders if os.path.isfile(path := os.path.join(one, argv[0])))
    if not (program := next(found, None)):
        raise RuntimeError(f"the grader needs {argv[0]}, which is not in the sandbox")
    command = [sys.executable, "-I", "-S", "-c", _FILTER_THEN_EXEC, _rules().hex(), program]
    if ranks > 1:
        command[:0] = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks)]
    # Open MPI reads settings in the home folder, so that must hold nothing of the agent's.
    with scratch() as home, tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        user = _hand_over(home) and _hand_over(folder)
        code = subprocess.call(
            [*command, *(f"={word}" for word in argv[1:])],  # mpirun would act on a bare colon
            stdin=given,
            stdout=output,
            stderr=output,
            cwd=cwd or folder,
            env={**(env or {}), **os.environ, "HOME": str(home), "TMPDIR": str(home)},
            preexec_fn=lambda: _disarm(user),
        )
        output.seek(0)
        return Finished(code, output.read(MAX_OUTPUT_BYTES).decode(errors="replace"))


def _hand_over(folder: Path) -> int:
    """The id that now owns the folder. It stays 0 in a sandbox that has no other."""
    try:
        os.chown(folder, NOBODY, NOBODY)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            os.lchown(os.path.join(parent, name), NOBODY, NOBODY)
    return NOBODY


def _disarm(user: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    size = MAX_FILE_BYTES if hard == resource.RLIM_INFINITY else min(hard, MAX_FILE_BYTES)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    if user:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    kernel.hold_capabilities(frozenset())
    kernel.forbid_new_privileges()


def _rules() -> bytes:
    """A seccomp filter that allows threads, and refuses processes, signals and others' limits."""
    load, equals, at_least, has_bits, give = 0x20, 0x15, 0x35, 0x45, 0x06
    allow, refuse = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x00050000 | errno.ENOSYS)
    rules = [(load, 0, 0, 4), (equals, 1, 0, kernel.number(_AUDIT_ARCH)), refuse]
    rules += [(load, 0, 0, 0), (at_least, 0, 1, 0x40000000), refuse]  # x32 has other numbers
    for syscall in _REFUSED.values():
        rules += [(equals, 0, 1, kernel.number(syscall)), refuse]
    for syscall, test, value in ((_CLONE, has_bits, _THREAD), (_PRLIMIT, equals, 0)):
        rules += [(equals, 0, 4, kernel.number(syscall)), (load, 0, 0, 16), (test, 0, 1, value)]
        rules += [allow, refuse]
    return b"".join(struct.pack("HBBI", *rule) for rule in [*rules, allow])
