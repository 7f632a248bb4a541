"""Play a stored solution, or else work one out from the game's own facts."""

import re
from collections import Counter
from collections.abc import Sequence

from harness import Env

from ..dialogue import call
from .protocol import in_grammar

_TREATMENTS = {
    "isclean": ("clean", "sinkbasin"),
    "ishot": ("heat", "microwave"),
    "iscool": ("cool", "fridge"),
}


def solve(stored: Sequence[str], env: Env) -> None:
    """A plan's `go to` and `open` are played only where they are available."""
    choices = env.trajectory.prompt.split("\n")
    for command in stored or plan(env.task.secret.state["pddl_problem"]):
        command = in_grammar(command, env.task.labels["grammar"])
        if stored or command in choices or not command.startswith(("open ", "go to ")):
            choices = env.step(call("take_action", command=command))[0].split("\n")
        if env.trajectory.status:
            return


def plan(problem: str) -> list[str]:
    """The commands that reach the goal of a game's PDDL problem."""
    facts, _, goal = problem.lower().partition("(:goal")
    names = _names(facts)
    kinds = dict(re.findall(r"\((?:object|receptacle)type (\S+) (\w+)type\)", facts))
    places = dict(re.findall(r"\(inreceptacle (\S+) ([^\s)]+)\)", facts))
    spots = dict(re.findall(r"\(receptacleatlocation (\S+) ([^\s)]+)\)", facts))
    wanted = re.findall(r"\(objecttype \?\w+ (\w+)type\)", goal)
    homes = re.findall(r"\(receptacletype \?\w+ (\w+)type\)", goal)

    def every(kind: str) -> list[str]:
        return sorted(one for one in kinds if kinds[one] == kind)

    def visit(place: str) -> list[str]:
        """Places that stand together are all reached under the name of one of them."""
        together = [one for one in spots if spots[one] == spots[place]]
        return [*(f"go to {names[one]}" for one in together), f"open {names[place]}"]

    def fetch(thing: str) -> list[str]:
        return [*visit(places[thing]), f"take {names[thing]} from {names[places[thing]]}"]

    if "istoggled" in goal:
        lamp, thing = (next(one for one in every(kind) if one in places) for kind in wanted)
        if "lamp" in kinds[thing]:
            lamp, thing = thing, lamp
        return [*fetch(thing), *visit(places[lamp]), f"use {names[lamp]}"]
    home, commands = every(homes[0])[0], []
    things = [one for one in every(wanted[0]) if one in places]
    for thing in sorted(things, key=lambda one: places[one] == home)[: len(wanted)]:
        commands += fetch(thing)
        for fact, (verb, kind) in _TREATMENTS.items():
            if f"({fact} " in goal:
                machine = every(kind)[0]
                commands += [*visit(machine), f"{verb} {names[thing]} with {names[machine]}"]
        commands += [*visit(home), f"put {names[thing]} in/on {names[home]}"]
    return commands


def _names(facts: str) -> dict[str, str]:
    """ALFWorld numbers the things of a kind from the last id in sorted order to the first."""
    names, counts = {}, Counter[str]()
    for one in sorted(
        set(re.findall(r"\b\w+_bar_\w+", facts.partition("(:init")[2])), reverse=True
    ):
        kind = one.partition("_bar_")[0] + "basin" * ("basin" in one)
        counts[kind] += 1
        names[one] = f"{kind} {counts[kind]}"
    return names
