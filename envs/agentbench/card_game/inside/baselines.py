"""The two opponents. Neither looks at the kind of a hidden fish."""

import random

from .rules import AREA, KINDS, Fish, hidden, living

Move = tuple[int, bool, int]  # the actor, whether it uses its skill, and the target
# Baseline 2 draws from every kind that upstream has, though five of them never play.
_ALL_KINDS = (*KINDS, "barracuda", "mobula", "octopus", "whiteshark", "hammerhead")


def guess(level: int, theirs: list[Fish], dice: random.Random) -> tuple[int, str] | None:
    """The position and kind that the baseline of this level guesses, or None to pass."""
    if level == 1:
        first = living(theirs)[0]
        return None if theirs[first].revealed else (first, dice.choice(KINDS))
    known = [fish.kind for fish in theirs if fish.revealed]
    kinds = [kind for kind in _ALL_KINDS if kind not in known]
    return (dice.choice(hidden(theirs)), dice.choice(kinds)) if hidden(theirs) else None


def first_fish(mine: list[Fish], theirs: list[Fish], dice: random.Random) -> Move:
    """Baseline 1."""
    actor, *allies = living(mine)
    if dice.random() >= 0.3:
        if mine[actor].kind in AREA:
            return actor, True, 0
        if allies:
            return actor, True, allies[0]
    return actor, False, living(theirs)[0]


def greedy(mine: list[Fish], theirs: list[Fish], last_actor: int | None) -> Move:
    """Baseline 2."""
    enemies = living(theirs)
    strongest = max(living(mine), key=lambda position: mine[position].attack)
    weakest = min(enemies, key=lambda position: theirs[position].hp)
    if mine[strongest].attack / 2 >= theirs[weakest].hp:
        return strongest, False, weakest
    area = [position for kind in AREA for position in living(mine) if mine[position].kind == kind]
    if area and len(enemies) > 1:
        return area[0], True, 0
    return strongest, False, last_actor if last_actor in enemies else enemies[0]
