"""The checks on one crystal, which the tools and the grader share."""

import functools
import gzip
import json
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.build import bulk
from pymatgen.core import Structure

from harness.genbench.inside import batching, chemistry, models, parsing, validity
from harness.genbench.inside.hull import Hull

from ...common.inside.faults import INSTALLATION, ours
from . import likeness, packing, rules
from .rules import Rules

MAX_TEXT = 20_000


class Unevaluable(ValueError):
    """The model works, and fails on this structure."""


@functools.cache
@ours("Loading the reference")
def _table(name: str) -> Any:
    return json.loads(Path(rules.FOLDER, name).read_bytes())


@functools.cache
@ours("Loading the reference")
def hull() -> Hull:
    """The convex hull of the known crystals, in MACE's energies."""
    return Hull(Path(rules.FOLDER, rules.HULL), "mace_energy")


@functools.cache
@ours("Loading the reference")
def _known() -> list[dict[str, int]]:
    """Every known composition, the simplest first."""
    with gzip.open(Path(rules.FOLDER, rules.HASHES), "rt") as file:
        formulas = chemistry.formulas_in(file)
    formulas |= {chemistry.formula_key(counts) for counts, _ in hull().entries(likeness.KIND_OF)}
    return sorted(map(chemistry.counts_of, sorted(formulas)), key=len)


@functools.cache
def known_formulas(allowed: str) -> set[str]:
    """The keys of the known formulas that hold only these elements."""
    elements = set(allowed.split())
    return {chemistry.formula_key(one) for one in _known() if one.keys() <= elements}


@functools.cache
def _known_of(kinds: frozenset[str]) -> list[tuple[likeness.Shares, dict[str, int]]]:
    elements = {element for element, kind in likeness.KIND_OF.items() if kind in kinds}
    return [(likeness.shares(one), one) for one in _known() if one.keys() <= elements]


def known_relative(counts: Counter[str]) -> str | None:
    """The formula of a known crystal of which this is a substituted or doped form, if any."""
    own = likeness.shares(counts)
    near = [one for shares, one in _known_of(frozenset(own)) if likeness.alike(own, shares)]
    # Of many, the one that the author most likely had in mind.
    near.sort(key=lambda one: (len(one.keys() - counts), -sum(counts[element] for element in one)))
    return chemistry.formula_key(near[0]) if near else None


@ours("Reading a structure", INSTALLATION)
def read(text: str) -> Structure:
    """The cell, the elements and the positions. Charge labels and all else are dropped."""
    warnings.simplefilter("ignore")
    if len(text) > MAX_TEXT:
        raise ValueError(f"it is over {MAX_TEXT} characters")
    given = parsing.parse(text)
    if not given.is_ordered:
        raise ValueError("it is disordered")
    if len(given) > rules.MAX_ATOMS:
        raise ValueError(f"it has {len(given)} atoms, over {rules.MAX_ATOMS}")
    return Structure(given.lattice, [one.symbol for one in given.species], given.frac_coords % 1)


def write(atoms: Atoms) -> dict[str, Any]:
    """The atoms as plain data, in a form that `read` accepts."""
    return {
        "lattice": atoms.cell.array.round(5).tolist(),
        "species": atoms.get_chemical_symbols(),
        "frac_coords": atoms.get_scaled_positions().round(6).tolist(),
    }


def atoms_of(structure: Structure) -> Atoms:
    """A pymatgen structure as periodic ASE atoms."""
    cell, positions = structure.lattice.matrix, structure.frac_coords
    return Atoms(structure.atomic_numbers, scaled_positions=positions, cell=cell, pbc=True)


def counts_of(structure: Structure) -> Counter[str]:
    """How many atoms of each element the cell has."""
    return Counter(one.symbol for one in structure.species)


def foreign(structure: Structure, wanted: Rules) -> str | None:
    """The problem, if the structure has an element that is not allowed."""
    others = counts_of(structure).keys() - wanted.allowed.split()
    return f"{min(others)} is not an allowed element" if others else None


