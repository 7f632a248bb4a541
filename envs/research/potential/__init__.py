"""Fit interatomic potentials for many metals, on one budget of labelled cells."""

from collections.abc import Mapping
from typing import Any

from harness import Limits

from ..family import Family, Level
from ..inside.scale import Anchors
from .inside.lab import MAX_KNOTS, OVERHEAD, Labeller, regret

_PROMPT = """\
Fit interatomic potentials for {metals} invented metals, from cells that you choose to have \
labelled. results.json lists the metals, every label so far, and what is left. A metal has its \
crystal's `lattice`, its cubic lattice constant `a` at zero pressure, a length `d` (the spacing of \
fcc at the same density) and a `noise` level. Units are eV and Å.

Each metal's true energy has this form, with smooth functions of its own that end at 1.9 d. An \
atom whose neighbours lie at vectors x, of length r, has the energy
  1/2 sum pair(r) + embedding(sum density(r)){terms}

The tool `label` stands for your DFT queue. It gives a periodic cell's `energy`, `forces` and \
`stress` (xx, yy, zz, yz, xz, xy, positive in tension); a lone atom has the energy 0. A cell of N \
atoms costs N + {overhead} credits. You have {credits} credits for all the metals together, in at \
most {rounds} rounds: a round is one call, with any number of cells. A cell may have up to 64 \
atoms, no two under 0.7 d apart, and its opposite faces must be 0.4 d apart or more. Each number \
has independent Gaussian noise: 0.02 g sqrt(N) on the energy, 0.1 g on a force and 0.2 g sqrt(N) / \
volume on a stress. Here g = noise * sqrt(1 + f^2 + (s / 2)^2), where f is the root mean square of \
the cell's true force components, and s that of its six stresses times the volume of an atom.

Write potentials.json, with 2 to {knots} knots [x, y] in rising x for each function. The simplest \
is like {{"fcc01": {{"pair": [[2.0, 2.5], [2.4, 0.2], [2.9, -0.25], [3.8, -0.08], [5.0, 0]]}}}}. A \
function that you leave out is 0. Knots are joined by a natural cubic spline, which goes on \
straight past both ends, except that a function of r is 0 past its last knot and past 1.9 d.

You are judged on seven kinds of property, with no relaxation: point defects, surfaces, stacking \
faults, elastic constants, frozen phonons, competing crystal structures, and disorder (hot \
crystals, melts and compressed melts). properties.json has the kinds' `weights`, and defines each \
lattice's properties, with lengths in units of d. A property is the sum over its `terms` of \
`coefficient` times (that cell's energy, less that of as many atoms of the crystal). For disorder, \
the grader draws other snapshots like those. A kind's error is its weight times the root mean \
square error of its properties, and at most that of predicting 0, which a missing or malformed \
potential gets. Your property error is the mean over the kinds and the metals."""
_ANGULAR = """ + 1/2 |m|^2 + 1/2 |L|^2 - 1/6 trace(L)^2,
with the vector m = sum dipole(r) x and the matrix L = sum quadrupole(r) x x^T, as in an ADP \
potential."""
_LIMITS = Limits(steps=60, seconds=3600, cpu_seconds=150)


def _prompt(settings: Mapping[str, Any]) -> str:
    terms = _ANGULAR if settings["angular"] else ""
    return _PROMPT.format(terms=terms, overhead=OVERHEAD, knots=MAX_KNOTS, **settings)


family = Family(
    name="potential",
    image="ml",
    prompt=_prompt,
    lab=Labeller,
    regret=regret,
    measure="property error",
    unit="meV",
    levels=(
        Level(
            settings={"metals": 6, "angular": False, "credits": 960, "rounds": 2},
            anchors=Anchors(0.049, 0.0139),
            limits=_LIMITS,
        ),
        Level(
            settings={"metals": 8, "angular": True, "credits": 1280, "rounds": 3},
            anchors=Anchors(0.088, 0.0179),
            limits=_LIMITS,
        ),
        Level(
            settings={"metals": 16, "angular": True, "credits": 1600, "rounds": 3},
            anchors=Anchors(0.097, 0.0203),
            limits=_LIMITS,
        ),
    ),
)
