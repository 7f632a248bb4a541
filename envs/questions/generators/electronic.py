"""Defect levels, effective masses and band gaps."""

import json
import math
import random
from typing import Any

from harness import Task

from .common import labels, log_uniform, text
from .reports import Field, Report, percent

_KINETIC = 3.80998212  # ħ²/2m of a free electron, in eV Å²

_DEFECTS = (
    (
        """`supercells.json` holds synthetic total energies, in eV, of a supercell of {host} and of
        the same cell with each of three point defects in several charge states.""",
        """We ran three point defects of {host}, each in several charge states, and the perfect
        supercell. The synthetic results, in eV, are in `supercells.json`.""",
        """A doping study of {host} needs its defect diagram. `supercells.json` has the synthetic
        energies (eV) of the perfect supercell and of every charged and neutral defect cell.""",
    ),
    (
        "Each `correction` is the whole finite-size term, to be added to its cell's energy.",
        "The energies still lack their finite-size term, which is listed as `correction`.",
    ),
    (
        """The crystal is in equilibrium with oxygen whose chemical potential lies {poor} eV per
        atom below that of O2, and with {dopant} at the chemical potential in the file. The Fermi
        level is {fermi} eV above the valence band maximum.""",
        """Take the Fermi level at {fermi} eV over the top of the valence band. The host is grown
        at equilibrium, with an oxygen chemical potential {poor} eV per atom lower than the
        molecule's. The file gives the chemical potential of {dopant}.""",
    ),
)


def _charge_states(rng: random.Random, top: int, gap: float) -> tuple[dict[int, float], float]:
    """Formation energies at the valence band maximum, and the lowest transition in the gap.

    The second charge state is never stable, so that the transition skips it.
    """
    level, skipped = rng.uniform(0.1, 0.6) * gap, rng.uniform(0.05, 0.3)
    steps = (level + skipped, level - skipped, rng.uniform(level + 0.35, gap))
    first = rng.uniform(1.5, 4.5) - min(top, 0) * gap
    return {top - n: first + sum(steps[:n]) for n in range(4)}, level


def defect_levels(rng: random.Random) -> Task:
    """Find formation energies and transition levels of charged defects."""
    metal, oxygens = rng.choice((("Zn", 1), ("Cd", 1), ("Mg", 1), ("Sn", 2), ("Ti", 2), ("Hf", 2)))
    dopant, units = rng.choice(("Al", "Ga", "In", "Sc", "Y")), rng.choice((32, 36, 48, 54))
    gap, vbm, molecule = (round(rng.uniform(*span), 4) for span in ((2, 5), (1, 5), (-10.5, -9)))
    poor, fermi = round(rng.uniform(0.3, 2), 2), round(rng.uniform(0.15, 0.9) * gap, 2)
    bulk = round(units * (oxygens * molecule / 2 - rng.uniform(7, 12)), 4)
    potentials = {"O": molecule / 2 - poor, dopant: round(rng.uniform(-9, -4), 4)}
    potentials[metal] = bulk / units - oxygens * potentials["O"]
    host = {metal: units, "O": oxygens * units}
    kinds = {"V_O": (2, {"O": -1}), f"V_{metal}": (0, {metal: -1})}
    kinds[f"{dopant}_{metal}"] = (1, {metal: -1, dopant: 1})
    cells: list[dict[str, Any]] = []
    truth, screening = {}, rng.uniform(0.06, 0.2)
    for name, (top, change) in kinds.items():
        states, level = _charge_states(rng, top, gap)
        atoms = {one: host.get(one, 0) + change.get(one, 0) for one in host | change}
        exchanged = sum(count * potentials[one] for one, count in change.items())
        for q, formation in states.items():
            fix = round(screening * q * q + q * rng.uniform(-0.02, 0.02), 4)
            energy = round(formation + bulk + exchanged - q * vbm - fix, 4)
            cell = {"defect": name, "atoms": atoms, "charge": q}
            cells.append(cell | {"energy": energy, "correction": fix})
        lowest = min(formation + q * fermi for q, formation in states.items())
        truth[name] = {"formation_energy": lowest, "level": level}
    document = {"perfect": {"atoms": host, "energy": bulk, "vbm": vbm, "gap": gap}}
    document |= {"O2": {"energy": molecule}, "chemical_potential": {dopant: potentials[dopant]}}
    return Report(
        wording=_DEFECTS,
        given={"poor": poor, "fermi": fermi, "dopant": dopant},
        told={"host": f"{metal}O{oxygens}".removesuffix("1")},
        files={"supercells.json": json.dumps(document | {"cells": cells}, indent=1)},
        key="defect",
        fields={
            "defect": Field("its name in the file"),
            "formation_energy": Field("that of its most stable charge state, in eV", 0.003),
            "level": Field(
                "the lowest Fermi level in the gap at which the most stable charge state changes, "
                "in eV above the valence band maximum",
                0.003,
            ),
        },
        truth=truth,
        mistakes={
            "no_corrections": (' + cell["correction"]', ""),
            "adjacent_charges": ("for q in states if q < top", "for q in states if q == top - 1"),
        },
    ).task(rng, "defect_levels", "scientific_analysis", "semiconductor")


