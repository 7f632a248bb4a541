"""The cost of `harness genbench`, and of batched MLIPs against ASE one by one.

python benchmarks/genbench.py [--cifs FOLDER] [families] [scaling] [mlip]
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from harness.tasks import data

FAMILIES = ["distribution", "diversity", "uniqueness", "hhi"]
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
    parser.add_argument("parts", nargs="*", default=["families", "scaling", "mlip"])
    parser.add_argument("--cifs", type=Path, default=data.folder("genbench") / "dev" / "cifs")
    arguments = parser.parse_args()
    if not any(arguments.cifs.glob("*.cif")):
        parser.error(f"there is no CIF file in {arguments.cifs}: give a folder with --cifs")
    if unknown := set(arguments.parts) - {"families", "scaling", "mlip"}:
        parser.error(f"unknown part {min(unknown)}")
    warnings.simplefilter("ignore")
    if "families" in arguments.parts:
        for method in ("bawl", "structure-matcher", "pdd"):
            measure(arguments.cifs, method)
        # Novelty against MP-20 needs the hashes, so this does the matcher and BAWL in one run.
        measure(arguments.cifs, "structure-matcher", "novelty", "--reference", "mp20")
    if "scaling" in arguments.parts:
        scaling(arguments.cifs)
    if "mlip" in arguments.parts:
        batching(arguments.cifs)


if __name__ == "__main__":
    main()
