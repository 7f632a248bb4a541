"""Verifiers of molecular crystals, through molcrys-kit."""

from __future__ import annotations

import contextlib
import itertools
import warnings

from ...common.inside.errors import Unreadable
from ...common.inside.files import locate, read_path
from .answers import ratios
from .common import judged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

    from .common import Result

_MAX_FILES = 20
_LEAST_ANGLE_SUM = {4: 250, 3: 300}  # of all the angles at a carbon with so many neighbours


def _molecules(submission: Submission, path: str) -> list[Any]:
    from molcrys_kit.io.cif import read_mol_crystal

    text = read_path(submission, path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(read_mol_crystal(cif_text=text).molecules)
    except ImportError:
        raise
    except Exception as error:
        raise Unreadable(f"{path} is not a molecular crystal: {error}") from None


def molcrys_slab_molecular_integrity(
    submission: Submission,
    *,
    unit_cell_atoms: int = 144,
    slab_atoms: int = 576,
    layers: int = 4,
    inputs: list[str] | None = None,
) -> Result:
    """Among the CIFs are the bulk cell and a slab of it, in which no molecule is cut."""
    paths = dict.fromkeys([*(inputs or ()), *submission.files])
    sizes = {}
    for path in [path for path in paths if path.lower().endswith(".cif")][:_MAX_FILES]:
        with contextlib.suppress(Unreadable):
            sizes[path] = [len(molecule) for molecule in _molecules(submission, path)]
    passed = any(
        abs(sum(sizes[bulk]) - unit_cell_atoms) <= 4
        and abs(sum(sizes[slab]) - slab_atoms) <= 8
        and slab in submission.files
        and min(sizes[slab]) >= min(sizes[bulk])
        and abs(len(sizes[slab]) / len(sizes[bulk]) - layers) <= 0.6
        for bulk, slab in itertools.permutations(filter(sizes.get, sizes), 2)
    )
    found = {path: {"atoms": sum(one), "molecules": len(one)} for path, one in sizes.items()}
    return judged(passed, "the slab", found, [unit_cell_atoms, slab_atoms, layers])


def molcrys_local_env(
    submission: Submission, *, filename: str = "*.cif", expected_formula: str, z_value: int = 4
) -> Result:
    """Z molecules of that formula, with no hydrogen in an impossible place."""
    from pymatgen.core import Composition

    molecules = _molecules(submission, locate(submission, filename))
    found, wanted = [one.get_chemical_formula() for one in molecules], Composition(expected_formula)
    if len(found) != z_value or any(
        ratios(formula) != ratios(wanted.formula) or len(molecule) < wanted.num_atoms - 2
        for formula, molecule in zip(found, molecules, strict=True)
    ):
        return judged(False, "the set of molecules", found[:20], [z_value, expected_formula])
    for molecule in molecules:
        atoms, symbols = molecule.to_ase(), molecule.get_chemical_symbols()
        for atom, symbol in enumerate(symbols):
            around = list(molecule.graph.neighbors(atom))
            if symbol != "H" and any(symbols[other] == "H" for other in around):
                total = sum(
                    atoms.get_angle(a, atom, b) for a, b in itertools.combinations(around, 2)
                )
                least = _LEAST_ANGLE_SUM.get(len(around), 0) if symbol == "C" else 0
                if len(around) < 2 or total < least:
                    return False, f"the hydrogens on a {symbol} are misplaced", {"angles": total}
    return True, "the molecules are right", found[:20]
