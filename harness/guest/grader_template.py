"""A fork of the template that has imported a grader's libraries, and forks graders into sandboxes.

A fork enters a sandbox once the agent has stopped. It becomes a child of the guest, with the rights
and limits of a worker that the guest had forked itself, and only then is it sent the grader.
"""

from __future__ import annotations

import fcntl
import gc
import os
import select
import sys
import time

from harness.guest import jail, kernel, processes, worker
from harness.guest.clock import Dial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness.guest.jail import Plan

_GUEST = 2  # a request's third descriptor is a pidfd of the guest
_FROM_THE_SYSTEM = 1 << 96  # NumPy takes 128 bits where it is given no seed


def main(plan: Plan) -> None:
    """Says READY and serves, or says UNFIT if forks would differ from fresh processes."""
    jail.change_root(jail.VIEW)
    for fd in (0, 1):  # the host has put /dev/null at 2
        os.dup2(2, fd)
    # An import may hang, and must still end with the harness. SIGIO sees to that.
    fcntl.fcntl(jail.EXTRA, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(jail.EXTRA, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([jail.EXTRA], [], [], 0)[0]:
        return
    dial = Dial()
    time.monotonic = dial.monotonic
    held = _holdings()
    worker.prepare(plan["env"])
    unseeded = _import(plan["imports"])
    fcntl.fcntl(jail.EXTRA, fcntl.F_SETFL, 0)
    if unseeded is None or _holdings() != held:
        os.write(jail.EXTRA, jail.UNFIT)
        return
    os.write(jail.EXTRA, jail.READY)
    jail.serve(jail.EXTRA, lambda request: _join(request, dial, unseeded), _aim)


def _holdings() -> tuple[object, ...]:
    """What forks would share or lose: descriptors, threads, children and shared memory."""
    if not (child := os.fork()):  # OpenBLAS ends its threads for a fork, and starts them on demand
        os._exit(0)
    os.waitpid(child, 0)
    try:
        children = bool(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        children = False
    with open("/proc/self/maps", "rb") as file:
        shared = [line for line in file if line.split()[1][1::2] == b"ws"]
    return os.listdir("/proc/self/fd"), os.listdir("/proc/self/task"), children, shared


def _import(names: list[str]) -> list[Any] | None:
    """Imports them. Gives the generators that the system seeded, or None if an import fails."""
    random: Any = __import__("random")
    seed, unseeded = random.Random.seed, {}

    def watched_seed(self: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
        unseeded[id(self)] = self if a is None else None
        seed(self, a, *args, **kwargs)

    random.Random.seed = watched_seed
    if not worker.load(names):  # perhaps it writes a file, which it can do in a sandbox
        return None
    random.Random.seed = seed
    found = list(filter(None, unseeded.values()))
    if numpy := sys.modules.get("numpy.random"):
        gc.unfreeze()  # or they would not be listed
        # By type, since `isinstance` would wake a lazy module.
        bits = [one for one in gc.get_objects() if issubclass(type(one), numpy.BitGenerator)]
        found += filter(_has_no_seed, bits)
        gc.freeze()
    return found


def _has_no_seed(bits: Any) -> bool:
    entropy = getattr(bits._seed_seq, "entropy", None)  # noqa: SLF001 (public only since 1.25)
    return isinstance(entropy, int) and entropy >= _FROM_THE_SYSTEM


def _reseed(generators: list[Any]) -> None:
    """Python does this itself for the functions of `random`."""
    for one in generators:
        one.seed() if hasattr(one, "seed") else one.__init__()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _aim(streams: list[int]) -> None:
    """Has the next fork born among the sandbox's processes."""
    kernel.call("setns", streams[_GUEST], kernel.PID)


def _join(plan: Plan, dial: Dial, unseeded: list[Any]) -> None:
    kernel.close_memory()
    jail.change_root(jail.HOST)
    jail.join_cgroups(plan)
    kernel.call("setns", _GUEST, jail.OTHER_NAMESPACES | kernel.NETWORK)
    os.closerange(3, jail.LAST + 1)
    os.umask(0o022)
    jail.confine(plan["many_ids"])
    kernel.harden(False, plan["many_ids"], True)

    def take(name: str, flags: int) -> int:
        return os.open(f"/proc/1/fd/{plan[name]}", flags)

    fds = dict.fromkeys(range(3), take("null", os.O_RDWR))
    fds[worker.REQUESTS] = take("requests", os.O_RDONLY)
    fds[worker.REPLIES] = take("replies", os.O_WRONLY)
    inner = plan["inner"] and take("inner", os.O_RDONLY)
    dial.show(take("clock", os.O_RDWR))
    if pid := os.fork():  # which the guest inherits
        os.write(1, b"%10d" % pid)
        return
    user = processes.User(0, 0, kernel.AGENT_CAPS, plan["env"])
    processes.settle(user, fds, "/", plan["rlimits"], inner)
    _reseed(unseeded)
    worker.answer_all()
