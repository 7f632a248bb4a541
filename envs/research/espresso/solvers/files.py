"""Read what the agent is given, watch the budget, and hand in labels."""

import json
import os
import resource
from pathlib import Path

from ..inside import pw

_GAUGE = Path("/tmp/cpu_seconds_left")
_RESERVE = 0.45  # seconds, for the last run's overshoot and the way out


def spent() -> float:
    """The processor seconds of this process and its children."""
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(sum(resource.getrusage(one)[:2]) for one in whose)


class Job:
    """The structures, the reference settings and the labels so far."""

    def __init__(self) -> None:
        given = json.loads(Path("structures.json").read_text())
        self.structures: dict[str, pw.Structure] = given["structures"]
        self.cutoff: float = given["cutoff"]
        self.spacing: float = given["spacing"]
        self._end: float = spent() + given["cpu_seconds"]
        self._labels: list[str] = []  # each encoded once, since there are hundreds

    def formulas(self) -> list[list[str]]:
        """The names of each formula's structures."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for name, structure in self.structures.items():
            groups.setdefault(tuple(structure["symbols"]), []).append(name)
        return [*groups.values()]

    def left(self) -> float:
        """The seconds that may still be spent. The gauge lags, and a rehearsal has none."""
        if _GAUGE.exists():
            self._end = min(self._end, spent() + float(_GAUGE.read_text()))
        return self._end - spent() - _RESERVE

    def hand_in(self, name: str, label: pw.Label) -> None:
        """Add a label. The file is whole at every moment, since the budget may end at any."""
        entry = {key: part.tolist() for key, part in label._asdict().items()}
        self._labels.append(f'"{name}": {json.dumps(entry)}')
        Path("labels.new").write_text("{" + ", ".join(self._labels) + "}")
        os.replace("labels.new", "labels.json")