_MASSES = (
    (
        """`band.csv` samples the synthetic conduction band of a diamond-structure semiconductor
        along two lines that cross at one of its minima.""",
        """A transport model needs the electron masses of a new diamond-structure semiconductor.
        `band.csv` has its synthetic conduction band on two lines through one valley's bottom.""",
        """Characterise the lowest conduction valley of a crystal with the diamond structure. The
        synthetic energies in `band.csv` lie on two straight paths through that minimum.""",
    ),
    (
        """The k-points are fractions of the reciprocal vectors of the primitive cell (0, a/2, a/2),
        (a/2, 0, a/2), (a/2, a/2, 0), with a = {a} Å. The masses wanted are those at the band
        edge, in electron masses.""",
        """The lattice vectors are (0, a/2, a/2), (a/2, 0, a/2) and (a/2, a/2, 0), where a = {a} Å,
        and k is in reduced coordinates of their reciprocal lattice. Give band-edge masses, in units
        of the free electron's.""",
    ),
)


def effective_masses(rng: random.Random) -> Task:
    """Find a valley's principal masses from two lines through it, one of them oblique."""
    a, edge = round(rng.uniform(5.2, 6.5), 3), rng.uniform(3, 8)
    along, across = log_uniform(rng, 0.5, 2.5), log_uniform(rng, 0.06, 0.35)
    kane, side = rng.uniform(0.5, 1.5), rng.sample((1.0, 0.0, 0.0), 3)
    # In units of 2π/a. A valley on the zone's boundary is shared with the next zone.
    delta = [rng.uniform(0.6, 0.88) * x for x in side]
    centre, valleys = rng.choice(((delta, 6), ([0.5, 0.5, 0.5], 4)))
    axis = [x / math.hypot(*centre) for x in centre]
    oblique = rng.choice(((1, 1, 0), (1, 0, 1), (0, 1, 1), (1, -1, 2), (2, 1, -1)))
    rows = []
    for line, direction in enumerate(rng.sample((axis, oblique), 2), 1):
        unit = [x / math.hypot(*direction) for x in direction]
        cosine = sum(x * y for x, y in zip(unit, axis, strict=True))
        curvature = _KINETIC * (cosine**2 / along + (1 - cosine**2) / across)
        step = math.sqrt(rng.uniform(0.1, 0.15) / curvature) / 12  # 1/Å
        for n in range(-rng.randint(9, 12), rng.randint(10, 13)):
            energy = (math.sqrt(1 + 4 * kane * curvature * (n * step) ** 2) - 1) / (2 * kane)
            k = [x + n * step * dx * a / math.tau for x, dx in zip(centre, unit, strict=True)]
            fractions = ",".join(f"{(sum(k) - x) / 2:.8f}" for x in k)
            rows.append(f"{line},{fractions},{edge + energy:.8f}")
    dos = (valleys**2 * along * across**2) ** (1 / 3)
    return Report(
        wording=_MASSES,
        given={"a": a},
        files={"band.csv": text("line,k1,k2,k3,energy_eV", rows)},
        fields={
            "longitudinal": percent("the mass along the valley's axis", 0.4),
            "transverse": percent("the mass across it", 0.4),
            "dos": percent("the density-of-states mass of all the valleys together", 0.4),
        },
        truth={"longitudinal": along, "transverse": across, "dos": dos},
        mistakes={
            "one_parabola": ("line[:, 4], 6)", "line[:, 4], 2)"),
            "one_valley": ("valleys**2 * ", ""),
        },
    ).task(rng, "effective_masses", "scientific_analysis", "semiconductor")


