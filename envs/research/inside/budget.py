"""How a solver follows the episode's processor budget."""

import resource
from pathlib import Path

_GAUGE = Path("/tmp/cpu_seconds_left")


def spent() -> float:
    """The processor seconds of this process and its children."""
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(sum(resource.getrusage(one)[:2]) for one in whose)


class Budget:
    """Turns the gauge's standard seconds into those of `spent`.

    A rehearsal has no gauge, and gets `seconds` instead.
    """

    def __init__(self, seconds: float) -> None:
        self._first = self._reading = float(_GAUGE.read_text()) if _GAUGE.exists() else seconds
        self._began = self._read_at = spent()

    def left(self) -> float:
        """What may still be spent, if the processor keeps the speed that it has had so far."""
        if _GAUGE.exists() and (reading := float(_GAUGE.read_text())) != self._reading:
            self._reading, self._read_at = reading, spent()
        speed = (self._first - self._reading + 0.5) / (self._read_at - self._began + 0.5)
        return self._reading / speed - (spent() - self._read_at)
