"""Reads job.json, and appends a line to results.jsonl for each structure as it ends."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from ase import Atoms

from . import batching, models


def _single_point(found: models.Prediction | Exception) -> dict[str, Any]:
    if isinstance(found, Exception):
        return {"error": " ".join(f"{type(found).__name__}: {found}".split())[:200]}
    embedding = {} if found.embedding is None else {"embedding": found.embedding.tolist()}
    return {"energy": found.energy} | embedding


def main() -> None:
    """Evaluates or relaxes the job's structures. A line `{}` is only a sign of life."""
    warnings.simplefilter("ignore")
    with open("job.json") as file:
        job = json.load(file)
    structures = [
        Atoms(numbers, scaled_positions=positions, cell=lattice, pbc=True)
        for lattice, numbers, positions in job["cells"]
    ]
    model = models.load(job["model"], job["checkpoint"], job["device"])
    with open("results.jsonl", "a", buffering=1) as results:

        def potential(batch: Sequence[Atoms]) -> list[models.Prediction]:
            results.write("{}\n")  # a sign of life
            return model(batch)

        if not job["relaxation"]:
            for index, found in batching.predict_all(potential, structures, job["batch_atoms"]):
                results.write(json.dumps({"index": index} | _single_point(found)) + "\n")
            return
        fmax, steps = job["relaxation"]
        for index, end in batching.relax_all(
            potential, structures, fmax, steps, job["batch_atoms"]
        ):
            start = structures[index]
            if isinstance(end, Exception):  # the scored energy does not depend on the relaxation
                line = _single_point(batching.predict(potential, [start])[0])
                line["relaxation_error"] = _single_point(end)["error"]
            else:
                moves = ((end.atoms.positions - start.positions) ** 2).sum(axis=1)
                line = _single_point(end.first) | {"relaxation_rmse": float(np.sqrt(moves.mean()))}
                line |= {"relaxed_energy": end.last.energy, "converged": end.converged}
            results.write(json.dumps({"index": index} | line) + "\n")


if __name__ == "__main__":
    main()
