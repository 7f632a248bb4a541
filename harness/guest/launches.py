"""See which programs really run, for the contract.

The guest traces the agent's processes and looks at each one just after a successful exec, while it
is stopped. So no run is too short to see, and neither reading a program nor running a namesake
counts. Only a task whose contract names a program is traced.
"""

from __future__ import annotations

import os
import signal

from harness.guest import files, kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.frames import Message

_CONTINUE, _SEIZE, _LISTEN = 7, 0x4206, 0x4208
_FOLLOW_FORKS_AND_EXECS = 0x2 | 0x4 | 0x8 | 0x10
_EXEC_EVENT, _STOP_EVENT = 4, 128
_MAX_EXAMPLES = 20


def which(name: str, cwd: str) -> str | None:
    folders = [cwd] if "/" in name else os.environ["PATH"].split(":")
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), None)


def _identity(path: str) -> tuple[int, ...]:
    info = os.stat(path)
    return info.st_size, info.st_dev, info.st_ino, info.st_ctime_ns


class Program:
    """A program as it was before the agent's first step."""

    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self.identity, self.digest = _identity(self.path), files.digest(self.path)
        self.interpreter, self.options = None, []
        line = files.read(self.path, 0, 256).partition(b"\n")[0]
        if line.startswith(b"#!"):
            words = os.fsdecode(line[2:]).split()
            self.options = [word for word in words if word.startswith("-")]
            names = (w for w in words if os.path.basename(w) != "env" and not w.startswith("-"))
            if interpreter := which(next(names, ""), "/"):
                self.interpreter = os.path.realpath(interpreter)

    def _lets_it_run(self, option: str) -> bool:
        """Unlike `bash -n script` or `bash --version script`."""
        harmless = option.startswith("-") and set(option[1:]) <= set("euxBIO")
        return harmless or option in self.options

    def is_running_as(self, pid: int, argv: list[str]) -> bool:
        path = os.readlink(f"/proc/{pid}/exe")
        if self.interpreter:
            script = next((word for word in argv[1:] if not self._lets_it_run(word)), None)
            if path != self.interpreter or script is None:
                return False
            path = os.path.realpath(os.path.join(os.readlink(f"/proc/{pid}/cwd"), script))
        if path != self.path:
            return False
        if (identity := _identity(path)) == self.identity:
            return True
        return identity[0] == self.identity[0] and files.digest(path) == self.digest


class Launches:
    def __init__(self, names: list[str], cwd: str, inherited: Message | None) -> None:
        self.seen: Message = inherited or {}
        self._programs: dict[str, Program] = {}
        self._running: dict[int, Message] = {}
        for name in names:
            if path := which(name, cwd):
                program = self._programs[name] = Program(path)
                first: Message = {"path": program.path, "sha256": program.digest}
                first |= {"count": 0, "runs": []}
                if self.seen.setdefault(name, first)["sha256"] != program.digest:
                    del self._programs[name]  # replaced before the fork
            elif not inherited:
                raise RuntimeError(f"the contract's program {name!r} is not in the sandbox")

    def follow(self, pid: int) -> None:
        if self._programs:
            try:  # noqa: SIM105 (contextlib is slow to import)
                kernel.call("ptrace", _SEIZE, pid, 0, _FOLLOW_FORKS_AND_EXECS)
            except ProcessLookupError:
                pass

    def on_status(self, pid: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            if run := self._running.pop(pid, None):
                run["exit_code"] = os.waitstatus_to_exitcode(status)
            return
        event, number = status >> 16, os.WSTOPSIG(status)
        try:
            if event == _EXEC_EVENT:
                self._inspect(pid)
        except OSError:
            pass  # it was killed under us, or its script is gone
        try:
            if event == _STOP_EVENT and number != signal.SIGTRAP:
                kernel.call("ptrace", _LISTEN, pid, 0, 0)  # a real stop: let it stay stopped
            else:
                kernel.call("ptrace", _CONTINUE, pid, 0, 0 if event else number)
        except OSError:
            pass

    def _inspect(self, pid: int) -> None:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            argv = os.fsdecode(file.read(4096)).rstrip("\0").split("\0")
        for name, program in self._programs.items():
            if program.is_running_as(pid, argv):
                seen = self.seen[name]
                seen["count"] += 1
                if len(seen["runs"]) < _MAX_EXAMPLES:
                    self._running[pid] = {"argv": argv, "exit_code": None}
                    seen["runs"].append(self._running[pid])
