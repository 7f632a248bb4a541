"""Harmonic infrared bands from GFN2-xTB. It runs in the `xtb` image."""

import os
from collections.abc import Callable
from typing import Any

LOWEST = 600  # cm-1
_RESOLUTION = 15  # cm-1; closer modes make one band
_WEAKEST = 0.02  # of the strongest band
_STEP = 0.01  # bohr
_BOHR = 0.529177211  # Å
_WAVENUMBER = 5140.487  # cm-1 for an eigenvalue of 1 hartree / (bohr² u)
_INTENSITY = 974.880  # km/mol for a squared dipole derivative of 1 e² / u

Model = Callable[[Any], tuple[float, Any, Any]]


def _conformer(smiles: str, seed: int) -> tuple[Any, Any]:
    """The molecule, and the positions in bohr of the lowest of a few conformers under MMFF."""
    from rdkit import Chem
    from rdkit.Chem import rdDistGeom, rdForceFieldHelpers

    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    # RDKit gives every conformer the same start when the seed is 0.
    rdDistGeom.EmbedMultipleConfs(molecule, 10, randomSeed=1 + seed % 100_000)
    ends = rdForceFieldHelpers.MMFFOptimizeMoleculeConfs(molecule, maxIters=1000)
    lowest = min(range(len(ends)), key=lambda index: ends[index][1])
    return molecule, molecule.GetConformers()[lowest].GetPositions().ravel() / _BOHR


def _model(molecule: Any, start: Any) -> Model:
    """From positions to the energy, its gradient and the dipole, in atomic units."""
    import numpy as np

    os.environ["OMP_NUM_THREADS"] = "1"  # or it starts a thread for each of the host's cores
    from tblite.interface import Calculator

    numbers = np.array([atom.GetAtomicNum() for atom in molecule.GetAtoms()])
    calculator = Calculator("GFN2-xTB", numbers, start.reshape(-1, 3))
    calculator.set("verbosity", 0)
    last = None

    def evaluate(positions: Any) -> tuple[float, Any, Any]:
        nonlocal last
        calculator.update(positions.reshape(-1, 3))
        last = calculator.singlepoint(last)  # from the last wavefunction, which is quicker
        return float(last.get("energy")), last.get("gradient").ravel(), last.get("dipole")

    return evaluate


def modes(smiles: str, seed: int) -> list[tuple[float, float]]:
    """(cm-1, km/mol) of each mode above LOWEST."""
    import numpy as np
    from scipy.optimize import minimize

    molecule, start = _conformer(smiles, seed)
    model = _model(molecule, start)
    options = {"gtol": 5e-4, "ftol": 0, "maxcor": 40, "maxfun": 300}
    best = minimize(lambda x: model(x)[:2], start, jac=True, method="L-BFGS-B", options=options).x
    forces, dipoles = [], []
    for step in _STEP * np.eye(len(best)):
        ahead, behind = model(best + step), model(best - step)
        forces.append((ahead[1] - behind[1]) / (2 * _STEP))
        dipoles.append((ahead[2] - behind[2]) / (2 * _STEP))
    weights = np.repeat([atom.GetMass() for atom in molecule.GetAtoms()], 3) ** -0.5
    hessian = np.array(forces) * np.outer(weights, weights)
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    slopes = vectors.T @ (np.array(dipoles) * weights[:, None])
    wavenumbers = _WAVENUMBER * np.sqrt(values.clip(0))
    pairs = zip(wavenumbers, _INTENSITY * (slopes**2).sum(axis=1), strict=True)
    return [(float(place), float(height)) for place, height in pairs if place > LOWEST]


def bands(smiles: str, seed: int) -> list[tuple[int, int]]:
    """(cm-1, percent of the strongest), the highest first."""
    groups: list[list[tuple[float, float]]] = []
    for mode in modes(smiles, seed):
        if not groups or mode[0] - groups[-1][0][0] > _RESOLUTION:
            groups.append([])
        groups[-1].append(mode)
    heights = [sum(height for _, height in group) for group in groups]
    return [
        (round(sum(x * y for x, y in group) / height), round(100 * height / max(heights)))
        for group, height in zip(groups[::-1], heights[::-1], strict=True)
        if height >= _WEAKEST * max(heights)
    ]
