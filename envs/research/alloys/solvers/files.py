"""Read what the agent is given."""

import json
from pathlib import Path
from typing import Any

from ..inside import orderings

Call = tuple[str, dict[str, Any]]


def cells_of(lattice: str) -> list[orderings.Supercell]:
    """The candidates on a lattice."""
    return orderings.from_json(json.loads(Path(f"{lattice}.json").read_text()))


def results() -> tuple[dict[str, dict[int, float]], int, int]:
    """Each system's known energies, and the atoms and the rounds that are left."""
    found = json.loads(Path("results.json").read_text())
    known = {k: {int(n): e for n, e in one.items()} for k, one in found["energies"].items()}
    return known, found["atoms_left"], found["rounds_left"]


def calculate(request: dict[str, list[int]]) -> Call | None:
    """The call for this round, or None if it asks for nothing."""
    return ("calculate", {"request": request}) if any(request.values()) else None
