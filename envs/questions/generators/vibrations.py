"""Phonon thermodynamics, thermal expansion and saddle points."""

import math
import random
from collections.abc import Sequence

from harness import Task

from .common import labels, log_uniform, text
from .constants import BOHR, BOLTZMANN, FARADAY, GPA, HARTREE, MASSES, PLANCK, WAVENUMBER
from .reports import Field, Report, percent

_HARMONIC = (
    (
        """`phonon_dos.dat` is the synthetic phonon density of states of a crystal {formula}, in
        arbitrary units.""",
        """Inelastic neutron scattering gave the phonon spectrum of a compound {formula}. It is
        synthetic, has an arbitrary scale, and is in `phonon_dos.dat`.""",
        """A thermochemical table needs an entry for {formula}. All that we have is its synthetic,
        unnormalised phonon density of states, `phonon_dos.dat`.""",
    ),
    (
        "Work in the harmonic approximation at {kelvin} K, per mole of formula units.",
        """Treat the crystal as harmonic. The temperature is {kelvin} K, and a mole is one of
        {formula}.""",
    ),
)


def phonon_thermodynamics(rng: random.Random) -> Task:
    """Integrate a phonon density of states."""
    formula, atoms = rng.choice((("AX", 2), ("AX2", 3), ("A2X3", 5), ("ABX3", 5), ("AB2X4", 7)))
    top = log_uniform(rng, 8, 30) * PLANCK  # eV
    kelvin = round(top / BOLTZMANN * rng.uniform(0.1, 0.3))  # cold, or Dulong and Petit would do
    unit, size = rng.choice((("THz", PLANCK), ("cm-1", WAVENUMBER), ("meV", 1e-3)))
    peaks = [(rng.uniform(0.15, 0.8), rng.uniform(0.03, 0.07), rng.uniform(1, 9)) for _ in range(5)]
    dos = {
        n / 300: sum(
            h * math.exp(-(((n / 300 - at) / w) ** 2)) * (n / 300 / at) ** 2 for at, w, h in peaks
        )
        + 20 * (n / 300) ** 2 * math.exp(-((n / 60) ** 2))
        for n in range(1, 301)
    }
    truth = dict.fromkeys(("zero_point_energy", "heat_capacity", "entropy"), 0.0)
    scale = 3 * atoms * FARADAY / sum(dos.values())
    for share, height in dos.items():
        x = share * top / (BOLTZMANN * kelvin)
        n, modes = 1 / math.expm1(x), height * scale
        truth["zero_point_energy"] += modes * share * top / 2000
        truth["heat_capacity"] += modes * BOLTZMANN * x * x * n * (n + 1)
        truth["entropy"] += modes * BOLTZMANN * ((n + 1) * math.log1p(n) - n * math.log(n))
    rows = (f"{share * top / size:.6f} {height:.6e}" for share, height in dos.items())
    return Report(
        wording=_HARMONIC,
        given={"formula": formula, "kelvin": kelvin},
        files={"phonon_dos.dat": text(f"# frequency_{unit} dos", rows)},
        fields={
            "zero_point_energy": percent("in kJ/mol", 0.2),
            "heat_capacity": percent("at constant volume, in J/(mol K)", 0.2),
            "entropy": percent("the vibrational entropy, in J/(mol K)", 0.2),
        },
        truth=truth,
        mistakes={"per_atom": ("3 * atoms * dos", "3 * dos")},
    ).task(rng, "phonon_thermodynamics", "scientific_analysis", "agnostic")


