"""Write a calculation's inputs, diagnose its output, or run it."""

import itertools
import math
import random

from harness import Task

from .common import Vector, box, check, number_in, poscar, question
from .structures import FCC

_HUBBARD = """
python3 - <<'END'
from ase.io import read

atoms, hubbard, moments = read("POSCAR"), {hubbard}, {moments}
species = list(dict.fromkeys(atoms.symbols))[::{step}]
tags = dict(ENCUT=[{cutoff}], ISPIN=[2], LDAU=[".TRUE."], LDAUTYPE=[2], LMAXMIX=[4])
tags["MAGMOM"] = [moments.get(symbol, 0) for symbol in atoms.symbols]
tags["LDAUL"] = [2 if symbol in hubbard else -1 for symbol in species]
tags["LDAUU"] = [hubbard.get(symbol, 0) for symbol in species]
with open("INCAR", "w") as file:
    for tag, values in tags.items():
        print(tag, "=", *values, file=file)
with open("KPOINTS", "w") as file:
    print("mesh\\n0\\nGamma", file=file)
    print(*[int(-(-{length} // side)) for side in atoms.cell.lengths()], file=file)
END"""


def hubbard_inputs(rng: random.Random) -> Task:
    """Write the INCAR and KPOINTS of a DFT+U run on a double perovskite."""
    large = rng.choice(("Ca", "Sr", "Ba", "La", "Y"))
    metals = rng.sample(("V", "Cr", "Mn", "Fe", "Co", "Ni"), 2)
    hubbard = dict(zip(metals, (n / 10 for n in rng.sample(range(25, 70), 2)), strict=True))
    moments = dict(zip(metals, (rng.randint(2, 5), -rng.randint(1, 4)), strict=True))
    cutoff, length = rng.randrange(450, 700, 10), rng.randint(20, 45)
    repeats = rng.choice(((1, 1, 2), (1, 2, 2), (2, 1, 2), (1, 1, 4)))
    a = rng.randrange(3801, 4000, 2) / 1000  # odd, so that no division comes out whole
    sites: list[tuple[str, Vector]] = []
    for shift in itertools.product(*map(range, repeats)):
        symbols = (large, metals[sum(shift) % 2], "O", "O", "O")
        for symbol, place in zip(symbols, (FCC[0], (0.5, 0.5, 0.5), *FCC[1:]), strict=True):
            sites.append(
                (symbol, [sum(x) / n for *x, n in zip(place, shift, repeats, strict=True)])
            )
    rng.shuffle(sites)
    others = dict.fromkeys((large, "O"), 0)
    tags = {"ENCUT": cutoff, "ISPIN": 2, "LDAU": True, "LMAXMIX": {"min": 4}}
    tags |= {"LDAUTYPE": {"expected": 2, "default": 2}}
    lists = {"LDAUU": hubbard | others, "LDAUL": dict.fromkeys(metals, 2)}
    no_exchange = {"LDAUJ": {"min": 0, "max": 0, "allow_missing_key": True}}
    mesh = [math.ceil(length / (a * n)) for n in repeats]
    given = {"hubbard": hubbard, "moments": moments, "cutoff": cutoff, "length": length}
    u_values = " and ".join(f"{value} eV on {metal}" for metal, value in hubbard.items())
    starts = " and ".join(f"each {metal} at {value:+}" for metal, value in moments.items())
    return question(
        "hubbard_inputs",
        "input_generation",
        f"""Write the `INCAR` and `KPOINTS` of a static, spin-polarised DFT+U run of the double
        perovskite in `POSCAR`, with a cutoff of {cutoff} eV. Use Dudarev's scheme on d states, with
        J = 0 and U = {u_values}, and the LMAXMIX that this needs. Start {starts} Bohr magnetons,
        and the rest at 0. Centre the mesh on Gamma, with the fewest points along each axis whose
        number times that cell length is at least {length} Å.""",
        files={"POSCAR": poscar(box(*(a * n for n in repeats)), sites)},
        checks={
            "consistent": check("vasp_inputs", {"run": "static"}),
            "settings": check("incar_tags", {"tags": tags}),
            "moments": check("incar_tags", {"per_species": {"MAGMOM": moments | others}}),
            "hubbard": check("incar_tags", {"tags": no_exchange, "per_species": lists}),
            "mesh": check("kpoints_mesh", {"mesh": mesh}),
        },
        outputs=["INCAR", "KPOINTS"],
        solution=_HUBBARD.format(step=1, **given),
        wrong=_HUBBARD.format(step=-1, **given),
    )


_STALLED = r"""
awk -v limit="$(sed -n 's/^NELM = //p' INCAR)" -v criterion="$(sed -n 's/^EDIFF = //p' INCAR)" '
  /^DAV:/ {count = $2; change = $4 < 0 ? -$4 : $4}
  /F=/ && count == limit && change > criterion + 0 {steps = steps comma $1; comma = ", "; next}
  /F=/ {energy = $5}
  END {printf "{\"steps\": [%s], \"energy\": %.6f}\n", steps, energy}' OSZICAR > report.json
"""


