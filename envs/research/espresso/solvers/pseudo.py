"""A norm-conserving pseudopotential as tables in reciprocal space, in Rydberg atomic units."""

import functools
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..inside import pw
from ..inside.pw import Array

_FOLDER = Path("/usr/share/espresso/pseudo")
_STEP = 0.02
_Q = np.arange(-2, 440) * _STEP + 1e-9  # where the integrals are taken
_TABLED = np.sqrt(np.arange(14600) / 200)  # where cell.c looks them up
_SHIFT = 0.25  # 1/bohr: how far a typical k-point moves a function along one axis
_Source = tuple[int, Array]  # an angular momentum, and a function of q


class Element(NamedTuple):
    """The tables are those that cell.c names, up to its tails."""

    charge: float
    average: float  # the local potential's finite part at q = 0
    strengths: list[float]  # of the s projector, and the p projector if there is one
    tables: list[Array]
    sources: list[_Source]  # the shapes that states have near the atom


def _table(values: Array) -> Array:
    """Cubic interpolation from `_Q` to `_TABLED`."""
    i = (_TABLED / _STEP).astype(int) + 1
    p = _TABLED / _STEP + 1 - i
    ends = p * (p - 1) * (values[i + 3] * (p + 1) - values[i] * (p - 2)) / 6
    middle = (p + 1) * (p - 2) * (values[i + 1] * (p - 1) - values[i + 2] * p) / 2
    return np.asarray(ends + middle)


def _bessels(q: Array, r: Array) -> list[Array]:
    """The first three spherical Bessel functions of qr, each divided by q to its order."""
    x = abs(q)[:, None] * r + 1e-30
    j0 = np.sin(x) / x
    j1 = np.where(x < 0.05, 1 / 3 - x * x / 30, (j0 - np.cos(x)) / x**2)
    return [j0, j1 * r, np.where(x < 0.05, 1 / 15 - x * x / 210, (3 * j1 - j0) / x**2) * r * r]


@functools.cache
def element(symbol: str) -> Element:
    """The tables of the file that the reference uses, integrated as pw.x does."""
    text = (_FOLDER / pw.PSEUDOPOTENTIALS[symbol]).read_text()

    def field(tag: str) -> Array:
        found = "".join(re.findall(rf"<PP_{tag}(?:\s[^>]*)?>([^<]*)", text)).split()
        return np.array(found, float)

    def simpson(count: int) -> Array:
        count -= 1 - count % 2
        weights = np.zeros(len(r))
        weights[:count], weights[1:count:2], weights[[0, count - 1]] = 2, 4, 1
        return weights * field("RAB") / 3

    def with_slope(momentum: int, weighted: Array) -> list[Array]:
        return [bessel[momentum] @ weighted, bessel[momentum + 1] @ (-r * weighted)]

    r, charge, potential = field("R"), pw.VALENCE[symbol], field("LOCAL")
    bessel, w = _bessels(_Q, r), simpson(int(np.argmax(r > 10)) + 1)
    screened = potential + 2 * charge * np.array([*map(math.erf, r)]) / r
    core = field("NLCC") if "<PP_NLCC" in text else 0 * r
    rows = with_slope(0, 4 * np.pi * w * r * r * screened) + with_slope(0, w * field("RHOATOM"))
    rows += with_slope(0, 4 * np.pi * w * r * r * core)
    inner = simpson(int(re.findall(r'cutoff_radius_index="(\d+)', text)[0]))
    for n in range(2):
        beta = field(f"BETA.{n + 1}")
        beta = np.pad(beta, (0, len(r) - len(beta)))
        rows += with_slope(n, (4 * np.pi * (2 * n + 1)) ** 0.5 * beta * r * inner)
    confined = w * r / (1 + (r / 5) ** 8)
    s, p = (bessel[n] @ (confined * field(f"CHI.{n + 1}")) for n in range(2))
    strengths = field("DIJ")[::3].tolist()
    soft = potential + 2 * charge * np.array([*map(math.erf, r / 1.5)]) / r
    d = bessel[2] @ (w * r * r * soft * _bessels(np.array([1.25]), r)[2][0])
    return Element(
        charge,
        float(4 * np.pi * w @ (r * (r * potential + 2 * charge))),
        strengths,
        [_table(row) for row in [*rows, s, p]],
        _sources([s, p * _Q, d], [rows[6], rows[8] * _Q], strengths),
    )


def _sources(waves: list[Array], betas: list[Array], strengths: list[float]) -> list[_Source]:
    """The s and p orbitals, how they change with energy, and what the projectors add to them. The
    d wave is a free one that the atom has scattered once. The weights are tuned."""
    s, p, d = waves
    free = 1 / (_Q**2 + 1)
    found = [(0, s), (0, 3 * s * free), (1, 0.7 * p), (1, 2.1 * p * free), (2, 4.7 * d)]
    for n, strength in enumerate(strengths):
        overlap = betas[n] @ (waves[n] * _Q**2) * _STEP / (2 * np.pi**2 * (2 * n + 1))
        found.append((n, 0.2 * strength * overlap * betas[n] * free))
    return found


@functools.cache
def tails(symbol: str, low: float, cutoff: float, least: float) -> list[_Source]:
    """The momenta and tables of the functions that best span the atom's short waves, between two
    energies and at any k-point. Those that hold less than `least` of a state are left out."""
    sources = latest = element(symbol).sources
    for order in (1, 2):  # Taylor's series in k; a gradient raises and lowers the momentum
        moved = []
        for n, f in latest:
            slope, scale = np.gradient(f, _STEP), _SHIFT / order
            moved += [(n + 1, scale * (slope - n * f / _Q))]
            moved += [(n - 1, scale * (slope + (n + 1) * f / _Q))] if n else []
        sources, latest = sources + moved, moved
    short = (low < _Q**2) & (cutoff > _Q**2)
    found = []
    for momentum in range(4):
        rows = np.array([f for n, f in sources if n == momentum])
        weighted = (rows * _Q)[:, short]
        weights, mixtures = np.linalg.eigh(weighted @ weighted.T * _STEP * 2 / np.pi)
        weights[-1] += momentum == 0  # every atom has a tail
        for mixture in mixtures.T[weights > least]:
            found.append((momentum, _table(mixture @ rows) / np.maximum(_TABLED, 1) ** momentum))
    return found
