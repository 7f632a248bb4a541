"""A player that sees only observations. It guesses from clues, and acts as baseline 2 does."""

import itertools
import re

from harness import Env

from ..dialogue import call, state_of
from .inside.baselines import greedy
from .inside.rules import AREA, COUNTERS, KINDS, hidden
from .protocol import teams_of

Order = tuple[str, ...]


def solve(env: Env) -> None:
    """Play the battle to its end."""
    orders: list[Order] = list(itertools.permutations(KINDS))  # upstream's comes first
    observation = env.trajectory.prompt
    while not env.trajectory.status:
        state = state_of(observation)
        mine, theirs = teams_of(state)
        orders = [order for order in orders if _fits(order, observation)]
        if state["may_guess"]:
            first = orders[0]
            surest = max(hidden(theirs), key=lambda at: sum(o[at] == first[at] for o in orders))
            move = call("guess", position=surest, fish=first[surest])
        else:
            actor, skill, target = greedy(mine, theirs, None)
            action = "active" if skill else "normal"
            move = call("act", fish=mine[actor].kind, action=action, target=target)
        observation = env.step(move)[0]


def _fits(order: Order, news: str) -> bool:
    guesses = re.findall(r"You guessed that fish (\d) is (\w+): (\w+)", news)
    skills = re.findall(r"The enemy's fish (\d) (made an area|used infight)", news)
    deflected = re.findall(r"fish (\d) set off deflect", news.partition("The enemy")[0])
    return (
        all((order[int(at)] == kind) == (said == "right") for at, kind, said in guesses)
        and all((order[int(at)] in AREA) == ("area" in skill) for at, skill in skills)
        and all(order[int(at)] not in COUNTERS for at in deflected)
    )
