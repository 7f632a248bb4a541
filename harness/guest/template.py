"""A process that has imported the guest, and forks it into each new sandbox on one root.

It runs on the host, between sandboxes. It was started in a read-only view of that root (see
jail.py), so it is the Python that a sandbox would have started, and holds no writable file of the
host's. It reads nothing of an episode: each request is only descriptors, which a fork then reads.

Its sandboxes share its user namespace, or a guest could not look into its own forks. All that a
guest starts goes into an inner one, in which the kernel counts that sandbox's processes alone.
"""

from __future__ import annotations

import gc
import os

from harness.guest import grader_template, jail, kernel
from harness.guest import main as guest
from harness.guest.light import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.jail import Plan

_LATER = ("_pickle", "harness.guest.values", "harness.guest.classes", "harness.tasks.grading")


def main() -> None:
    """Leaves the view, and serves until the harness closes its socket."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for name in (*guest.FOR_A_ROOT_AGENT, *_LATER):
        __import__(name)
    kernel.prepare_filter()
    jail.change_root(jail.HOST)
    gc.freeze()  # or each fork's first collection would copy all of its memory
    os.write(jail.EXTRA, jail.READY)
    jail.serve(jail.EXTRA, _work)


def _work(plan: Plan) -> None:
    if "imports" in plan:
        grader_template.main(plan)
        return
    os.closerange(3, jail.LAST + 1)
    supervisor = os.getpid()
    kernel.call("unshare", kernel.PID)
    if pid := os.fork():
        jail.supervise(pid, plan, lambda: _announce(pid, plan))
    jail.read(1)  # the host has heard from the supervisor, so its namespaces exist
    inner = _take_namespaces(supervisor, plan["inner_ids"]) if plan["inner_ids"] else None
    jail.enter(plan, new_network=inner is None)
    os.closerange(3, inner or jail.LAST + 1)
    os.closerange(jail.LAST + 1, max(jail.LAST, *map(int, os.listdir("/proc/self/fd"))) + 1)
    guest.main(inner)


def _announce(pid: int, plan: Plan) -> None:
    if plan["inner_ids"]:  # it owns the network, or a root agent could not bind a low port
        kernel.call("unshare", kernel.USER | kernel.NETWORK)
    os.write(1, b"%10d%10d" % (os.getpid(), pid))


def _take_namespaces(supervisor: int, ids: dict[str, bytes]) -> int:
    """Joins the supervisor's network. Gives its user namespace, as the descriptor LAST."""
    for name, lines in ids.items():
        kernel.write(f"/proc/{supervisor}/{name}", lines)
    kernel.call("setns", os.open(f"/proc/{supervisor}/ns/net", os.O_RDONLY), kernel.NETWORK)
    user = os.open(f"/proc/{supervisor}/ns/user", os.O_RDONLY)
    return os.dup2(user, jail.LAST, inheritable=False)
