"""Fits to synthetic data, in whichever units the data came."""

import math
import random
import statistics

from harness import Task

from .common import check, number_in, question
from .constants import BOHR, BOLTZMANN, GPA, HARTREE

_ENERGIES = {"eV": 1.0, "Ry": 13.605693123, "Ha": HARTREE}  # in eV
_VOLUMES = {"angstrom3": 1.0, "bohr3": BOHR**3}  # in Å³

_EOS = """
python3 - <<'END'
import json

import numpy as np

volumes, energies = np.loadtxt("energies.csv", delimiter=",", skiprows=1, unpack=True)
# The third-order Birch-Murnaghan energy is a cubic in V^(-2/3).
fit = np.polynomial.Polynomial.fit((volumes * {volume}) ** (-2 / 3), energies * {energy}, 3)
x = max(fit.deriv().roots().real, key=fit.deriv(2))
result = dict(V0=x**-1.5 / {atoms}, B0=4 / 9 * fit.deriv(2)(x) * x**3.5 * {gpa})
with open("fit.json", "w") as file:
    json.dump(result, file)
END"""


def equation_of_state(rng: random.Random) -> Task:
    """Fit the Birch-Murnaghan equation to energies at several volumes."""
    volume, modulus, slope = rng.uniform(10, 35), rng.uniform(30, 320), rng.uniform(3.5, 5.5)
    atoms, floor = rng.choice((2, 4, 8)), rng.uniform(-9, -2)
    energy_unit, volume_unit = rng.choice(list(_ENERGIES)), rng.choice(list(_VOLUMES))
    centre, lines = rng.uniform(0.97, 1.03), [f"volume_{volume_unit},energy_{energy_unit}"]
    for step in range(-4, rng.randint(4, 6)):
        ratio = centre + 0.025 * step
        f = ratio ** (-2 / 3) - 1
        energy = floor + 9 / 16 * volume * modulus / GPA * (slope * f**3 + f**2 * (2 - 4 * f))
        size = atoms * volume * ratio / _VOLUMES[volume_unit]
        lines.append(f"{size:.6f},{atoms * energy / _ENERGIES[energy_unit]:.9f}")
    units = {"volume": _VOLUMES[volume_unit], "energy": _ENERGIES[energy_unit], "atoms": atoms}
    return question(
        "equation_of_state",
        "scientific_analysis",
        f"""`energies.csv` holds synthetic energies of a cell of {atoms} atoms at several volumes.
        Fit the third-order Birch-Murnaghan equation of state. Write `fit.json` with `V0`, in Å³
        per atom, and `B0`, in GPa, each to four figures.""",
        files={"energies.csv": "\n".join([*lines, ""])},
        checks={
            "volume": number_in("fit.json", "V0", volume, 0.0006 * volume),
            "modulus": number_in("fit.json", "B0", modulus, 0.003 * modulus),
        },
        outputs=["fit.json"],
        solution=_EOS.format(gpa=GPA, **units),
        wrong=_EOS.format(gpa=1, **units),
    )


_ARRHENIUS = """
awk -F, 'NR > 1 && $1 + {zero} > {above} {{
  x = 1 / ($1 + {zero}); y = log($2); n++; sx += x; sy += y; sxx += x * x; sxy += x * y
}} END {{
  printf "%.5f\\n", -(n * sxy - sx * sy) / (n * sxx - sx * sx) * {boltzmann}
}}' diffusion.csv
"""


def _barrier(points: list[tuple[float, float]]) -> float:
    """In eV, from pairs of 1/T and ln D."""
    return -statistics.linear_regression(*zip(*points, strict=True)).slope * BOLTZMANN


def arrhenius(rng: random.Random) -> Task:
    """Fit an activation energy to diffusivities whose slope changes at a temperature."""
    barrier, knee = rng.uniform(0.3, 1.4), rng.randrange(550, 900, 10)
    below, at_knee = barrier * rng.uniform(1.4, 1.9), 10 ** rng.uniform(-10, -6)
    unit, zero = rng.choice((("K", 0.0), ("C", 273.15)))
    steps = range(-rng.randint(3, 5), rng.randint(5, 8))
    while True:  # until the line through the end points is no stand-in for the fit
        lines, points = [f"temperature_{unit},D_cm2_per_s"], []
        for step in steps:
            shown = round(knee + 25 + 50 * step - zero)
            inverse = 1 / (shown + zero)
            exponent = (1 / knee - inverse) * (barrier if step >= 0 else below) / BOLTZMANN
            value = f"{at_knee * math.exp(exponent + rng.gauss(0, 0.04)):.4e}"
            lines.append(f"{shown},{value}")
            if step >= 0:
                points.append((inverse, math.log(float(value))))
        if abs(_barrier(points) - _barrier([points[0], points[-1]])) > 0.003:
            break
    energy = {"value": _barrier(points), "tolerance": 0.002, "unit": "eV"}
    return question(
        "arrhenius",
        "scientific_analysis",
        f"""`diffusion.csv` holds synthetic diffusivities of an ionic conductor, which changes phase
        at {knee} K. Find the activation energy of the high-temperature phase from an unweighted
        straight line through ln D against 1/T. Answer with one number, in eV, to four figures.""",
        files={"diffusion.csv": "\n".join([*lines, ""])},
        checks={"energy": check("answer_number", energy)},
        image="shell",
        solution=_ARRHENIUS.format(zero=zero, above=knee, boltzmann=BOLTZMANN),
        wrong=_ARRHENIUS.format(zero=zero, above=0, boltzmann=BOLTZMANN),
    )
