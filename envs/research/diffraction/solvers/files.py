"""Read what the agent is given, and write what it hands in."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..inside import powder
from ..inside.section import GRID, LEAST, Array

Call = tuple[str, dict[str, Any]]
_POINT_SECONDS = 10  # with its move; the recipe did worse with 15 and with 24


class Library:
    """A library's references, and its scans so far."""

    def __init__(self, given: dict[str, Any], scans: list[dict[str, Any]]) -> None:
        self.names, self.width = [*given["phases"]], given["width"]
        self.peaks = [np.array(one["peaks"]) for one in given["phases"].values()]
        self.substrate = np.array(given["substrate"])
        self.points = np.array([one["at"] for one in scans]) / 100
        self.counts = np.array([one["counts"] for one in scans])
        self.dwell = np.array([powder.exposure(one["seconds"], one["angles"]) for one in scans])

    def patterns(self, strains: Array) -> Array:
        """[candidate, strain, bin]."""
        return np.array([powder.pattern(one, self.width, strains) for one in self.peaks])


def read() -> tuple[dict[str, Library], dict[str, Any]]:
    """The libraries by name, and the ledger."""
    ledger = json.loads(Path("scans.json").read_text())
    given = json.loads(Path("references.json").read_text())["libraries"]
    return {
        name: Library(one, [scan for scan in ledger["scans"] if scan["library"] == name])
        for name, one in given.items()
    }, ledger


def survey(ledger: dict[str, Any], names: list[str], share: float) -> Call:
    """Equal scans on an even grid of every library, for a `share` of the time that is left."""
    each = ledger["seconds_left"] * share / len(names) - ledger["change_seconds"]
    side = round(np.sqrt(2 * each / _POINT_SECONDS) - 0.4)
    steps = [(a, b, side - 1 - a - b) for a in range(side) for b in range(side - a)]
    points = LEAST + np.array(steps) * (100 - 3 * LEAST) / (side - 1)
    seconds = int(each / len(points)) - ledger["move_seconds"]
    scans = [{"library": n, "at": at, "seconds": seconds} for n in names for at in points.tolist()]
    return "measure", {"scans": scans}


def hand_in(libraries: dict[str, Library], maps: dict[str, Array]) -> None:
    """Write maps.json from each library's fractions, as [grid point, candidate]."""
    written = {
        name: [
            {"at": at, "phases": dict(zip(libraries[name].names, row, strict=True))}
            for at, row in zip(GRID.tolist(), found.round(4).tolist(), strict=True)
        ]
        for name, found in maps.items()
    }
    Path("maps.json").write_text(json.dumps(written))
