"""What lies on either side of the ml tasks' limits. Needs xgboost-cpu and scikit-learn.

python benchmarks/ml_baselines.py [SEEDS]
"""

import functools
import gzip
import sys

import numpy as np

from harness.envs.ml import baselines, formulas, oracle, problems
from harness.envs.ml.inside import learning
from harness.envs.ml.inside.chemistry import reduced, system_of
from harness.tasks import data


@functools.cache
def published() -> dict[str, float]:
    """What a model with a perfect memory knows: the lowest real energy of each composition."""
    lowest: dict[str, float] = {}
    with gzip.open(data.folder(formulas.DATASET) / "mp_e_form.csv.gz", "rt") as file:
        for formula, energy in (line.split(",") for line in file.read().split()[1:]):
            name = reduced(formula)
            lowest[name] = min(float(energy), lowest.get(name, np.inf))
    return lowest


def measure(problem: problems.Problem, split: str, seed: int) -> dict[str, float]:
    drawn = problems.draw(problem, split, seed)
    known, found = baselines.training_set(problem, drawn), baselines.losses(problem, drawn)
    trivial, y = min(found.values()), np.array(list(known.values()))
    x, unseen = (
        np.column_stack(list(learning.features(list(one), "both").values()))
        for one in (known, drawn.labels)
    )
    shares = len(learning.ELEMENTS)
    a, b = x[:, :shares], unseen[:, :shares]
    nearest = ((a**2).sum(axis=1) - 2 * b @ a.T).argmin(axis=1)
    model, residuals = learning.model_of(*oracle.BOOSTED.values()), np.zeros(1)
    if problem.metric == "interval_score":
        residuals = y - learning.out_of_fold(model, x, y, list(map(system_of, known)), 3)[0]
    predicted = {"nearest": y[nearest], "boosted": model.fit(x, y).predict(unseen)}
    x, unseen = (
        np.column_stack([features, [published()[name] for name in names]])
        for features, names in ((x, known), (unseen, drawn.labels))
    )
    predicted["recalling"] = model.fit(x, y).predict(unseen)
    for name, values in predicted.items():
        found[name] = baselines.loss_of(problem, drawn, values, residuals)
    return {name: loss / trivial for name, loss in found.items()} | {
        "trivial": trivial / drawn.scale
    }


def main(seeds: int) -> None:
    data.require(formulas.DATASET)
    print("| Task | Linear, eV/atom | Limit | Constant | Nearest | XGBoost | With recall |")
    print("|---" * 7 + "|")
    for problem in problems.PROBLEMS:
        runs = [measure(problem, one, seed) for one in ("train", "test") for seed in range(seeds)]
        spans = [
            f"{min(run[name] for run in runs):.2f}-{max(run[name] for run in runs):.2f}"
            for name in ("trivial", "constant", "nearest", "boosted", "recalling")
        ]
        cells = [f"`{problem.name}`", spans[0], str(problem.share), *spans[1:]]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
