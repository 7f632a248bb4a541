"""A plane-wave LDA calculation in single precision, as faithful to the reference as is asked."""

from typing import NamedTuple

from ..inside import pw
from ..inside.pw import Array, Label
from . import derivatives, points, scf
from .basis import Basis
from .crystal import Crystal

_FEW_SMEARING = 0.08  # Ry; it damps the noise of a few k-points


class Fidelity(NamedTuple):
    """What a calculation spends its time on."""

    cutoff: float  # Ry
    steps: int  # on the reference's mesh
    size: float  # of the folded Hamiltonian
    few: int = 2  # k-points of the rough run, which gives the density to start from
    rough_steps: int = 2
    higher: float = 0  # a cutoff of up to 32 Ry for a second rough run, which corrects the label
    thinned: int = (
        0  # k-points in place of the mesh: the last resort, since it costs the most error
    )


def label(structure: pw.Structure, spacing: float, fidelity: Fidelity) -> Label:
    """The forces and stress. `spacing` is that of the reference's k-points."""
    crystal = Crystal(structure, fidelity.cutoff)
    few = points.lattice(crystal.cell, fidelity.few)
    basis, rough = _rough(crystal, few, fidelity)
    density = rough.given + crystal.screening() * (rough.density - rough.given)
    if fidelity.thinned:
        dense, smearing = Basis(crystal, *points.lattice(crystal.cell, fidelity.thinned)), 0.05
    else:
        mesh = points.mesh(pw.mesh(structure["cell"], spacing))
        dense, smearing = Basis(crystal, *mesh), pw.SMEARING
    solution = scf.solve(dense, density, fidelity.steps, smearing, fidelity.size)
    base = derivatives.label(dense, solution)
    if fidelity.higher <= fidelity.cutoff:
        return base
    low = derivatives.label(basis, rough)
    high = derivatives.label(*_rough(Crystal(structure, fidelity.higher), few, fidelity))
    return Label(base.forces + high.forces - low.forces, base.stress + high.stress - low.stress)


def _rough(
    crystal: Crystal, few: tuple[Array, Array], fidelity: Fidelity
) -> tuple[Basis, scf.Solution]:
    basis = Basis(crystal, *few)
    return basis, scf.solve(basis, crystal.atomic_density(), fidelity.rough_steps, _FEW_SMEARING)
