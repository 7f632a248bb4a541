"""See which programs really run, and how each run ends, for the contract.

The guest traces the agent's processes and looks at each one just after a successful exec, while it
is stopped. So no run is too short to see, and neither reading a program nor running a namesake
counts. A program is known by its contents, wherever a copy of it lies. Only a task whose contract
names a program is traced.
"""

from __future__ import annotations

import os
import stat

from harness.guest import files, kernel, processes, scripts, sockets, task_processes
from harness.guest.light import signal
from harness.guest.recorder import Recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.frames import Message

SERVING = "serving"  # the outcome of a run that was listening on a socket when the episode ended
UNHEARD = "none, as its error message met a closed pipe"
# In `program | head`, timing decides whether SIGPIPE ends the program. A wrapper reports 141.
READER_LEFT = ("-13", "141")

_CONTINUE, _TO_NEXT_SYSCALL, _SEIZE, _LISTEN = 7, 24, 0x4206, 0x4208
_FOLLOW_FORKS_AND_EXECS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10  # and mark the stops at system calls
_AT_SYSCALL = signal.SIGTRAP | 0x80
_FOLLOW_EXITS = 0x40
_EXEC_EVENT, _EXIT_EVENT, _STOP_EVENT = 4, 6, 128
_MAX_EXAMPLES = 20
_SCRIPT_FD = 255  # where bash keeps the script that it runs
_SAVED_FDS = range(10, 20)  # where a shell keeps a descriptor that a builtin has redirected


def which(name: str, cwd: str) -> str | None:
    """The file that a shell in `cwd` would take for this command, if any."""
    folders = [cwd] if "/" in name else os.environ["PATH"].split(":")
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), None)


def _describe(path: str) -> Message:
    """A program as it is before the agent's first step, with no run yet."""
    path = os.path.realpath(path)
    line = files.read(path, 0, 256).partition(b"\n")[0]
    interpreters, options = scripts.interpreters(line)
    return {
        "path": path,
        "size": os.path.getsize(path),
        "sha256": files.digest(path),
        "interpreters": interpreters,
        "options": options,
        "bare": bool(interpreters) and not line.startswith(b"#!"),
        "count": 0,
        "outcomes": {},  # {exit code, or SERVING: how many runs}
        "runs": [],
    }


def _files_run_by(pid: int, argv: list[str], program: Message) -> list[str]:
    """The process's executable or, if `program` is a script, the script that it interprets."""
    if not program["interpreters"]:
        return [f"/proc/{pid}/exe"]
    language = program["interpreters"].get(os.readlink(f"/proc/{pid}/exe"))
    return [] if language is None else scripts.run_by(pid, argv, language, program["options"])


def _was_writing_an_error(pid: int) -> bool:
    """Whether the write that has just raised SIGPIPE went to the standard error."""
    with open(f"/proc/{pid}/syscall", "rb") as file:
        descriptor = file.read().split()[1:2]
    held = sockets.descriptors(pid)
    redirected = any(held.get(fd) == held.get(2) for fd in _SAVED_FDS if fd in held)  # echo >&2
    return descriptor == [b"0x2"] or (redirected and held.get(1) == held.get(2))


