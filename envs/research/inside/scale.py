"""From a regret in physical units to a score. Every family uses this one scale."""

import math
from typing import NamedTuple

RECIPE_SCORE, ORACLE_SCORE = 0.1, 0.5


class Regret(NamedTuple):
    """How far the agent's result is from the best one, and how far doing nothing would be."""

    value: float
    idle: float
    note: str = ""  # for the agent, so it holds no hidden value
    detail: object = None  # for the operator


class Anchors(NamedTuple):
    """The share of the idle regret that each solver leaves: geometric means over train seeds."""

    recipe: float
    oracle: float


def score(share: float, anchors: Anchors) -> float:
    """0 for leaving all of the idle regret, 0.1 at the recipe's anchor and 0.5 at the oracle's.

    Between those it is linear in the share's logarithm. Past the oracle it goes on at the same
    slope, and bends so that only no regret at all scores 1.
    """
    if not share < 1:
        return 0.0
    if share >= anchors.recipe:
        return RECIPE_SCORE * math.log(share) / math.log(anchors.recipe)
    slope = (ORACLE_SCORE - RECIPE_SCORE) / math.log(anchors.recipe / anchors.oracle)
    if share >= anchors.oracle:
        return ORACLE_SCORE - slope * math.log(share / anchors.oracle)
    left = 1 - ORACLE_SCORE
    return float(1 - left * (max(share, 0.0) / anchors.oracle) ** (slope / left))


def share_for(wanted: float, anchors: Anchors) -> float:
    """The reverse of `score`, above the oracle's."""
    left = 1 - ORACLE_SCORE
    power = (ORACLE_SCORE - RECIPE_SCORE) / left / math.log(anchors.recipe / anchors.oracle)
    return float(anchors.oracle * ((1 - wanted) / left) ** (1 / power))