_EXPANSION = (
    (
        """`static.csv` has synthetic static energies of a cubic crystal's two-atom primitive cell
        at several volumes. `phonons.csv` has its frequencies at each, on the irreducible points of
        a q-mesh.""",
        """How much does this cubic crystal expand? Its primitive cell of two atoms was computed at
        several volumes: the synthetic energies are in `static.csv`, and the phonons, at weighted
        q-points, in `phonons.csv`.""",
        """A coating must match the expansion of a cubic substrate. For the substrate's two-atom
        cell we have a synthetic energy-volume curve, `static.csv`, and the phonon frequencies of a
        symmetry-reduced mesh at the same volumes, `phonons.csv`.""",
    ),
    (
        """Use the quasi-harmonic approximation, at {kelvin} K and zero pressure. The acoustic modes
        at Γ are zero apart from noise.""",
        """Give quasi-harmonic values for the free crystal at {kelvin} K. Leave out the three
        translations at Γ, whose frequencies are only noise.""",
    ),
)
_WEIGHTS = (1, 8, 6, 12)  # of the q-points, from Γ


def thermal_expansion(rng: random.Random) -> Task:
    """Find a crystal's volume and expansion in the quasi-harmonic approximation."""
    v0, modulus = rng.uniform(28, 60), log_uniform(rng, 70, 250) / GPA
    slope, floor, kelvin = rng.uniform(3.8, 4.8), rng.uniform(-18, -6), rng.randrange(200, 700, 10)
    top, stiffening = rng.uniform(8, 20), rng.uniform(0.6, 1.4)
    # For each q-point and branch: the frequency at v0, in THz, and the Grüneisen parameter.
    modes = [
        [(top * (n + rng.uniform(1, 2)) / 7, stiffening * rng.uniform(0.5, 1.5)) for n in range(6)]
        for _ in _WEIGHTS
    ]
    modes[0] = modes[0][3:]

    def static(v: float) -> float:
        f: float = (v0 / v) ** (2 / 3) - 1
        return floor + 9 / 16 * v0 * modulus * (slope * f**3 + f**2 * (2 - 4 * f))

    def pressure(v: float, t: float) -> float:
        total = (static(v - 1e-3) - static(v + 1e-3)) / 2e-3
        for weight, branches in zip(_WEIGHTS, modes, strict=True):
            for frequency, gamma in branches:
                quantum = PLANCK * frequency * (v0 / v) ** gamma
                energy = quantum * (0.5 + 1 / math.expm1(quantum / (BOLTZMANN * t)))
                total += weight / sum(_WEIGHTS) * gamma * energy / v
        return total

    v = v0
    for _ in range(6):  # Newton's method
        stiffness = (pressure(v - 0.01, kelvin) - pressure(v + 0.01, kelvin)) / 0.02
        v += pressure(v, kelvin) / stiffness
    alpha = (pressure(v, kelvin + 1) - pressure(v, kelvin - 1)) / (6 * v * stiffness)
    centre, rows = rng.uniform(0.98, 1.02), []
    volumes = [round(v * (centre + 0.01 * n), 3) for n in range(-5, 6)]
    for one in volumes:
        for weight, branches in zip(_WEIGHTS, modes, strict=True):
            noise = [rng.uniform(-0.02, 0.02) for _ in range(6 - len(branches))]
            found = noise + [frequency * (v0 / one) ** gamma for frequency, gamma in branches]
            rows.append(f"{one},{weight}," + ",".join(f"{x:.7f}" for x in found))
    columns = ",".join(f"f{n}_THz" for n in range(1, 7))
    return Report(
        wording=_EXPANSION,
        given={"kelvin": kelvin},
        files={
            "static.csv": text("volume_A3,energy_eV", (f"{x},{static(x):.8f}" for x in volumes)),
            "phonons.csv": text(f"volume_A3,weight,{columns}", rows),
        },
        fields={
            "volume": Field("that of the cell, in Å³", 0.005),
            "bulk_modulus": percent("the isothermal one, in GPa", 0.5),
            "alpha": percent("the linear expansion coefficient, in 10⁻⁶/K", 0.5),
        },
        truth={"volume": v, "bulk_modulus": v * stiffness * GPA, "alpha": 1e6 * alpha},
        mistakes={"no_zero_point": ("quanta / 2 + ", "")},
    ).task(rng, "thermal_expansion", "workflow_orchestration", "semiconductor")


