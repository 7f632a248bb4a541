"""The generators of `train` and `test`: VASP's files, structures, peaks and energies."""

import math
from collections.abc import Iterator
from random import Random

from .crystals import Crystal
from .task import Problem

_COPPER_K_ALPHA = 1.5406  # Å


def incar_tag(random: Random, crystal: Crystal) -> Problem:
    """Read a tag of an INCAR."""
    tags = {
        "ENCUT": random.randrange(350, 800, 10),
        "NELM": random.randrange(40, 300, 5),
        "NSW": random.randrange(20, 400, 5),
        "NBANDS": random.randrange(24, 200, 4),
        "POTIM": random.randint(10, 60) / 100,
    }
    tag = random.choice(list(tags))
    lines = [f"SYSTEM = {crystal.formula}", "PREC = Accurate", "IBRION = 2", "ISMEAR = 0"]
    lines += [f"{name} = {value}" for name, value in tags.items()]
    unit = "eV" if tag == "ENCUT" else None
    question = f"What is {tag} in {{}}?"
    return Problem(".incar", lines, question, tags[tag], f"grep {tag} {{}}", unit=unit)


def cell_length(random: Random, crystal: Crystal) -> Problem:
    """Read an edge of a strained cell in a CIF."""
    edges = {axis: f"{crystal.a * random.uniform(0.96, 1.04):.3f}" for axis in "abc"}
    lines = [f"data_{crystal.formula}", "_space_group_name_H-M_alt 'P 1'"]
    lines += [f"_cell_length_{axis} {edge}" for axis, edge in edges.items()]
    lines += [f"_cell_angle_{angle} 90" for angle in ("alpha", "beta", "gamma")]
    lines += ["loop_", "_atom_site_label", *(f"_atom_site_fract_{axis}" for axis in "xyz")]
    lines += [f"{one}{n} {x} {y} {z}" for n, (one, x, y, z) in enumerate(crystal.sites(), 1)]
    axis = random.choice("abc")
    question, command = f"What is the cell's length_{axis} in {{}}?", f"grep length_{axis} {{}}"
    return Problem(".cif", lines, question, edges[axis], command, unit="Å")


def final_energy(random: Random, crystal: Crystal) -> Problem:
    """Read the last of an OUTCAR's energies."""
    energies = [f"{energy:.2f}" for energy in _relaxation(random, random.randint(5, 12))]
    lines = [f"free energy TOTEN = {energy} eV" for energy in energies]
    lines += ["reached required accuracy", f"Elapsed time (sec): {random.randint(60, 900)}"]
    question, command = "What is the last TOTEN in {}?", "grep TOTEN {} | tail -1"
    return Problem(".outcar", lines, question, energies[-1], command, -2, "eV")


def ionic_steps(random: Random, crystal: Crystal) -> Problem:
    """Count the ionic steps in an OSZICAR."""
    lines, count = [], random.randint(11, 89)
    for step, energy in enumerate(_relaxation(random, count), 1):
        lines += [f"DAV: {n} {energy + 10.0**-n:.5E}" for n in range(1, random.randint(3, 6))]
        lines.append(f"{step} F= {energy:.5E} E0= {energy:.5E}")
    question = "Each ionic step prints E0. How many steps are in {}?"
    return Problem(".oszicar", lines, question, count, "grep -c E0 {}")


def count_atoms(random: Random, crystal: Crystal) -> Problem:
    """Count one element's atoms in a supercell with vacancies."""
    sites = crystal.sites(random.randint(4, 24))
    for _ in range(random.randint(1, 5)):
        sites.pop(random.randrange(len(sites)))
    lines = [str(len(sites)), "rock salt with vacancies"]
    lines += [" ".join([one, *(f"{x * crystal.a:.3f}" for x in place)]) for one, *place in sites]
    element = random.choice([crystal.cation, crystal.anion])
    count = sum(site[0] == element for site in sites)
    question = f"How many {element} atoms are in {{}}?"
    return Problem(".xyz", lines, question, count, f"grep -cw {element} {{}}")


def peak_angle(random: Random, crystal: Crystal) -> Problem:
    """Read one column of a reflection's row."""
    peaks = _peaks(random, crystal)
    plane, angle, _ = random.choice(peaks)
    question = f"{{}} lists plane, angle and counts. What is the angle of ({plane})?"
    lines = [f"({one}) {two_theta} {counts}" for one, two_theta, counts in peaks]
    return Problem(".hkl", lines, question, angle, f"grep '({plane})' {{}}", 1, "°")


def strongest_peak(random: Random, crystal: Crystal) -> Problem:
    """Find the strongest reflection of a textured film."""
    peaks = _peaks(random, crystal)
    angle = max(peaks, key=lambda peak: peak[2])[1]
    question = "{} lists angle and counts. Which angle has the highest counts?"
    lines = [f"{two_theta} {counts}" for _, two_theta, counts in peaks]
    return Problem(".xy", lines, question, angle, "sort -nk2 {} | tail -1", 0, "°")


def lowest_energy(random: Random, crystal: Crystal) -> Problem:
    """Find the minimum of an energy-volume curve."""
    best, energy = crystal.a**3 * random.uniform(0.95, 1.05), random.uniform(-60, -25)
    first, stiffness = random.randint(-9, -2), random.uniform(30, 90)
    strains = [0.02 * step for step in range(first, first + 12)]
    lines = [f"{best * (1 + one):.1f} {energy + stiffness * one**2:.2f}" for one in strains]
    question = "{} lists volume and energy. Which volume has the lowest energy?"
    return Problem(".eos", lines, question, f"{best:.1f}", "sort -nk2 {} | head -1", 0, "Å^3")


def _relaxation(random: Random, steps: int) -> Iterator[float]:
    energy = random.uniform(-60, -25)
    for _ in range(steps):
        yield (energy := energy - random.uniform(0.02, 0.1))


def _peaks(random: Random, crystal: Crystal) -> list[tuple[str, str, int]]:
    """The planes that a face-centred lattice allows, with 2θ by Bragg's law and random counts."""
    a, planes = crystal.a * random.uniform(0.99, 1.01), "111 200 220 311 222 400 331 420".split()  # noqa: SIM905
    peaks = []
    for plane, counts in zip(planes, random.sample(range(50, 999), len(planes)), strict=True):
        sine = _COPPER_K_ALPHA * math.hypot(*map(int, plane)) / (2 * a)
        peaks.append((plane, f"{2 * math.degrees(math.asin(sine)):.2f}", counts))
    return peaks


KINDS = (
    incar_tag,
    cell_length,
    final_energy,
    ionic_steps,
    count_atoms,
    peak_angle,
    strongest_peak,
    lowest_energy,
)
