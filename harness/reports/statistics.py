"""Estimates over tasks. A task's trials and instances are alike, so it gives a single value."""

import functools
import math
import statistics
from collections.abc import Sequence

ALPHA = 0.05  # two-sided
Weights = Sequence[float] | None  # of each value in the mean; equal if None

_EXACT_UP_TO = 32  # differences; each half of them then has 2 ** 16 patterns of signs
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


def interval(values: Sequence[float], weights: Weights = None) -> tuple[float, float]:
    """95% for the mean of values in [0, 1]. On 0s and 1s this is Agresti and Coull's.

    Without its imagined values, a dozen tasks that all pass would claim a certainty of 100%.
    """
    z = _quantile(ALPHA)
    low, high = _padded_interval(values, weights, (0.0, 1.0), z * z / 2, z)
    return max(0.0, low), min(1.0, high)


def difference_interval(
    differences: Sequence[float], weights: Weights = None, alpha: float = ALPHA
) -> tuple[float, float]:
    """For the mean of values in [-1, 1]. It leaves out 0 just if `paired_p_value` is below alpha.

    On pairs of 0s and 1s it starts from Bonett and Price's, which imagines a -1 and a +1. Small
    dense differences would drown in those, so the two are only as large as the largest difference.
    Ties and short samples can hide larger ones, and so raise that size toward 1.
    """
    z, ties = _quantile(alpha), sum(abs(one) <= 1e-12 for one in differences)
    t = z * (1 + (z * z + 1) / (4 * len(differences)))  # Student's, to first order
    size = max([(ties + 1) / (len(differences) + 1), *map(abs, differences)])
    low, high = _padded_interval(differences, weights, (-size, size), 1.0, t)
    # The imagined values pull the middle toward 0, which must not cut the far end short.
    mean = statistics.fmean(differences, weights)
    low, high = min(low, mean - (high - low) / 2), max(high, mean + (high - low) / 2)
    p_value = paired_p_value(differences, weights)
    if (p_value < alpha) != (low > 0 or high < 0):
        # The test has the last word: the end nearer to 0 becomes Miettinen's test-based limit.
        share = 1 - z / max(_quantile(p_value), 1e-9)
        end = mean * (max(share, 1e-9) if p_value < alpha else min(share, 0.0))
        low, high = (end, high) if mean > 0 else (low, end)
    return max(-1.0, low), min(1.0, high)


def _quantile(p_value: float) -> float:
    return -statistics.NormalDist().inv_cdf(max(p_value, 1e-300) / 2)


def weighted(values: Sequence[float], weights: Weights) -> list[float]:
    """Each value times its weight, scaled so that the weights sum to the effective sample size."""
    if not weights:
        return list(values)
    scale = math.fsum(weights) / math.fsum(one * one for one in weights)
    return [value * weight * scale for value, weight in zip(values, weights, strict=True)]


def _padded_interval(
    values: Sequence[float], weights: Weights, ends: tuple[float, float], each: float, z: float
) -> tuple[float, float]:
    """The normal interval, after adding `each` imagined values at both `ends`."""
    count = math.fsum(weighted([1.0] * len(values), weights)) + 2 * each
    mean = (math.fsum(weighted(values, weights)) + each * sum(ends)) / count
    squares = math.fsum(one * one for one in weighted([one - mean for one in values], weights))
    half = z * math.sqrt(squares + each * sum((end - mean) ** 2 for end in ends)) / count
    return mean - half, mean + half


def paired_p_value(differences: Sequence[float], weights: Weights = None) -> float:
    """Two-sided: how often flipping the differences' signs at random gives a sum as far from 0."""
    return _sign_flips(tuple(one for one in weighted(differences, weights) if abs(one) > 1e-12))


@functools.lru_cache(maxsize=8)  # a comparison asks for each of its intervals
def _sign_flips(differences: tuple[float, ...]) -> float:
    import numpy as np

    sizes, observed = np.abs(differences), abs(math.fsum(differences)) - 1e-9
    if observed <= 0:
        return 1.0
    if len(sizes) <= _EXACT_UP_TO:
        halves = [np.zeros(1), np.zeros(1)]
        for place, size in enumerate(sizes):
            halves[place % 2] = np.concatenate([halves[place % 2] + size, halves[place % 2] - size])
        far = np.searchsorted(np.sort(halves[0]), np.sort(-observed - halves[1]), side="right")
        return float(2 * far.sum() / 2 ** len(sizes))
    if len(sizes) >= _NORMAL_FROM:
        # Less half the step between neighbouring sums, as these may be whole numbers.
        return min(1.0, math.erfc((observed - sizes.min()) / math.sqrt(2 * sizes @ sizes)))
    signs = np.random.default_rng(0).integers(2, size=(_DRAWS, len(sizes)), dtype=np.int8) * 2 - 1
    return float((np.sum(np.abs(signs @ sizes) >= observed) + 1) / (_DRAWS + 1))
