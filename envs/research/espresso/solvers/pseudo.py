"""A norm-conserving pseudopotential as tables in reciprocal space, in Rydberg atomic units."""

import functools
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inside import pw

Grid = NDArray[Any]  # real or complex, and in single precision wherever it is large
STEP = 0.002  # between a table's wave numbers, which reach a little past 72 Ry
_Q = np.arange(4300) * STEP
_FOLDER = Path("/usr/share/espresso/pseudo")


class Channel(NamedTuple):
    """A separable term of the Hamiltonian."""

    momentum: int
    strength: float
    table: Grid


class Element(NamedTuple):
    """Each table has two rows: a function of q, and its slope divided by q."""

    charge: float
    local: Grid  # less the potential of a Gaussian ion
    average: float  # the local potential's finite part at q = 0
    valence: Grid
    core: Grid
    projectors: list[Channel]  # divided by q to the power of the momentum


def _table(coarse: Grid) -> Grid:
    """Cubic interpolation of values that lie 0.02 apart, from q = -0.02."""
    i = (_Q / 0.02 + 1e-9).astype(int)
    p = _Q / 0.02 - i
    values = p * (p - 1) * (coarse[i + 3] * (p + 1) - coarse[i] * (p - 2)) / 6
    values += (p + 1) * (p - 2) * (coarse[i + 1] * (p - 1) - coarse[i + 2] * p) / 2
    slope = np.gradient(values, STEP) / np.maximum(_Q, STEP)
    slope[0] = slope[1]
    return np.array([values, slope])


@functools.cache
def element(symbol: str) -> Element:
    """The tables of the file that the reference uses, integrated as pw.x does."""
    text = (_FOLDER / pw.PSEUDOPOTENTIALS[symbol]).read_text()

    def field(tag: str) -> Grid:
        return np.array("".join(re.findall(rf"<PP_{tag}(?:\s[^>]*)?>([^<]*)", text)).split(), float)

    def simpson(count: int) -> Grid:
        count -= 1 - count % 2
        weights = np.zeros(len(r))
        weights[:count], weights[1:count:2], weights[[0, count - 1]] = 2, 4, 1
        return weights * field("RAB") / 3

    r, charge, potential = field("R"), pw.VALENCE[symbol], field("LOCAL")
    x = abs(np.arange(-1, 440) * 0.02)[:, None] * r + 1e-30
    j0 = np.sin(x) / x
    bessel = j0, np.where(x < 0.02, 1 / 3 - x * x / 30, (j0 - np.cos(x)) / x**2) * r
    inner = simpson(int(re.findall(r'cutoff_radius_index="(\d+)', text)[0]))
    projectors, strengths = [], field("DIJ")
    for n in range(math.isqrt(len(strengths))):  # s, then p if there is one
        beta = field(f"BETA.{n + 1}")
        radial = bessel[n] @ (np.pad(beta, (0, len(r) - len(beta))) * r * inner)
        table = _table((4 * np.pi * (2 * n + 1)) ** 0.5 * radial).astype("f4")
        projectors.append(Channel(n, strengths[3 * n], table))
    w, erf = simpson(int(np.argmax(r > 10)) + 1), np.array([*map(math.erf, r)])
    core = field("NLCC") if "<PP_NLCC" in text else 0 * r
    return Element(
        charge,
        _table(4 * np.pi * (j0 @ (w * r * (r * potential + 2 * charge * erf)))),
        float(4 * np.pi * w @ (r * (r * potential + 2 * charge))),
        _table(j0 @ (w * field("RHOATOM"))),
        _table(4 * np.pi * (j0 @ (w * r * r * core))),
        projectors,
    )


@functools.cache
def scattering(symbol: str) -> list[Channel]:
    """A model of how the neutral atom scatters short waves: one term for each strong channel."""
    one, q = element(symbol), np.arange(58) * 0.1 + 0.05
    short = (q > 2.3) & (q < 5.7)
    cosine, weights = np.polynomial.legendre.leggauss(16)
    left, right = q[:, None, None], q[short, None]
    g = np.sqrt(left**2 + right**2 - 2 * left * right * cosine)
    net = np.interp(g, _Q, one.valence[0]) - one.charge * np.exp(-g * g / 4)
    local = (np.interp(g, _Q, one.local[0]) + 8 * np.pi * net / g**2) * (g * g < 72)
    scale = q[short] * (0.1 / 8 / np.pi**3 / (q[short] ** 2 - 0.3)) ** 0.5
    found = []
    for n, legendre in enumerate([cosine**0, cosine, 1.5 * cosine**2 - 0.5]):
        matrix, solid = 2 * np.pi * (local @ (weights * legendre)), 4 * np.pi / (2 * n + 1)
        for channel in one.projectors[n : n + 1]:
            beta = np.interp(q, _Q, channel.table[0]) * q**n
            matrix += np.outer(beta, beta[short]) * channel.strength * solid
        values, vectors = np.linalg.eigh(matrix[short] * scale * scale[:, None])
        top = abs(values).argmax()
        if abs(values[top]) > (0.1, 0.15, 0.22)[n]:
            table = np.interp(_Q, q, matrix @ (scale * vectors[:, top])) / solid**0.5
            damping = 0.75 if values[top] < 0 else 1  # so that the model binds no false state
            found.append(Channel(n, damping / values[top], table.astype("f4")))
    return found
