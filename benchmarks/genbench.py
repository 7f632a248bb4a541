"""The cost of `harness genbench`, and of batched MLIPs against ASE one by one.

python benchmarks/genbench.py [--cifs FOLDER] [families] [scaling] [matcher] [mlip]
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from harness.tasks import data

FAMILIES = ["distribution", "diversity", "uniqueness", "hhi"]
PARTS = ["families", "scaling", "matcher", "mlip"]
IN_THE_SANDBOX = """
import json, time, warnings
from ase import Atoms
from ase.filters import FrechetCellFilter
from ase.optimize import BFGSLineSearch
from inside import batching, models

warnings.simplefilter("ignore")
job, model = json.load(open("job.json")), models.load("sevennet")

def fresh():
    return [Atoms(z, cell=c, scaled_positions=x, pbc=True) for c, z, x in job["cells"]]

def one_by_one(structures, steps):
    for atoms in structures:
        atoms.calc = model.calculator
        if steps:
            BFGSLineSearch(FrechetCellFilter(atoms), logfile=None).run(0.02, steps)
        yield atoms.get_potential_energy() / len(atoms)

def batched(structures, steps):
    if steps:
        ends = batching.relax_all(model, structures, 0.02, steps, job["batch"])
        found = {index: end.last for index, end in ends}
    else:
        found = dict(batching.predict_all(model, structures, job["batch"]))
    return [found[index].energy / len(atoms) for index, atoms in enumerate(structures)]

for way in (one_by_one, batched):  # to warm up
    list(way(fresh()[:3], 0))
for name, count, steps in (("single points", 48, 0), ("relaxations", 16, 5)):
    seconds, energies = [], []
    for way in (one_by_one, batched):
        start = time.process_time()
        energies.append(list(way(fresh()[:count], steps)))
        seconds.append(time.process_time() - start)
    gap = max(abs(a - b) for a, b in zip(*energies))
    print(f"{len(energies[0])} {name}: ASE {seconds[0]:.1f} CPU s, batched {seconds[1]:.1f}, "
          f"{seconds[0] / seconds[1]:.2f}x; energies differ by at most {gap:.1e} eV/atom")