_EDGES = (
    (
        "Each folder in `bands/` has the synthetic VASP `EIGENVAL` of a magnetic insulator.",
        """We are screening magnetic semiconductors as absorbers. `bands/` has a folder for each,
        with a synthetic `EIGENVAL` from VASP.""",
        """Tabulate the band gaps of the spin-polarised runs under `bands/`. Only their synthetic
        `EIGENVAL` files were kept.""",
    ),
    (
        "Use the listed k-points alone. Light cannot flip a spin.",
        "Do not interpolate between k-points, and take optical transitions to conserve spin.",
    ),
)


def _eigenval(rng: random.Random) -> tuple[str, dict[str, float]]:
    """The valence band's top and the conduction band's bottom have opposite spins."""
    points, bands, filled = rng.randint(6, 9), 8, rng.sample(range(2, 7), 2)
    top, gap, holder = rng.uniform(-1, 6), rng.uniform(0.3, 3.5), rng.randrange(2)
    levels, edges = [], []
    for spin, count in enumerate(filled):
        valence = top - (rng.uniform(0.3, 0.9) if spin != holder else 0)
        conduction = top + gap + (rng.uniform(0.3, 0.9) if spin == holder else 0)
        below = [valence - rng.uniform(0.03, 0.4) for _ in range(points)]
        above = [conduction + rng.uniform(0.03, 0.4) for _ in range(points)]
        highest, lowest = rng.sample(range(points), 2)
        below[highest], above[lowest] = valence, conduction
        edges += [high - low for low, high in zip(below, above, strict=True)]
        levels.append(
            [
                sorted(
                    [low, high]
                    + [low - rng.uniform(0.1, 5) for _ in range(count - 1)]
                    + [high + rng.uniform(0.1, 5) for _ in range(bands - count - 1)]
                )
                for low, high in zip(below, above, strict=True)
            ]
        )
    rows = ["  0.1E+02  0.4E-09  0.4E-09  0.4E-09  0.5E-15", "  1.0E-004", "  CAR", " synthetic"]
    rows.append(f"{sum(filled):7d}{points:7d}{bands:7d}")
    for k in range(points):
        rows += ["", "".join(f"{x:15.7E}" for x in (k / (2 * points - 2), 0, 0, 1 / points))]
        for n in range(bands):
            energies = "".join(f"{spin[k][n]:14.6f}" for spin in levels)
            rows.append(f"{n + 1:5d}{energies}" + "".join(f"{n < one:11.6f}" for one in filled))
    return text("    2    2    1    2", rows), {"gap": gap, "optical_gap": min(edges)}


def band_edges(rng: random.Random) -> Task:
    """Read fundamental and optical gaps from spin-polarised eigenvalues."""
    drawn = {name: _eigenval(rng) for name in labels(rng, "mat", 4)}
    return Report(
        wording=_EDGES,
        files={f"bands/{name}/EIGENVAL": content for name, (content, _) in drawn.items()},
        key="material",
        fields={
            "material": Field("the folder's name"),
            "gap": Field("the fundamental gap, in eV", 0.002),
            "optical_gap": Field("the lowest vertical transition, in eV", 0.002),
        },
        truth={name: gaps for name, (_, gaps) in drawn.items()},
        mistakes={"flips_spins": ("(empty - full).min()", "(empty.min(1) - full.max(1)).min()")},
    ).task(rng, "band_edges", "batch_processing", "semiconductor")
