"""A composite label: the reference's own mesh at a low cutoff, plus what the rest of the cutoff
changes at a few k-points. The time goes where a model of cost and error says that it pays most.

Leaving the reference's mesh costs far more than lowering the cutoff, whose error is nearly the
same at every k-point. All runs use a small FFT grid, few bands and a loose threshold.
"""

import itertools
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..inside import pw
from ..inside.pw import Array, Label, Structure
from . import files, points

_HARDNESS = {"B": 400, "Si": 150, "As": 100, "Al": 40, "Mg": 15}  # force error at 9 Ry, meV/Å
_LAUNCH = 0.08  # seconds that pw.x takes to start
_FEW_SMEARING = 0.07  # Ry; it damps the noise of a few k-points


class Plan(NamedTuple):
    """How to label one structure."""

    cutoff: int
    few: int  # k-points for the correction. With 0, the formula's known Pulay stress stands in.
    thinning: int  # of the reference's mesh: the last resort on a slow processor


_PLANS = [
    Plan(*one)
    for one in itertools.product(
        (7, 8, 9, 10, 12, 14, 17, 20, 24), (0, 2, 3, 4, 6, 8), (1, 2, 4, 8)
    )
]


def act() -> None:
    """Label every structure, and plan the rest again after each."""
    job = files.Job()
    names = _in_turn(job.structures)
    costs, errors = np.array([_forecast(job, job.structures[n]) for n in names]).swapaxes(0, 1)
    pulay: dict[tuple[object, ...], list[float]] = {}  # pressure times volume
    taken = expected = 0.5
    for n, name in enumerate(names):
        began, structure = files.spent(), job.structures[name]
        allowed = 0.98 * job.left() * expected / taken  # running short costs more than it saves
        plan = _PLANS[_choice(costs[n:], errors[n:], allowed)]
        known = pulay.setdefault((plan.cutoff, *structure["symbols"]), [])
        if not plan.few and not known:
            plan = plan._replace(few=2)
        if label := _label(job, structure, plan, known):
            job.hand_in(name, label)
        taken = 0.95 * taken + files.spent() - began
        expected = 0.95 * expected + costs[n, _PLANS.index(plan)]


def _in_turn(structures: Mapping[str, Structure]) -> list[str]:
    """The formulas take turns, so that the pace so far holds for what is left. The hardest goes
    last, since it makes the best use of any time to spare."""
    formulas = [one["symbols"] for one in structures.values()]
    turn = {name: formulas[:n].count(formulas[n]) for n, name in enumerate(structures)}
    return sorted(structures, key=lambda name: (turn[name], _hardness(structures[name])))


def _hardness(structure: Structure) -> float:
    return float(np.sqrt(np.mean([_HARDNESS[one] ** 2 for one in structure["symbols"]])))


def _volume(structure: Structure) -> float:
    return float(np.linalg.det(structure["cell"]))


def _forecast(job: files.Job, structure: Structure) -> tuple[Array, Array]:
    """Each plan's seconds, and its label error in meV/Å."""
    cutoff, few, thinning = np.array(_PLANS, float).T
    dense = np.prod(pw.mesh(structure["cell"], job.spacing)) / 2 / thinning

    def seconds(cutoff: Array | float, count: Array) -> Array:
        size = _volume(structure) / 42 * (cutoff / 10) ** 2.5
        return _LAUNCH + 0.004 * size + count * pw.bands(structure, 1) * (6e-4 + 2e-4 * size)

    cost = seconds(cutoff, dense) + (few > 0) * (seconds(cutoff, few) + seconds(job.cutoff, few))
    missing = 1.3 * _hardness(structure)
    basis = np.where(few, (10 + 0.18 * missing) * 2 / np.sqrt(few + 1e-9), missing)
    return cost, np.hypot(basis * (9 / cutoff) ** 1.3, 150 * np.sqrt(thinning - 1))


def _choice(costs: Array, errors: Array, seconds: float) -> int:
    """The first structure's plan, at the price of a second at which all of them fit the time."""
    cheap, dear = 0.1, 1e5
    for _ in range(16):
        price = (cheap * dear) ** 0.5
        chosen = (errors + price * costs).argmin(axis=1)
        if costs[np.arange(len(costs)), chosen].sum() > seconds:
            cheap = price
        else:
            dear = price
    return int((errors[0] + dear * costs[0]).argmin())


def _label(job: files.Job, structure: Structure, plan: Plan, pulay: list[float]) -> Label | None:
    """Carry out a plan. A Pulay stress that it measures is added to `pulay`."""
    divisions = pw.mesh(structure["cell"], job.spacing)
    dense = pw.automatic(divisions)
    if plan.thinning > 1:
        count = max(2, int(np.prod(divisions)) // 2 // plan.thinning)
        dense = points.lattice(structure["cell"], count)
    if not (base := _run(structure, plan.cutoff, dense, pw.SMEARING)):
        return None
    if plan.few and job.left() > 0:
        few = points.lattice(structure["cell"], plan.few)
        low, high = (_run(structure, one, few, _FEW_SMEARING) for one in (plan.cutoff, job.cutoff))
        if low and high:
            pressure = np.trace(high.stress - low.stress) / 3
            pulay.append(pressure * _volume(structure))
            shear = high.stress - low.stress - pressure * np.eye(3)
            noise = (9 / plan.cutoff) ** 1.5 * 2 / plan.few**0.5
            return Label(
                base.forces + _shrunk(high.forces - low.forces, 3e-4 * noise),
                base.stress + _shrunk(shear, 2 * noise) + pressure * np.eye(3),
            )
    return Label(base.forces, base.stress + _mean(pulay) / _volume(structure) * np.eye(3))


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)


def _shrunk(correction: Array, noise: float) -> Array:
    """A correction that is no larger than its noise is believed only in part."""
    power = float(np.mean(correction**2))
    return correction * power / (power + noise**2)


def _run(structure: Structure, cutoff: float, card: str, smearing: float) -> Label | None:
    system = {
        "ecutwfc": cutoff,
        "ecutrho": max(1.7 * cutoff, min(3 * cutoff, 30)),
        "nbnd": pw.bands(structure, 1),
        "degauss": smearing,
    }
    electrons = {
        "conv_thr": 3e-4,
        "mixing_beta": 0.8,
        "startingwfc": "atomic",
        "electron_maxstep": 12,
    }
    return pw.run(pw.text(structure, card, system, electrons), os.getcwd())
