"""The figures in docs/environments/spectra.md: `python benchmarks/spectra.py`. It needs RDKit.

It exits with 1 if a molecule of the tasks fails the screening.
"""

import itertools
import json
import statistics
import sys
from collections import Counter

from harness.envs.spectra import library, records, screening
from harness.envs.spectra.inside import chemistry, grader
from harness.envs.spectra.inside.shifts import Predictor
from harness.envs.spectra.molecules import LEVELS, USED
from harness.tasks import data

PIECES = "CCC CCO COC CCN CC=O CCCC CCOC CCCO CC(=O)O CCOC=O CCOC(C)=O c1ccccc1 Cc1ccccc1"


def predictor_errors() -> None:
    held_out = list(records.texts())[::10]
    predictor = Predictor(library.build(held_out))
    errors: dict[str, list[float]] = {"13C": [], "1H": []}
    for record in map(records.read, held_out):
        layers = record["graph"].environments()
        for nucleus, found in errors.items():
            for atom, shift in set(record[nucleus]):
                if estimate := predictor.estimate(layers, atom, nucleus == "1H"):
                    found.append(abs(estimate.shift - shift))
    for nucleus, found in errors.items():
        mean, median = statistics.fmean(found), statistics.median(found)
        print(f"{nucleus}: mean error {mean:.2f} ppm, median {median:.2f}, {len(found)} shifts")


def blind_guesses() -> None:
    """The best score of one answer that is given to every molecule of a level."""
    for level, numbers in LEVELS.items():
        molecules = [chemistry.read(records.read(number)["smiles"]) for number in numbers]
        best = {}
        for step, (target_of, meets) in grader.STEPS.items():
            targets = [target_of(one) for one in molecules]
            if step == "fragments":
                lists = (
                    json.dumps(pieces)
                    for size in (1, 2, 3)
                    for pieces in itertools.combinations_with_replacement(PIECES.split(), size)
                )
                best[step] = max(sum(meets(text, one) for one in targets) for text in lists)
            elif step != "structure":
                best[step] = max(Counter(json.dumps(t, sort_keys=True) for t in targets).values())
        print(f"Level {level}, most of {len(numbers)} passed by one fixed answer: {best}")


def screen() -> bool:
    predictor, leads, failed = Predictor(library.table()), [], []
    for number in USED:
        record = records.read(number)
        leads.append(lead := screening.lead(record, predictor))
        suspect = screening.flaw(record) or screening.outlier(record, predictor)
        if suspect or lead < screening.MIN_LEAD:
            failed.append(number)
    alone = sum(lead > 1e5 for lead in leads)
    print(f"{len(leads)} molecules: {alone} with no rival, least lead {min(leads):.1f}")
    print(f"Failing the screening: {failed or 'none'}")
    return not failed


if __name__ == "__main__":
    data.require(records.DATASET)
    predictor_errors()
    blind_guesses()
    sys.exit(0 if screen() else 1)