def stalled_steps(rng: random.Random) -> Task:
    """Find the ionic steps of an OSZICAR whose electrons did not converge."""
    limit, criterion = rng.randint(12, 30), rng.choice((1e-4, 1e-5, 1e-6))
    steps = range(1, rng.randint(8, 14))
    just_in_time, *stalled = rng.sample(steps, rng.randint(2, 5))
    if rng.random() < 0.5 and steps[-1] not in (just_in_time, *stalled):
        stalled[0] = steps[-1]  # so that the log's last energy is often not the answer
    lines = ["       N       E                     dE             d eps       ncg     rms"]
    energy, last_good = rng.uniform(-400, -20), 0.0
    for step in steps:
        energy -= rng.uniform(0.2, 1) / step**2
        count = limit if step in (just_in_time, *stalled) else rng.randint(5, limit - 1)
        last = criterion * (rng.uniform(3, 80) if step in stalled else rng.uniform(0.5, 0.9))
        changes = [-(last ** (n / (count - 1))) for n in range(count)]
        for n, change in enumerate(changes):
            now, bands = energy - sum(changes[n + 1 :]), change * rng.uniform(0.1, 0.9)
            row = f"{n + 1:4d} {now:22.12E} {change:14.5E} {bands:14.5E} {rng.randint(400, 999):5d}"
            lines.append(f"DAV:{row} {math.sqrt(-change):11.3E}")
        at_zero = round(energy + rng.uniform(0.002, 0.02), 6)
        lines.append(
            f"{step:4d} F= {energy:.8E} E0= {at_zero:.8E}  d E ={changes[0] / step**2:.6E}"
        )
        last_good = last_good if step in stalled else at_zero
    incar = f"IBRION = 2\nNSW = {steps[-1]}\nNELM = {limit}\nEDIFF = {criterion:.0E}\n"

    def report(key: str, value: object) -> dict[str, object]:
        rule = {"expected": {key: value}, "tolerance": 1e-4, "ordered": False}
        return check("json_equals", {"filename": "report.json", **rule})

    return question(
        "stalled_steps",
        "data_diagnosis",
        """`OSZICAR` is the synthetic log of a relaxation with the settings in `INCAR`. Write
        `report.json` with `steps`, the list of ionic steps whose electronic loop did not converge,
        and `energy`, the energy extrapolated to zero smearing of the last step that did, in eV.""",
        files={"INCAR": incar, "OSZICAR": "\n".join([*lines, ""])},
        checks={"steps": report("steps", sorted(stalled)), "energy": report("energy", last_good)},
        outputs=["report.json"],
        image="shell",
        solution=_STALLED,
        wrong=_STALLED.replace("criterion + 0", "0"),  # every step that reaches NELM
    )


_PAIR = """
cat > crystal.in <<'END'
units metal
lattice {lattice} {a}
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 40
pair_style lj/cut {cutoff}
pair_coeff 1 1 {depth} {sigma}
pair_modify shift {shift}
thermo_style custom step pe press
run 0
print '{{"energy": $(1000 * pe / atoms), "pressure": $(press / 10)}}' file result.json
END
lmp -in crystal.in -log crystal.log -screen none"""


def pair_crystal(rng: random.Random) -> Task:
    """Find the energy and pressure of a Lennard-Jones crystal with LAMMPS."""
    lattice, basis, nearest = rng.choice(
        (("fcc", FCC, math.sqrt(1 / 2)), ("bcc", (FCC[0], (0.5, 0.5, 0.5)), math.sqrt(3 / 4)))
    )
    depth, sigma = rng.randint(50, 250) / 10_000, rng.randint(270, 410) / 100
    a, cells = round(sigma * rng.uniform(1.02, 1.07) / nearest, 3), rng.randint(3, 6)
    distances = [
        a * math.dist(place, shift)
        for place in basis
        for shift in itertools.product(range(-4, 5), repeat=3)
    ]
    cutoff = round(sigma * rng.uniform(2.2, 3.2), 2)
    while any(abs(distance - cutoff) < 0.002 for distance in distances):  # not on a shell
        cutoff = round(cutoff + 0.01, 2)
    sixths = [(sigma / distance) ** 6 for distance in distances if 0 < distance < cutoff]
    at_cutoff = (sigma / cutoff) ** 12 - (sigma / cutoff) ** 6
    energy = 2 * depth * sum(x * x - x - at_cutoff for x in sixths)  # eV for each atom
    pressure = 4 * depth * sum(2 * x * x - x for x in sixths) * len(basis) / a**3 * 160_217.66
    atoms = len(basis) * cells**3
    run = {"filename": "crystal.log", "runs": [{"atoms": atoms, "PotEng": atoms * energy}]}
    given = {"lattice": lattice, "a": a, "cells": cells, "cutoff": cutoff}
    return question(
        "pair_crystal",
        "workflow_orchestration",
        f"""With LAMMPS in metal units, evaluate a static {lattice} crystal of
        {cells}x{cells}x{cells} cubic cells with a = {a} Å. Its atoms interact by a Lennard-Jones
        potential with epsilon = {depth} eV and sigma = {sigma} Å, cut at {cutoff} Å and shifted to
        zero there. Keep the log as `crystal.log`. Write `result.json` with `energy`, in meV per
        atom, and `pressure`, in MPa, each to two decimals.""",
        checks={
            "run": check("lammps_log", run | {"tolerance": {"PotEng": 1e-4}}),
            "energy": number_in("result.json", "energy", 1000 * energy, 0.02),
            "pressure": number_in("result.json", "pressure", pressure, 0.5),
        },
        outputs=["crystal.log", "result.json"],
        programs=["lmp"],
        image="simulation",
        solution=_PAIR.format(depth=depth, sigma=sigma, shift="yes", **given),
        wrong=_PAIR.format(depth=depth, sigma=sigma, shift="no", **given),
    )
