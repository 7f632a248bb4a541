"""Everything that one structure gives on its own, in one visit to a worker."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pymatgen.core import Structure

from harness.genbench.bawl import bawl
from harness.genbench.inputs import Input
from harness.genbench.inside import validity
from harness.genbench.inside.charge import States
from harness.genbench.inside.chemistry import formula_key
from harness.genbench.inside.claims import Contradicted, check_proportions
from harness.genbench.inside.parsing import parse
from harness.genbench.pool import Failure, Pool

Row = dict[str, Any]


class Cell(NamedTuple):
    """A structure in a form that is small, and quick to pickle."""

    lattice: Any
    species: Sequence[Any]
    frac_coords: Any

    @classmethod
    def of(cls, structure: Structure) -> "Cell":
        """Keeps the lattice, species and coordinates, and no properties."""
        return cls(structure.lattice.matrix, structure.species, structure.frac_coords)

    def structure(self) -> Structure:
        """A new pymatgen structure on each call."""
        return Structure(*self)


@dataclass
class Crystal:
    """One input. `row` goes into the result, and the rest is set only if it is valid."""

    row: Row
    digest: str = ""  # of its text
    cell: Cell = field(default=Cell(None, (), None))
    counts: dict[str, int] = field(default_factory=dict)
    lengths: Sequence[float] = ()
    bawl: str | None = None

    @property
    def formula(self) -> str:
        """The key under which crystals of one composition are compared."""
        return formula_key(self.counts)


def analyse(
    inputs: Sequence[Input], states: States, limits: validity.Thresholds, hashes: bool, pool: Pool
) -> list[Crystal]:
    """Inputs with the same text are worked on once."""
    # So that the workers share it, rather than each importing it.
    import pymatgen.analysis.bond_valence  # noqa: F401

    digests = [_digest(one) for one in inputs]
    distinct = {(digest, one.formula): one for digest, one in zip(digests, inputs, strict=True)}
    results = pool.map(
        "Checking structures",
        lambda one: _analyse(one, states, limits, hashes),
        list(distinct.values()),
    )
    found = dict(zip(distinct, results, strict=True))
    crystals = []
    for one, digest in zip(inputs, digests, strict=True):
        crystal = found[digest, one.formula]
        if isinstance(crystal, Failure):
            crystal = Crystal({"status": "unchecked", "reason": crystal.reason})
        row = {"source": one.source, "valid": False, "fingerprint": None} | crystal.row
        crystals.append(replace(crystal, row=row, digest=digest))
    return crystals


def _digest(one: Input) -> str:
    try:
        return hashlib.sha256(one.text().encode(errors="replace")).hexdigest()
    except ValueError as error:
        return str(error)


def _analyse(one: Input, states: States, limits: validity.Thresholds, hashes: bool) -> Crystal:
    flaws = []
    try:
        structure = parse(one.text())
        check_proportions(structure, one.formula)
    except Contradicted as error:  # a flaw of the sample's, so it stays in the validity ratios
        structure, flaws = error.structure, [f"{error.about}: {error}"]
    except ValueError as error:
        return Crystal({"status": "unreadable", "reason": str(error)})
    row: Row = {"formula": structure.composition.formula, "n_sites": len(structure)}
    try:
        row |= validity.check(structure, states, limits)
    except ValueError as error:
        return Crystal({"status": "unchecked", "reason": "; ".join([*flaws, str(error)])} | row)
    if flaws:
        row |= {"valid": False, "reason": "; ".join(filter(None, [*flaws, row["reason"]]))}
    row = {"status": "valid" if row["valid"] else "invalid"} | row
    if row["plausibility_valid"]:  # or the search for neighbours might not end
        problem = validity.coordination_problem(structure)
        row |= {"coordination_valid": not problem, "coordination_reason": problem}
    if not row["valid"]:
        return Crystal(row)
    counts = dict(Counter(species.symbol for species in structure.species))
    row |= {
        "volume": structure.volume,
        "density": float(structure.density),
        "atomic_density": len(structure) / structure.volume,
        "packing_factor": _packing_factor(counts, structure.volume),
    }
    crystal = Crystal(row, "", Cell.of(structure), counts, structure.lattice.abc)
    if hashes:
        try:
            crystal.bawl = bawl(structure, row["space_group"])
        except ValueError as error:
            row["fingerprint_error"] = str(error)
    return crystal


def _packing_factor(counts: dict[str, int], volume: float) -> float | None:
    filled = 0.0
    for symbol, count in counts.items():
        if (radius := validity.covalent_radius(symbol)) is None:
            return None
        filled += 4 / 3 * math.pi * radius**3 * count
    return min(filled / volume, 1.0)
