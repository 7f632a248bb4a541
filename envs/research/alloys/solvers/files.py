"""Read what the agent is given."""

import json
from pathlib import Path
from typing import Any

from ..inside import orderings

PRICES = {"relaxed": 5, "quick": 1}  # credits for each atom, as the prompt gives them
Known = dict[str, dict[int, float]]  # by system, and by ordering
Call = tuple[str, dict[str, Any]]


def cells_of(lattice: str) -> list[orderings.Supercell]:
    """The candidates on a lattice."""
    return orderings.from_json(json.loads(Path(f"{lattice}.json").read_text()))


def elements() -> dict[str, dict[str, list[float]]]:
    """Each system's properties of A and B."""
    return dict(json.loads(Path("systems.json").read_text()))


def results() -> tuple[dict[str, Known], int, int]:
    """The known energies of each kind, and the credits and the rounds that are left."""
    found = json.loads(Path("results.json").read_text())
    known = {
        kind: {name: {int(n): e for n, e in one.items()} for name, one in found[kind].items()}
        for kind in PRICES
    }
    return known, found["credits_left"], found["rounds_left"]


def calculate(**requests: dict[str, list[int]]) -> Call | None:
    """The call for this round, or None if it asks for nothing."""
    return ("calculate", requests) if any(any(one.values()) for one in requests.values()) else None
