"""Stops a run whose model has fallen silent, which would else hold each episode for half an hour.

It looks only once an episode has been lost to timeouts, so it stops no run that a slow or queueing
server would have seen through. That episode may also have asked for too much, so the model is
then asked for next to nothing.
"""

import threading
from collections.abc import Callable
from pathlib import Path

from harness.errors import UsageError
from harness.models import client
from harness.models.provider import Request


class SilenceWatch:
    """`fail` is given the error that is to end the run. `stop` is set when it has ended anyway."""

    def __init__(
        self, folder: Path, stop: threading.Event, fail: Callable[[UsageError], None]
    ) -> None:
        self._folder, self._stop, self._fail = folder, stop, fail
        self._looking = threading.Lock()

    def look_into(self, timed_out: Request) -> None:
        """Returns at once, and the run goes on meanwhile."""
        if self._looking.acquire(blocking=False):
            threading.Thread(target=self._look, args=(timed_out,), daemon=True).start()

    def _look(self, request: Request) -> None:
        try:
            if client.is_silent(request, self._stop):
                self._fail(UsageError(self._explanation(request)))
        finally:
            self._looking.release()

    def _explanation(self, request: Request) -> str:
        return (
            f"The server of {request.endpoint.name} takes requests and does not answer. A call "
            f"timed out, and for {client.timeout_of(request):g} s more nothing was answered, not "
            "even a request for one word. Check the server; if it is only slow, pass a smaller "
            f"--workers or a longer timeout. The run in {self._folder} has stopped with its "
            "scores kept, and can be resumed."
        )
