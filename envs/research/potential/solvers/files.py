"""Read what the agent is given, and write what it hands in. Lengths are in units of d."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..inside import adp, properties
from ..inside.cells import Cell

Call = tuple[str, dict[str, Any]]


class Metal(NamedTuple):
    """What is known of a metal."""

    lattice: str
    d: float
    noise: float
    cells: list[Cell]
    labels: adp.Labels


def price(cell: Cell) -> int:
    """In credits."""
    return len(cell.positions) + 2


def _cell(given: Mapping[str, Any]) -> Cell:
    return Cell(np.array(given["cell"]), np.array(given["positions"]))


def _metal(given: Mapping[str, Any]) -> Metal:
    d, labels = given["d"], given["labels"]
    found = adp.Labels(
        np.array([one["energy"] for one in labels]),
        np.array([abs(np.linalg.det(one["cell"])) * np.array(one["stress"]) for one in labels]),
        d * np.array([force for one in labels for force in one["forces"]]),
    )
    cells = [_cell(one).deformed(1 / d) for one in labels]
    return Metal(given["lattice"], d, given["noise"], cells, found)


def results() -> tuple[dict[str, Metal], int, int]:
    """The metals, and the credits and the rounds that are left."""
    found = json.loads(Path("results.json").read_text())
    metals = {name: _metal(one) for name, one in found["metals"].items()}
    return metals, found["credits_left"], found["rounds_left"]


def angular() -> bool:
    """Whether the truth has angular terms."""
    return "dipole" in json.loads(Path("results.json").read_text())["functions"]


def suite(lattice: str) -> properties.Suite:
    """The properties that count."""
    listed = [
        properties.Property(
            one["kind"], one["name"], [(term["coefficient"], _cell(term)) for term in one["terms"]]
        )
        for one in json.loads(Path("properties.json").read_text())[lattice]
    ]
    return properties.Suite(lattice, listed)


def label(metals: Mapping[str, Metal], chosen: Mapping[str, Sequence[Cell]]) -> Call:
    """The call that labels these cells."""
    request = {
        name: [
            {"cell": vectors.tolist(), "positions": positions.tolist()}
            for vectors, positions in (cell.deformed(metals[name].d) for cell in cells)
        ]
        for name, cells in chosen.items()
    }
    Path("request.json").write_text(json.dumps(request))
    return "label", {"request": "request.json"}


def hand_in(metals: Mapping[str, Metal], fitted: Mapping[str, adp.Tables]) -> None:
    """Write the potentials."""
    potentials = {
        name: {key: rows.tolist() for key, rows in adp.rescaled(tables, metals[name].d).items()}
        for name, tables in fitted.items()
    }
    Path("potentials.json").write_text(json.dumps(potentials))