class Launches:
    """`seen` has an entry for each program. A fork passes its parent's as `inherited`."""

    def __init__(
        self, names: list[str], cwd: str, inherited: Message | None, recorder: Recorder
    ) -> None:
        self._recorder = recorder
        self.seen: Message = inherited or {}
        self._digests: dict[tuple[int, ...], str | None] = {}
        self._running: dict[int, list[tuple[Message, Message]]] = {}  # pid: (program, run)
        self._unheard: set[int] = set()
        self.exempt = 0  # a process that is the agent itself, and not a program that it runs
        for name in names:
            if name not in self.seen:
                if not (path := which(name, cwd)):
                    raise RuntimeError(f"the contract's program {name!r} is not in the sandbox")
                self.seen[name] = _describe(path)

    def follow(self, pid: int) -> None:
        """Traces a process and its descendants, if any program is watched."""
        if self.seen:
            exits = _FOLLOW_EXITS if any(one["bare"] for one in self.seen.values()) else 0
            try:  # noqa: SIM105 (contextlib is slow to import)
                kernel.call("ptrace", _SEIZE, pid, 0, _FOLLOW_FORKS_AND_EXECS | exits)
            except ProcessLookupError:
                pass

    def close(self) -> None:
        """Call before the agent's processes are killed. A server is not meant to end by itself."""
        for pid in sockets.listeners(self._running):
            for program, _ in self._running[pid]:
                _count(program, SERVING)
        self._running.clear()

    def on_status(self, pid: int, status: int) -> None:
        """Takes a status from waitpid: records an exec or an exit, and resumes a stop."""
        if not os.WIFSTOPPED(status):
            for program, run in self._running.pop(pid, ()):
                run["exit_code"] = os.waitstatus_to_exitcode(status)
                unheard = pid in self._unheard and str(run["exit_code"]) in READER_LEFT
                _count(program, UNHEARD if unheard else str(run["exit_code"]))
            self._unheard.discard(pid)
            self._recorder.end(pid, os.waitstatus_to_exitcode(status))
            return
        event, number = status >> 16, os.WSTOPSIG(status)
        try:
            if event == _EXEC_EVENT and pid != self.exempt:
                self._inspect(pid)
            elif event == _EXIT_EVENT:
                self._inspect_ending(pid)
            elif number == _AT_SYSCALL:
                self._recorder.on_syscall(pid)
            elif number == signal.SIGPIPE and self._running and _was_writing_an_error(pid):
                self._unheard |= (
                    task_processes.ancestry(pid, processes.table()) & self._running.keys()
                )
        except OSError:
            pass  # it was killed under us
        try:
            if event == _STOP_EVENT and number != signal.SIGTRAP:
                kernel.call("ptrace", _LISTEN, pid, 0, 0)  # a real stop: let it stay stopped
            else:
                how = _TO_NEXT_SYSCALL if self._recorder.listens_to(pid) else _CONTINUE
                kernel.call("ptrace", how, pid, 0, 0 if event or number == _AT_SYSCALL else number)
        except OSError:
            pass

    def _inspect(self, pid: int) -> None:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            argv = os.fsdecode(file.read(4096)).rstrip("\0").split("\0")
        for name, program in self.seen.items():
            if not any(self._is_copy(path, program) for path in _files_run_by(pid, argv, program)):
                continue
            # With this variable, the loader lists the libraries and runs nothing.
            if "LD_TRACE_LOADED_OBJECTS" not in scripts.environment(pid):
                self._note(name, pid, argv)

    def _inspect_ending(self, pid: int) -> None:
        """Bash runs a script that has no `#!` line in a fork of itself, with no exec to see."""
        script = f"/proc/{pid}/fd/{_SCRIPT_FD}"
        for name, program in self.seen.items():
            if pid in self._running or not (program["bare"] and self._is_copy(script, program)):
                continue
            if task_processes.is_plain_fork(pid) or "-c" in task_processes.command(
                pid
            ):  # and not `bash -n`
                self._note(name, pid, [os.readlink(script)])

    def _note(self, name: str, pid: int, argv: list[str]) -> None:
        program, run = self.seen[name], {"argv": argv, "exit_code": None}
        # A wrapper that calls exec ends as the program that it has become.
        self._running.setdefault(pid, []).append((program, run))
        program["count"] += 1
        if len(program["runs"]) < _MAX_EXAMPLES:
            program["runs"].append(run)
        self._recorder.start(name, pid)

    def _is_copy(self, path: str, program: Message) -> bool:
        try:
            info = os.stat(path)
        except OSError:
            return False
        if not stat.S_ISREG(info.st_mode) or info.st_size != program["size"]:
            return False
        identity = info.st_dev, info.st_ino, info.st_ctime_ns
        if identity not in self._digests:
            self._digests[identity] = files.digest(os.path.realpath(path))
        return bool(self._digests[identity] == program["sha256"])


def _count(program: Message, outcome: str) -> None:
    program["outcomes"][outcome] = program["outcomes"].get(outcome, 0) + 1
