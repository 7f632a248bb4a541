"""The agent's persistent shell: a non-interactive bash on pipes."""

from __future__ import annotations

import os

from harness.guest import kernel, processes, task_processes
from harness.guest.light import signal
from harness.guest.output import Output
from harness.guest.processes import Processes, User

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from harness.guest.frames import Message

_COMMAND, _NULL, _STATUS, _STATE = 240, 241, 242, 243  # clear of the 200 that flock users favour
_MAX_STATE_BYTES = 1 << 20

# On USR1, return from every frame of the running command. A plain `return` would leave only the
# innermost function.
_PRELUDE = rf"""
__harness_unwind='(( ${{#BASH_SOURCE[@]}} )) && return 124 || :'
trap '{{ __harness_cut=eval __harness_with=$__harness_mend; shopt -s extdebug
trap "$__harness_unwind" DEBUG; }} 2>&{_NULL}' USR1
__harness_mend='trap - DEBUG; shopt -u extdebug; unset __harness_cut __harness_with
__harness_report '
__harness_report() {{
{{ builtin declare -f; builtin declare -p; builtin umask -p; builtin shopt -p extglob
builtin printf 'builtin cd -- %q\n\0' "${{PWD-/}}"; }} >&{_STATE} || :
builtin echo "$1 $$" >&{_STATUS}; builtin return "$1"; }}
"""
# Short, because bash reads a pipe one byte at a time. With `&&:`, a status stays in `$?` for the
# next step, and is no error to `set -e`. The braces keep our own commands out of `set -x`.
_REPORT = f'{{ "${{__harness_cut-__harness_report}}" "${{__harness_with-}}$?"&&:;}} 2>&{_NULL}\n'
# For the same reason, the command is in a file: at the start of the one that takes the state.
_RUN = (
    # Without `builtin`, the `&&` would turn `set -e` off for the whole command.
    f"{{ \\builtin . /proc/self/fd/{_COMMAND} {_COMMAND}</proc/self/fd/{_STATE}"
    # Bash puts back whatever is redirected here, so an `exec >file` ends with its step.
    f" <&{_NULL} 2>&1 >&2 {_STATUS}>&- {_STATE}>&-&&:;}} 2>&{_NULL}\n"
)
# Variables that bash itself keeps up; restoring them would confuse it.
_OWN = ("FUNCNAME", "GROUPS", "LINENO", "RANDOM", "SRANDOM")
_OWN_PREFIXES = ("BASH", "EPOCH", "__harness")


def _sets_own(line: str) -> bool:
    """Whether this line of the saved state declares one of those."""
    words = line.partition("=")[0].split(" ")
    name = words[2] if words[0] == "declare" and words[2:] else ""
    return name in _OWN or (name.startswith(_OWN_PREFIXES) and name != "BASH_ALIASES")


