"""Refusals that our client turns back into the harness's own errors."""

from harness.errors import HarnessError, ModelError, SandboxError, Undecided
from harness.server import public
from harness.server.errors import Rejected


class Failed(Rejected):
    """It names the error to raise, and is not worth sending again."""

    def __init__(self, status: int, detail: str, kind: type[HarnessError]) -> None:
        super().__init__(status, detail)
        self.headers["X-Harness-Error"] = kind.__name__


def fault(error: Exception | None = None) -> Failed:
    """Without the error's own words, which may quote a grader."""
    if isinstance(error, Undecided):
        return Failed(503, public.UNDECIDED, Undecided)
    kind = ModelError if isinstance(error, ModelError) else SandboxError
    return Failed(503, public.reason("error", "hidden") or "", kind)