_SADDLES = (
    (
        """`hessians/` holds synthetic finite-difference Hessians of supposed transition states of a
        three-atom fragment on a frozen surface.""",
        """Our saddle searches for a triatomic adsorbate ended at the geometries whose synthetic
        Hessians are in `hessians/`. We used finite differences, and held the surface fixed.""",
        """Check these candidate transition states before they go into a rate model. Each file of
        `hessians/` is a synthetic numerical Hessian of three atoms on a rigid catalyst.""",
    ),
    (
        """Rows and columns run over x, y and z of {atoms}, in that order, and the unit is {unit}.
        Imaginary modes below {noise}i cm⁻¹ are noise, and any asymmetry is too.""",
        """The atoms are {atoms}, with x, y, z for each in turn. Entries are in {unit}, and are not
        quite symmetric. Count an imaginary mode only if it exceeds {noise}i cm⁻¹.""",
    ),
)
_ROOT = 521.47090  # 1/cm, of the square root of 1 eV/(Å² u)


def _hessian(
    rng: random.Random, wavenumbers: Sequence[float], masses: Sequence[float], unit: float
) -> str:
    """With these modes, where a negative one is imaginary."""
    size = range(len(masses))
    modes = [[float(i == j) for j in size] for i in size]
    for _ in range(3):  # reflections keep the modes orthonormal
        normal = [rng.gauss(0, 1) for _ in size]
        for mode in modes:
            shift = 2 * sum(mode[i] * normal[i] for i in size) / math.hypot(*normal) ** 2
            mode[:] = [mode[i] - shift * normal[i] for i in size]
    squares = [one * abs(one) / _ROOT**2 for one in wavenumbers]
    skew = [[rng.gauss(0, 0.1) for _ in size] for _ in size]

    def entry(i: int, j: int) -> float:
        weighted = sum(squares[n] * modes[n][i] * modes[n][j] for n in size)
        return (weighted * math.sqrt(masses[i] * masses[j]) + skew[i][j] - skew[j][i]) / unit

    return "".join(" ".join(f"{entry(i, j):15.8e}" for j in size) + "\n" for i in size)


def saddle_order(rng: random.Random) -> Task:
    """Count the imaginary modes of Hessians."""
    atoms = rng.sample(["H", *rng.sample(("C", "N", "O", "S", "F"), 2)], 3)
    unit, size = rng.choice((("eV/Å²", 1.0), ("Ha/bohr²", HARTREE / BOHR**2)))
    masses, noise = [MASSES[one] for one in atoms for _ in "xyz"], rng.randrange(40, 70, 10)
    files, truth = {}, {}
    for name in labels(rng, "state", 4):
        order = rng.choice((0, 1, 1, 2))
        modes = [-log_uniform(rng, noise + 20, 1500) for _ in range(order)]
        modes += [-rng.uniform(15, noise - 10) for _ in range(rng.randrange(2))]
        real = [log_uniform(rng, 90, 2500) for _ in range(9 - len(modes))]
        files[f"hessians/{name}.txt"] = _hessian(rng, modes + real, masses, size)
        zero_point = sum(real) * WAVENUMBER / 2
        truth[name] = {"order": order, "lowest": min(modes + real), "zero_point": zero_point}
    return Report(
        wording=_SADDLES,
        given={"atoms": ", ".join(atoms), "unit": unit, "noise": noise},
        files=files,
        key="state",
        fields={
            "state": Field("the file's name without its extension"),
            "order": Field("the number of imaginary modes beyond noise"),
            "lowest": Field("the lowest mode, noise or not, in cm⁻¹ and negative if imaginary", 1),
            "zero_point": percent("the zero-point energy of the real modes, in eV", 0.2),
        },
        truth=truth,
        mistakes={"no_masses": (" / np.sqrt(np.outer(masses, masses))", "")},
    ).task(rng, "saddle_order", "data_diagnosis", "catalysis")