def _quote(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


class Shell:
    """Runs one command at a time. If bash ends, the next starts in its last state."""

    def __init__(self, procs: Processes, bash: str, user: User, cwd: str) -> None:
        self._procs, self._loop = procs, procs.loop
        self._bash, self._user, self._cwd = bash, user, cwd
        self._output = Output(4000)
        self._state = ""  # variables, functions, umask and folder after the last whole step
        self._state_fd = kernel.memory_file(b"state")
        self._stdin = self._child = self.pid = self._state_at = 0
        self.last_code = 0  # what `$?` is when the next command starts
        self._status = bytearray()
        self._above: set[int] = set()  # what leads to a shell that was handed over to, such as su
        self.on_start: Callable[[int], None] = lambda pid: None
        self._launch()

    def begin(self, typed: str, output_bytes: int, seconds: float) -> None:
        """Type `typed` as if at a prompt. That may hand over to another shell, as su does."""
        self._output.resize(output_bytes)
        if not self._alive():
            self._launch()
        if typed:
            self._exchange(typed + "\n" + _PRELUDE, seconds)
            if not self._status:
                raise RuntimeError(f"shell_setup did not end in bash: {self._output.take()}")
            self.pid = int(self._status.split()[1])
            self._above = task_processes.ancestry(self.pid, processes.table())
            self._keep_state()
            owner = os.stat(f"/proc/{self.pid}")
            self._user = User(owner.st_uid, owner.st_gid, self._user.caps, self._user.env)
            self._output.take()

    def snapshot(self) -> Message:
        """The state after the last whole step, for `restore`."""
        return {"state": self._state, "uid": self._user.uid, "gid": self._user.gid}

    def restore(self, saved: Message) -> None:
        """Starts bash anew from a snapshot."""
        self._state = saved["state"]
        self._user = User(saved["uid"], saved["gid"], self._user.caps, self._user.env)
        self._launch()

    def own_pids(self) -> set[int]:
        """The shell's own processes, as opposed to its jobs."""
        return {self.pid, self._child, *self._above}

    def run(self, command: str, seconds: float) -> Message:
        """The command's output and exit code. Past `seconds` it is cut short, with 124."""
        if not self._alive():
            try:
                self._launch()
            except BlockingIOError:  # the agent's jobs hold every process slot
                self._procs.end_agent()
                self._launch()
        earlier = processes.pids() - self.own_pids()
        timed_out = not self._exchange(_RUN, seconds, _encode(command + "\n"))
        if timed_out:
            self._cut_short(earlier)
        words = self._status.split()
        code = int(words[0]) if words and words[0].isdigit() else self._loop.exits.get(self._child)
        self.last_code = (code or 0) if words else 0
        self._loop.turn(0)  # one read empties the pipe; waiting for its end would hang on `job &`
        return {
            "output": self._output.take().replace(f"/proc/self/fd/{_COMMAND}: ", "bash: "),
            "exit_code": 124 if timed_out else code,
            "timed_out": timed_out,
            "shell_ended": not self._alive(),
        }

    def start_apart(self, command: str, stdin: int, stdout: int, stderr: int) -> int:
        """Start a command in a bash of its own, with this one's user and state. Gives its pid."""
        script, writer = os.pipe()
        for fd in (stdin, stdout, stderr) if self._user.uid else ():
            os.fchown(fd, self._user.uid, self._user.gid)  # or /dev/stdin and the like are refused
        fds = {0: script, 1: stdout, 2: stderr, _COMMAND: stdin, _NULL: self._procs.null}
        try:
            pid = self._spawn(fds)
            self.on_start(pid)  # it waits for its script, so it has started nothing yet
            line = f"exec {_quote(self._bash)} -c {_quote(command)} <&{_COMMAND}- {_NULL}>&-\n"
            os.set_blocking(writer, False)
            self._loop.send(writer, _encode(self._restoring() + line), pid, 30)
        finally:
            os.close(script)
            os.close(writer)
        return pid

    def close(self) -> None:
        """Forget the shell, so that nothing can be typed into whatever is left of it."""
        if self._child:
            if self._loop.exits.pop(self._child) is None:
                processes.send(self._child, signal.SIGKILL)
            os.close(self._stdin)
            self._child = self.pid = 0
            self._above = set()

    def _alive(self) -> bool:
        if self.pid != self._child and not os.path.exists(f"/proc/{self.pid}"):
            return False
        return bool(self._child) and self._loop.exits[self._child] is None

    def _launch(self) -> None:
        self.close()
        user = self._user
        (stdin, self._stdin), (output, stdout), (status, report) = os.pipe(), os.pipe(), os.pipe()
        if user.uid:
            os.fchown(stdout, user.uid, user.gid)  # or `> /dev/stderr` is refused
        fds = {0: stdin, 1: stdout, 2: stdout, _NULL: self._procs.null}
        fds |= {_STATUS: report, _STATE: self._state_fd}
        self._status = heard = bytearray()
        self._loop.watch(output, self._output.add)
        self._loop.watch(status, lambda data: heard.extend(data[: 64 - len(heard)]))
        try:
            self._child = self.pid = self._spawn(fds)
        except OSError:
            os.close(self._stdin)
            raise
        finally:
            for fd in (stdin, stdout, report):
                os.close(fd)
        os.set_blocking(self._stdin, False)
        self._exchange(self._restoring() + _PRELUDE, 30)
        self.on_start(self.pid)

    def _spawn(self, fds: dict[int, int]) -> int:
        user = self._user
        if self._state:  # it holds the environment too, less what the agent has unset
            user = User(user.uid, user.gid, user.caps, {})
        return self._procs.spawn([self._bash, "--norc", "--noprofile"], user, fds, self._cwd)

    def _restoring(self) -> str:
        state = "\n".join(line for line in self._state.split("\n") if not _sets_own(line))
        # Without this option, a function that was defined under it cannot be read.
        return f"shopt -s extglob\neval {_quote(state)} 2>&{_NULL}\n" if state else ""

    def _exchange(self, text: str, seconds: float, command: bytes = b"") -> bool:
        """Type `text`. Whether the shell then reported, or ended, in time."""
        self._status.clear()
        os.ftruncate(self._state_fd, 0)
        self._state_at = os.pwrite(self._state_fd, command, 0)
        os.lseek(self._state_fd, self._state_at, os.SEEK_SET)
        self._loop.send(self._stdin, _encode(text + _REPORT), self._child, max(seconds, 5))
        return self._await(seconds)

    def _await(self, seconds: float) -> bool:
        in_time = self._loop.wait(self._is_done, seconds)
        if in_time and not self._status:  # the exit code comes by way of what is above the shell
            self._loop.wait(lambda: self._status or self._loop.exits[self._child] is not None, 1)
        self._keep_state()
        return in_time

    def _is_done(self) -> bool:
        for pid in self._above - {self.pid}:  # su stops itself once it has seen its child frozen
            processes.send(pid, signal.SIGCONT)
        return bool(self._status) or not self._alive()

    def _keep_state(self) -> None:
        """If the shell has ended, one above it may have reported in its place."""
        size = os.fstat(self._state_fd).st_size - self._state_at
        if self._status.split()[1:] == [b"%d" % self.pid] and 0 < size <= _MAX_STATE_BYTES:
            state = os.pread(self._state_fd, size, self._state_at)
            if state.endswith(b"\0"):
                self._state = state[:-1].decode("utf-8", "surrogateescape")

    def _cut_short(self, earlier: set[int]) -> None:
        """End what this step started. Earlier jobs live on, and so does a shell that cooperates."""
        processes.send(self.pid, signal.SIGUSR1)
        for _ in range(10):
            self._procs.end(earlier, spare=self.own_pids())
            if self._await(0.1):
                break
        else:
            self._procs.end(earlier)
        self._procs.end(earlier, spare=self.own_pids())
