"""Start sandboxes before they are needed and destroy them afterwards, both in the background."""

import contextlib
import os
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from harness.errors import HarnessError, SandboxError
from harness.sandbox.base import Backend, Sandbox, Spec
from harness.sandbox.machine import is_busy, machine_slots, make_room

__all__ = ["Pool", "machine_slots", "pool_for"]

# A program that opens an env for one quick episode should not pay for a spare that it never uses.
_FIRST_SPARE_DELAY_SECONDS = 0.25
# A spare waits up to a second for an idle processor. Without one, it would only slow the episodes
# that run, and may never be used.
_LOOKS, _LOOK_SECONDS = 40, 0.025


@dataclass(eq=False)
class _Spare:
    spec: Spec
    claimed: threading.Event = field(default_factory=threading.Event)
    wanted: bool = True
    sandbox: "Future[Sandbox | None]" = field(default_factory=Future)


class Pool:
    """Holds at most `size` spares, and none once its last user has left.

    Each sandbox taken orders one spare of its kind, so the spares follow the demand.
    """

    def __init__(self, backend: Backend, size: int) -> None:
        self.backend, self.size = backend, size
        self._spares: list[_Spare] = []
        self._recent: list[Spec] = []
        self._users = 0
        self._lock = threading.RLock()  # an env's finaliser may run while its thread holds this
        self._closers: set[threading.Thread] = set()
        # Hundreds that start side by side would all be late, and the last would time out.
        self._starting = threading.Semaphore(max(4, machine_slots()))

    def join(self) -> None:
        """Adds a user, who must call `leave`."""
        with self._lock:
            self._users += 1
            make_room(self._users + self.size)

    def leave(self, wait: bool = True) -> None:
        """Drops a user. The last one destroys the spares, and with `wait` sees them gone."""
        with self._lock:
            self._users -= 1
            if self._users:
                return
            self._recent.clear()
            while self._spares:
                self._drop(self._spares.pop())
            closers = list(self._closers)
        for closer in closers if wait else ():
            closer.join()

    def take(self, spec: Spec) -> Sandbox:
        """An unused sandbox: a spare that still answers, or else a new one."""
        with self._lock:
            spare = next((spare for spare in self._spares if spare.spec == spec), None)
            if spare:
                self._spares.remove(spare)
                spare.claimed.set()
        has_waited = spare and spare.sandbox.done()
        if spare and (sandbox := spare.sandbox.result()):
            try:
                if has_waited:
                    sandbox.call("thaw")  # does nothing, but shows that it has survived
                return sandbox
            except SandboxError:
                self.discard(sandbox)
        with self._starting:
            return self.backend.start(spec)

    def order(self, spec: Spec) -> None:
        """Start a spare. Call it after a reset, which then does not have to share the CPU."""
        with self._lock:
            if not self.size or not self._users:
                return
            delay = 0 if spec in self._recent else _FIRST_SPARE_DELAY_SECONDS
            self._recent.append(spec)
            del self._recent[: -4 * self.size]
            if len(self._spares) >= self.size:
                if self._spares[0].spec in self._recent:  # it will be wanted soon: do not waste it
                    return
                self._drop(self._spares.pop(0))
            self._spares.append(spare := _Spare(spec))
            threading.Thread(target=self._fill, args=(spare, delay), daemon=True).start()

    def _fill(self, spare: _Spare, delay: float) -> None:
        spare.claimed.wait(delay)
        for _ in range(_LOOKS):
            if not is_busy() or spare.claimed.wait(_LOOK_SECONDS):
                break
        sandbox = None
        try:
            with contextlib.suppress(HarnessError):  # a cold start will meet it, and report it
                sandbox = self.backend.start(spare.spec) if spare.wanted else None
        finally:
            spare.sandbox.set_result(sandbox)

    def _drop(self, spare: _Spare) -> None:
        spare.wanted = False
        spare.claimed.set()
        self._close_later(spare.sandbox)

    def discard(self, sandbox: Sandbox) -> threading.Thread:
        """Destroy a sandbox in the background. Join the thread to know that it is gone."""
        ready: Future[Sandbox | None] = Future()
        ready.set_result(sandbox)
        return self._close_later(ready)

    def _close_later(self, future: "Future[Sandbox | None]") -> threading.Thread:
        def close() -> None:
            try:
                if sandbox := future.result():
                    sandbox.close()
            finally:
                self._closers.discard(closer)

        closer = threading.Thread(target=close, daemon=True)
        with self._lock:
            self._closers.add(closer)
            closer.start()
        return closer


_pools: dict[Backend, Pool] = {}


def pool_for(backend: Backend) -> Pool:
    """The backend's one pool, sized by $HARNESS_POOL or else by the machine."""
    size = os.environ.get("HARNESS_POOL", "")
    pool = _pools.setdefault(backend, Pool(backend, 0))
    pool.size = int(size) if size.isdigit() else machine_slots()
    return pool