"""


def measure(folder: Path, method: str, *more: str) -> float:
    """The whole command, with its imports and its workers."""
    command = [sys.executable, "-m", "harness", "genbench", "--cifs", str(folder), "--json"]
    command += ["--fingerprint-method", method, "--families", *FAMILIES, *more]
    start = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"This failed: {' '.join(command)}")
        output.seek(0)
        count = json.load(output)["run_info"]["n_inputs"]
    seconds = usage.ru_utime + usage.ru_stime
    print(
        f"{count} structures, {' '.join([method, *more])}: {seconds:.1f} CPU s, "
        f"{time.monotonic() - start:.1f} s, "
        f"{usage.ru_maxrss >> 10} MB in the largest process",
        flush=True,
    )
    return seconds


def structures(folder: Path) -> list:
    from harness.genbench.inside.parsing import parse

    found = []
    for path in sorted(folder.glob("*.cif")):
        with contextlib.suppress(ValueError):
            found.append(parse(path.read_text()))
    return found


def scaling(folder: Path) -> None:
    """Ten times the input, each copy at its own volume, so that no two texts are the same."""
    with tempfile.TemporaryDirectory() as larger:
        for index, structure in enumerate(structures(folder)):
            for copy in range(10):
                scaled = structure.copy().scale_lattice(structure.volume * (1 + copy / 200))
                scaled.to(f"{larger}/{copy}_{index}.cif")
        for method in ("bawl", "structure-matcher"):
            small = measure(folder, method)
            print(f"  ten times the input costs {measure(Path(larger), method) / small:.1f}x")


def one_formula(count: int, sites: int, strain: float) -> list:
    """Crystals of Mg2SiO2, or else MgO, with random sites in randomly strained cubes.

    The less the strain, the more of their lattices match, and the harder they are to tell apart.
    """
    import numpy as np
    from pymatgen.core import Structure

    from harness.genbench.analysis import Cell, Crystal

    draw = np.random.default_rng(0)
    unit = ["Mg", "O"] if sites % 5 else ["Mg", "Mg", "Si", "O", "O"]
    found = []
    for number in range(count):
        lattice = (12 * sites) ** (1 / 3) * (np.eye(3) + draw.normal(0, strain, (3, 3)))
        one = Structure(lattice, unit * (sites // len(unit)), draw.random((sites, 3)))
        counts = {str(element): int(n) for element, n in one.composition.items()}
        found.append(Crystal({"density": float(one.density)}, str(number), Cell.of(one), counts))
    return found


def matcher(count: int = 150, sites: int = 20, strain: float = 0.1, sample: int = 8) -> dict:
    """The CPU time to group structures of one formula, against fitting pair after pair.

    The plain matcher does the searches of only `sample` random structures, which must end as ours
    did, and its time is scaled by the pairs in all. With `sample=count` it does them all.
    """
    from harness.genbench.matching import Matcher, Pairs
    from harness.genbench.pool import Pool
    from harness.genbench.settings import Settings

    crystals, plain = one_formula(count, sites, strain), Matcher(Settings.matcher_tolerance)
    start = sum(os.times()[:4])  # with the pool's worker
    found = Pairs(crystals, Settings(), Pool(1, 60)).next_match(range(count))
    ours, start = sum(os.times()[:4]) - start, time.process_time()
    forms = [plain.prepare(one.cell.structure()) for one in crystals]
    preparing, densities = time.process_time() - start, [one.row["density"] for one in crystals]

    def order(index: int) -> list[int]:
        return sorted(range(index + 1, count), key=lambda i: abs(densities[i] - densities[index]))

    fits = [
        count - 1 - index if found[index] is None else order(index).index(found[index]) + 1
        for index in range(count)
    ]
    chosen, start = random.Random(0).sample(range(count), min(sample, count)), time.process_time()
    for index in chosen:
        match = next((i for i in order(index) if plain.same(forms[index], forms[i])), None)
        if match != found[index]:
            sys.exit(f"Structure {index} matches {match}, and not {found[index]}.")
    timed = sum(fits[index] for index in chosen)
    theirs = preparing + (time.process_time() - start) * sum(fits) / timed
    return {
        "structures": count,
        "sites": sites,
        "distinct": sum(match is None for match in found.values()),
        "pairs": sum(fits),
        "pairs_timed": timed,
        "cpu_seconds": round(ours, 2),
        "plain_cpu_seconds": round(theirs, 1),
        "ratio": round(theirs / ours, 1),
    }


def rows(large: bool) -> Iterator[tuple[str, str, str, float, float]]:
    """For `make bench`: the measure, our figure, the baseline's, their ratio and its target."""
    warnings.simplefilter("ignore")
    for count in (150, 1500) if large else (150,):
        found = matcher(count, sample=8 if count == 150 else 2)
        yield (
            f"genbench's matcher, {count:,} structures of one formula",
            f"{found['cpu_seconds']:.1f} CPU s",
            f"{found['plain_cpu_seconds']:.0f} CPU s, pair by pair",
            found["ratio"],
            10,
        )


def batching(folder: Path) -> None:
    from harness.genbench import mlip
    from harness.sandbox.base import Spec

    cells = [
        [one.lattice.matrix.tolist(), one.atomic_numbers, one.frac_coords.tolist()]
        for one in structures(folder)
        if len(one) <= 8 and one.is_ordered and one.is_valid(1.5) and max(one.atomic_numbers) < 84
    ]
    spec = Spec(image="mlip", memory_mb=8192)
    with contextlib.closing(mlip.start("auto", spec, mlip.Model("sevennet", None))) as sandbox:
        job = {"cells": cells, "batch": mlip.BATCH_ATOMS["cpu"]}
        sandbox.write("job.json", json.dumps(job).encode())
        sandbox.write("bench.py", IN_THE_SANDBOX.encode())
        print(
            sandbox.call("run", script="python3 bench.py", admin=False, seconds=3600)[0]["output"]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--cifs", type=Path, default=data.folder("genbench") / "dev" / "cifs")
    arguments = parser.parse_args()
    if not any(arguments.cifs.glob("*.cif")):
        parser.error(f"there is no CIF file in {arguments.cifs}: give a folder with --cifs")
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    warnings.simplefilter("ignore")
    if "families" in arguments.parts:
        for method in ("bawl", "structure-matcher", "pdd"):
            measure(arguments.cifs, method)
        # Novelty against MP-20 needs the hashes, so this does the matcher and BAWL in one run.
        measure(arguments.cifs, "structure-matcher", "novelty", "--reference", "mp20")
    if "scaling" in arguments.parts:
        scaling(arguments.cifs)
    if "matcher" in arguments.parts:
        for case in ((150, 20, 0.1, 8), (150, 8, 0.02, 4), (1500, 20, 0.1, 2)):
            print(json.dumps(matcher(*case)), flush=True)
    if "mlip" in arguments.parts:
        batching(arguments.cifs)


if __name__ == "__main__":
    main()
