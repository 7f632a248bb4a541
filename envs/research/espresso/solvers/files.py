"""Read what the agent is given, watch the budget, and hand in labels."""

import json
import os
from pathlib import Path

from ...inside.budget import Budget
from ..inside import pw

_RESERVE = 0.45  # seconds, for the last run's overshoot and the way out


class Job:
    """The structures, the reference settings and the labels so far."""

    def __init__(self) -> None:
        given = json.loads(Path("structures.json").read_text())
        self.structures: dict[str, pw.Structure] = given["structures"]
        self.cutoff: float = given["cutoff"]
        self.spacing: float = given["spacing"]
        self._budget = Budget(given["cpu_seconds"])
        self._labels: list[str] = []  # each encoded once, since there are so many

    def formulas(self) -> list[list[str]]:
        """The names of each formula's structures."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for name, structure in self.structures.items():
            groups.setdefault(tuple(structure["symbols"]), []).append(name)
        return [*groups.values()]

    def left(self) -> float:
        """The seconds that may still be spent."""
        return self._budget.left() - _RESERVE

    def hand_in(self, name: str, label: pw.Label) -> None:
        """Add a label, for `save` to write."""
        entry = {key: part.tolist() for key, part in label._asdict().items()}
        self._labels.append(f'"{name}": {json.dumps(entry)}')

    def save(self) -> None:
        """Write the labels. The file is whole at every moment, since the budget may end at any."""
        Path("labels.new").write_text("{" + ", ".join(self._labels) + "}")
        os.replace("labels.new", "labels.json")
