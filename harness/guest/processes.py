"""Start processes with the right identity, and end the right ones."""

from __future__ import annotations

import fcntl
import itertools
import os
import resource
import time

from harness.guest import kernel
from harness.guest.clock import read
from harness.guest.light import signal
from harness.guest.output import Output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

    from harness.guest.loop import Loop

AGENT_ID = 1000


class User:
    """Whom a process runs as. `caps` matters for uid 0 alone."""

    def __init__(self, uid: int, gid: int, caps: frozenset[int], env: dict[str, str]) -> None:
        self.uid, self.gid, self.caps, self.env = uid, gid, caps, env

    def become(self) -> None:
        """Turns the calling process into this user, for good."""
        if not self.caps:
            kernel.bound_capabilities(self.caps, kernel.AGENT_CAPS)
        if os.getresgid() != (self.gid,) * 3:
            os.setresgid(self.gid, self.gid, self.gid)
        if self.uid:
            os.setgroups([self.gid])
            os.setresuid(self.uid, self.uid, self.uid)
        else:
            kernel.hold_capabilities(self.caps)
        kernel.close_memory()


def pids() -> set[int]:
    """Every process in the sandbox but the guest."""
    return {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1}


def table() -> dict[int, tuple[int, int, str]]:
    """{pid: (parent, start time, state)} of every live process but the guest."""
    found = {}
    for pid in pids():
        try:
            fields = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
            # A process whose first thread has ended looks like a zombie while the others run on.
            if fields[0] != b"Z" or fields[17] != b"1":
                found[pid] = int(fields[1]), int(fields[19]), fields[0].decode()
        except (OSError, IndexError):
            continue
    return found


def send(pid: int, number: int) -> None:
    """Sends a signal. A process that is gone is no error."""
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.kill(pid, number)
    except ProcessLookupError:
        pass


def settle(
    user: User, fds: dict[int, int], cwd: str, rlimits: dict[str, int], inner: int | None
) -> None:
    """Makes a new process one of the sandbox's, in the user namespace `inner` if there is one."""
    if inner:
        kernel.call("setns", inner, kernel.USER)
        kernel.bound_capabilities(kernel.AGENT_CAPS)  # a new namespace gives all of them back
    os.setsid()
    _arrange(fds)
    # Short of memory, the kernel takes anything before the guest.
    kernel.write("/proc/self/oom_score_adj", b"1000")
    for name, value in rlimits.items():
        hard = resource.getrlimit(getattr(resource, name))[1]
        value = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.setrlimit(getattr(resource, name), (value, value))
    user.become()
    os.chdir(cwd if os.access(cwd + "/.", os.X_OK) else "/")


def _arrange(fds: dict[int, int]) -> None:
    high = {number: fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 300) for number, fd in fds.items()}
    os.closerange(0, 300)
    for number, fd in high.items():
        os.dup2(fd, number)
    os.closerange(300, 400)


class Processes:
    """The guest's children, and which of the sandbox's processes are not the agent's."""

    def __init__(self, loop: Loop, inner: int | None) -> None:
        self.loop, self.inner = loop, inner
        self.rlimits: dict[str, int] = {}
        self.protected: dict[int, int] = {}  # pid: start time; these outlive the agent's turn
        self.null = os.open("/dev/null", os.O_RDWR)  # held open: a root agent can delete the node
        self._frozen: list[int] = []

    def fork(self, user: User, fds: dict[int, int], cwd: str, body: Callable[[], object]) -> int:
        """Run `body` in a child that has just `fds` ({its number: ours}) open."""
        if pid := os.fork():
            self.loop.exits[pid] = None
            return pid
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            # So the timeouts that a grader or a tool sets, as on subprocess.run, ignore load too.
            time.monotonic = self.loop.clock.monotonic
            fds = {0: self.null, 1: self.null, 2: self.null, **fds}
            settle(user, fds, cwd, self.rlimits, self.inner)
            body()
        except BaseException as error:
            os.write(2, f"{error}\n".encode())
        finally:
            os._exit(127)

    def spawn(self, argv: list[str], user: User, fds: dict[int, int], cwd: str) -> int:
        """Starts a program as `user`, and gives its pid. `argv[0]` is a path."""

        def body() -> None:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execve(argv[0], argv, user.env)

        return self.fork(user, fds, cwd, body)

    def start(self, argv: list[str], user: User, cwd: str) -> tuple[int, Output]:
        """Start a program. Its output is drained for as long as anything writes it."""
        output = Output(4000)
        reader, writer = os.pipe()
        pid = self.spawn(argv, user, {1: writer, 2: writer}, cwd)
        os.close(writer)
        self.loop.watch(reader, output.add)
        return pid, output

    def run(self, argv: list[str], user: User, cwd: str, seconds: float) -> tuple[int | None, str]:
        """(exit code, output), with no code if it ran out of time. Its background jobs live on."""
        pid, output = self.start(argv, user, cwd)
        if not self.loop.wait(lambda: self.loop.exits[pid] is not None, seconds):
            send(-pid, signal.SIGKILL)
        self.loop.turn(0)
        return self.loop.exits.pop(pid), output.take()

    def protect(self, chosen: Iterable[int]) -> None:
        """Lets these processes outlive the agent's turn."""
        live = table()
        self.protected.update({pid: live[pid][1] for pid in chosen if pid in live})

    def end_agent(self) -> None:
        """End everything but the protected processes and their descendants."""
        live = table() if self.protected else {}
        self.end({pid for pid, at in self.protected.items() if pid in live and live[pid][1] == at})

    def end(self, families: set[int], spare: Collection[int] = ()) -> None:
        """End everything but `families` with their descendants, and `spare` alone."""
        deadline = self.loop.clock.now() + 20
        for attempt in itertools.count():
            if attempt == 2:  # they multiply faster than we kill
                self.freeze()
            live = table()
            victims = [pid for pid in live if not (pid in spare or _under(pid, families, live))]
            if not victims or self.loop.clock.now() > deadline:
                break
            for pid in victims:
                send(pid, signal.SIGKILL)
            self.loop.turn(0.002)
        self.thaw()
        self.loop.reap()
        if victims:
            raise RuntimeError(f"processes {victims[:5]} cannot be ended")

    def freeze(self) -> None:
        """Stops every process but the guest."""
        stopped = {pid for pid, (_, _, state) in table().items() if state == "T"}
        send(-1, signal.SIGSTOP)
        self._frozen = list(pids() - stopped)  # listed now, or one born meanwhile would never thaw

    def thaw(self) -> None:
        """Resumes what `freeze` stopped, but not what was stopped before it."""
        while self._frozen:
            send(self._frozen.pop(), signal.SIGCONT)


def _under(pid: int, families: set[int], live: dict[int, tuple[int, int, str]]) -> bool:
    for _ in live:  # bounded: the table is not read atomically, so it may hold a cycle
        if pid in families:
            return True
        if pid not in live:
            break
        pid = live[pid][0]
    return False
