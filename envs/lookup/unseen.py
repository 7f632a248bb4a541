"""The generators of `unseen`: other programs' files and other questions, with no `train` split."""

import math
from random import Random

from .crystals import Crystal
from .task import Problem


def pw_setting(random: Random, crystal: Crystal) -> Problem:
    """Read a setting of a pw.x input."""
    cutoff = random.randint(30, 99)
    settings = {
        "ecutwfc": cutoff,
        "ecutrho": cutoff * random.choice([4, 8, 10]),
        "nbnd": random.randint(12, 80),
    }
    name = random.choice(list(settings))
    lines = ["&system", "  ibrav = 2", f"  A = {crystal.a}", "  nat = 2", "  ntyp = 2"]
    lines += [*(f"  {one} = {value}" for one, value in settings.items()), "/"]
    question, unit = f"Which {name} does {{}} set?", None if name == "nbnd" else "Ry"
    return Problem(".pwi", lines, question, settings[name], f"grep {name} {{}}", unit=unit)


def fermi_level(random: Random, crystal: Crystal) -> Problem:
    """Read the Fermi energy in a pw.x output."""
    level = f"{random.uniform(1, 12):.4f}"
    lines = [f"unit-cell volume = {(crystal.a / 0.529177) ** 3 / 4:.4f} (a.u.)^3"]
    lines += [f"estimated scf accuracy < {random.random() / 10**n:.8f} Ry" for n in range(6)]
    lines += [f"the Fermi energy is {level} ev"]
    lines += [f"! total energy = {random.uniform(-200, -50):.6f} Ry", "JOB DONE."]
    return Problem(".pwo", lines, "Find the Fermi energy in {}.", level, "grep Fermi {}", -2, "eV")


def last_temperature(random: Random, crystal: Crystal) -> Problem:
    """Read the end of a molecular dynamics log."""
    target = random.randrange(300, 900, 50)
    values = [f"{random.gauss(target, target / 30):.1f}" for _ in range(random.randint(20, 60))]
    lines = [f"{100 * step} {value}" for step, value in enumerate(values)]
    question = "{} lists step and temperature. What is the last temperature?"
    return Problem(".thermo", lines, question, values[-1], "tail -1 {}", unit="K")


def count_frames(random: Random, crystal: Crystal) -> Problem:
    """Count the frames of a LAMMPS dump."""
    lines, count = [], random.randint(11, 89)
    for frame in range(count):
        lines += ["ITEM: TIMESTEP", str(500 * frame), "ITEM: NUMBER OF ATOMS", "8"]
        lines += ["ITEM: BOX BOUNDS pp pp pp", *[f"0 {crystal.a}"] * 3]
        lines.append("ITEM: ATOMS element xs ys zs")
        for element, *place in crystal.sites():
            lines.append(" ".join([element, *(f"{random.gauss(x, 0.01) % 1:.3f}" for x in place)]))
    question = "How many TIMESTEP frames does {} hold?"
    return Problem(".dump", lines, question, count, "grep -c TIMESTEP {}")


def elastic_constant(random: Random, crystal: Crystal) -> Problem:
    """Read an elastic constant, which LAMMPS's example script prints in this way."""
    c11 = 5e4 / crystal.a**4 * random.uniform(0.9, 1.1)  # the scaling of an ionic bond
    shares = {"C11": 1, "C12": random.uniform(0.2, 0.35), "C44": random.uniform(0.2, 0.35)}
    values = {name: f"{c11 * share:.1f}" for name, share in shares.items()}
    lines = [f"Elastic Constant {name}all = {value} GPa" for name, value in values.items()]
    name = random.choice(list(values))
    question = f"Give the elastic constant {name} from {{}}."
    return Problem(".log", lines, question, values[name], f"grep {name} {{}}", -2, "GPa")


def ideal_strength(random: Random, crystal: Crystal) -> Problem:
    """Find the top of a stress-strain curve, which is Frenkel's sine."""
    top, limit = random.uniform(5, 30), random.randint(10, 25)
    stresses = [top * math.sin(math.pi / 2 * step / limit) for step in range(limit + 8)]
    lines = [f"{step / 100:.2f} {stress:.3f}" for step, stress in enumerate(stresses)]
    question = "{} lists strain and stress. What is the highest stress?"
    command = "sort -nk2 {} | tail -1"
    return Problem(".tensile", lines, question, f"{top:.3f}", command, unit="GPa")


KINDS = (pw_setting, fermi_level, last_temperature, count_frames, elastic_constant, ideal_strength)