@ours("Screening", INSTALLATION)
def screen(structure: Structure, wanted: Rules) -> dict[str, Any]:
    """Everything that needs no model. `problem` is the first rule that it breaks."""
    counts = counts_of(structure)
    facts: dict[str, Any] = {"formula": chemistry.formula_key(counts)}
    if problem := foreign(structure, wanted):
        return facts | {"problem": problem}
    verdicts = validity.check(structure, _table(rules.STATES), validity.Thresholds())
    if not verdicts["valid"]:
        return facts | {"problem": f"it is invalid ({verdicts['reason']})"}
    risks = _table(rules.RISKS)
    risk = chemistry.combined_hhi(counts, risks)
    try:
        group = structure.get_space_group_info(rules.SYMPREC)[1]
    except ValueError:  # as pymatgen says that spglib finds none
        return facts | {"problem": "it is invalid (no space group is found)"}
    system = _system(group)
    if absent := set(wanted.required.split()) - counts.keys():
        problem = f"it lacks {min(absent)}"
    elif odd := validity.coordination_problem(structure):
        problem = f"it is invalid (coordination: {odd})"
    elif hollow := packing.problem(structure):
        problem = f"it is no bulk solid: {hollow}"
    elif facts["formula"] in known_formulas(wanted.allowed):
        problem = "its formula is known"
    elif relative := known_relative(counts):
        problem = f"it is the known {relative}, but for like elements or a few atoms"
    elif wanted.max_risk is not None and risk > wanted.max_risk:
        problem = f"its supply risk is over {wanted.max_risk}"
    elif wanted.system not in (None, system):
        problem = f"it is {system}, not {wanted.system}"
    return facts | {"space_group": group, "supply_risk": round(risk, 3), "problem": problem}


def _system(group: int) -> str:
    return next(name for name, (_, last) in rules.SYSTEMS.items() if group <= last)


def strained(structure: Structure, wanted: Rules) -> str | None:
    """Whether it owes its crystal system to a strain, which in a soft crystal costs little."""
    if not wanted.system:
        return None
    relaxed = batching.relax(atoms_of(structure), evaluate, *rules.SETTLING).atoms
    system = _system(read(json.dumps(write(relaxed))).get_space_group_info(rules.SYMPREC)[1])
    return None if system == wanted.system else f"it relaxes to {system}, not {wanted.system}"


def evaluate(atoms: Atoms) -> models.Prediction:
    """Unevaluable if the model, which has no randomness, fails only on these atoms, and twice."""
    with ours("The model"):
        model = models.load("sevennet")
        for _ in range(2):
            (found,) = batching.predict(model, [atoms])
            if not isinstance(found, Exception):
                return found
            if isinstance(found, (*INSTALLATION, MemoryError)):
                raise found
            model([bulk("NaCl", "rocksalt", 5.64)])
    raise Unevaluable(f"the model cannot evaluate it: {found}")


def largest_force(found: models.Prediction) -> float:
    """The largest force on an atom, in eV/Å."""
    return float(np.linalg.norm(found.forces, axis=1).max())


def weigh(structure: Structure, found: models.Prediction) -> dict[str, Any]:
    """The rules on the energy. The hull is MACE's, so nothing is gained by going below it."""
    above, force = hull().above(counts_of(structure), found.energy), largest_force(found)
    problem = None
    if above < rules.IMPLAUSIBLE:
        problem = f"its energy is implausibly low, under {rules.IMPLAUSIBLE} eV/atom"
    elif above > rules.METASTABLE:
        problem = f"it is over {rules.METASTABLE} eV/atom above the hull"
    elif force > rules.MAX_FORCE:
        problem = f"a force is over {rules.MAX_FORCE} eV/Å"
    return {"e_above_hull": round(above, 4), "largest_force": round(force, 3), "problem": problem}
