"""How often the reports' 95% intervals hold the truth, in simulated runs.

python benchmarks/intervals.py [DRAWS]
"""

import random
import sys
from collections.abc import Callable
from statistics import fmean

from harness.reports import comparison, statistics, totals
from harness.runs import rows
from harness.trajectory import Trajectory

Draw = Callable[[random.Random], float]
BLANK = rows.summarise(Trajectory(task="", env="e", task_hash="", seed=0, status="scored"))
# {name: (one task's value, the true mean)}
SCORES: dict[str, tuple[Draw, float]] = {
    "pass or fail": (lambda r: r.random() < 0.8, 0.8),
    "dense": (lambda r: r.betavariate(12, 8), 0.6),
    "dense, a tenth score 0": (lambda r: r.uniform(0.85, 0.95) * (r.random() < 0.9), 0.81),
}
DIFFERENCES: dict[str, tuple[Draw, float]] = {
    "pass or fail": (lambda r: (r.random() < 0.6) - (r.random() < 0.4), 0.2),
    "dense, no gain": (lambda r: r.gauss(0, 0.1), 0),
    "dense gain": (lambda r: r.gauss(0.08, 0.03), 0.08),
    "skewed gain": (lambda r: r.betavariate(0.5, 5.75), 0.08),
    "mostly ties": (lambda r: r.random() * (r.random() < 0.1), 0.05),
}
# No interval can both find a steady small gain and allow for a loss that the sample never shows.
RARE_LOSS: tuple[Draw, float] = lambda r: -0.8 if r.random() < 0.05 else r.gauss(0.08, 0.03), 0.036


def of_values(
    interval: Callable[[list[float]], tuple[float, float]],
    case: tuple[Draw, float],
    tasks: int,
    draws: int,
) -> float:
    """The share of runs of `tasks` tasks whose interval holds the true mean."""
    chance, (one, truth) = random.Random(0), case
    found = (interval([float(one(chance)) for _ in range(tasks)]) for _ in range(draws))
    return fmean(low <= truth <= high for low, high in found)


def of_generators(tasks: int, seeds: int, draws: int) -> dict[str, float]:
    """Generators differ in their difficulty, and in what run B gains on them."""
    chance, held = random.Random(0), {}
    for _ in range(draws):
        rates = [chance.betavariate(0.5, 0.5) * 0.7 for _ in range(tasks)]
        gains = [chance.betavariate(0.5, 1) * 0.3 for _ in range(tasks)]
        a, b = (
            [
                BLANK
                | {"task": task, "seed": seed, "instance": seed}
                | {"score": float(chance.random() < rates[task] + side * gains[task])}
                for task in range(tasks)
                for seed in range(seeds)
            ]
            for side in (0, 1)
        )
        same = dict.fromkeys(range(tasks), "")
        own, pair = totals.overall(totals.by_task(a).values()), comparison.compare(a, b, same, same)
        cases = {  # a lone generator's figures are of that generator
            "mean": (own["mean_score_interval"], 0.35 if tasks > 1 else rates[0]),
            "difference": (pair["interval"], 0.1 if tasks > 1 else gains[0]),
            "mean, fresh seeds": (own["seeds_interval"], fmean(rates)),
            "difference, fresh seeds": (pair["seeds_interval"], fmean(gains)),
        }
        for name, (ends, truth) in cases.items():
            if ends:
                held.setdefault(name, []).append(ends[0] <= truth <= ends[1])
    return {name: fmean(found) for name, found in held.items()}


def main(draws: int) -> None:
    """Prints each case's coverage."""
    sizes = (5, 12, 30, 250)
    print("tasks:", *sizes)
    for title, interval, cases in (
        ("mean", statistics.interval, SCORES),
        ("difference", statistics.difference_interval, DIFFERENCES | {"rare loss": RARE_LOSS}),
    ):
        for name, case in cases.items():
            print(
                f"{title}, {name}:", *(f"{of_values(interval, case, n, draws):.3f}" for n in sizes)
            )
    for tasks, seeds in ((1, 30), (6, 10), (12, 5)):
        print(f"{tasks} generators of {seeds} seeds:", of_generators(tasks, seeds, draws // 4))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
