"""Estimates over tasks. The trials of one task are alike, so a task is the unit of evidence."""

import math
import statistics
from collections.abc import Sequence

Z = 1.959963984540054  # 95%, two-sided
_EXACT_UP_TO = 20  # differences; the test then weighs 2 ** 20 patterns of signs
_DRAWS = 100_000
_NORMAL_FROM = 200


def pass_at_k(trials: int, passed: int, k: int) -> float:
    """The chance that at least one of k fresh trials passes, without bias. Needs k <= trials."""
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)


def pass_hat_k(trials: int, passed: int, k: int) -> float:
    """The chance that all k pass, without bias."""
    return math.comb(passed, k) / math.comb(trials, k)


def standard_error(values: Sequence[float]) -> float | None:
    """That of the mean, or None for fewer than two values."""
    return statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None


def interval(values: Sequence[float]) -> tuple[float, float]:
    """95% for the mean of values in [0, 1]. On 0s and 1s this is Agresti and Coull's."""
    return _padded_interval(values, 0.0, Z * Z / 2)


def difference_interval(differences: Sequence[float]) -> tuple[float, float]:
    """95% for the mean of values in [-1, 1]. On pairs of 0s and 1s this is Bonett and Price's."""
    return _padded_interval(differences, -1.0, 1.0)


def _padded_interval(values: Sequence[float], least: float, weight: float) -> tuple[float, float]:
    """The normal interval, after adding `weight` imagined values at each end of the range.

    Without them, a dozen tasks that all pass would claim a certainty of 100%.
    """
    count = len(values) + 2 * weight
    mean = (math.fsum(values) + weight * (least + 1)) / count
    ends = weight * ((least - mean) ** 2 + (1 - mean) ** 2)
    half = Z * math.sqrt(math.fsum((value - mean) ** 2 for value in values) + ends) / count
    return max(least, mean - half), min(1.0, mean + half)


def paired_p_value(differences: Sequence[float]) -> float:
    """Two-sided: how often flipping the differences' signs at random gives a sum as far from 0."""
    import numpy as np

    sizes = np.abs([one for one in differences if abs(one) > 1e-12])
    observed = abs(math.fsum(differences)) - 1e-9
    if len(sizes) <= _EXACT_UP_TO:
        sums = np.zeros(1)
        for size in sizes:
            sums = np.concatenate([sums + size, sums - size])
        return float(np.mean(np.abs(sums) >= observed))
    if len(sizes) >= _NORMAL_FROM:
        # Less half the step between neighbouring sums, as these may be whole numbers.
        return min(1.0, math.erfc((observed - sizes.min()) / math.sqrt(2 * sizes @ sizes)))
    signs = np.random.default_rng(0).integers(2, size=(_DRAWS, len(sizes)), dtype=np.int8) * 2 - 1
    return float((np.sum(np.abs(signs @ sizes) >= observed) + 1) / (_DRAWS + 1))
