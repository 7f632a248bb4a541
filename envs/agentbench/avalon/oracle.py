"""A strong player that sees only what an agent sees, and knows how the bots vote."""

import itertools
import json
import re
from typing import Any

from harness import Env

from ..dialogue import call, state_of
from .inside.rules import EVIL, PLAYERS, ROLES

World = tuple[str, ...]  # each player's role


def solve(env: Env) -> None:
    """Play the game to its end."""
    seen = env.trajectory.prompt
    while not env.trajectory.status:
        seen += "\n" + env.step(decide(seen))[0]


def decide(seen: str) -> dict[str, Any]:
    """The next move, from every observation so far."""
    state, worlds = state_of(seen), _possible(seen)
    evil = worlds[0][0] in EVIL

    def clean(team: Any) -> int:
        return sum(_evil(world).isdisjoint(team) for world in worlds)

    if (decision := state["decision"]) == "judge":
        return call("judge", good=[clean([player]) / len(worlds) for player in PLAYERS])
    if decision == "assassinate":
        merlins = [world.index("Merlin") for world in worlds]
        return call("assassinate", player=max(PLAYERS, key=merlins.count))
    if decision == "quest":
        return call("quest", succeed=not evil)
    teams = list(itertools.combinations(PLAYERS, state.get("size") or len(state["team"])))
    best = max(teams, key=clean)  # the first among equals holds player 0
    if decision == "propose":
        return call("propose", team=list(teams[0] if evil else best))
    return call("vote", approve=clean(state["team"]) == (0 if evil else len(worlds)))


def _evil(world: World) -> set[int]:
    return {player for player in PLAYERS if world[player] in EVIL}


def _possible(seen: str) -> list[World]:
    role = re.findall(r"your role is (\w+)", seen)[0]
    known = [set(json.loads(pair)) for pair in re.findall(r"evil players are (\[.*?\])", seen)]
    votes = [
        (json.loads(team), json.loads(ayes))
        for team, ayes in re.findall(r"team (\[.*?\]) was approved by (\[.*?\])", seen)
    ]
    quests = state_of(seen)["quests"]

    def fits(world: World) -> bool:
        evil = _evil(world)
        informed = [player for player in PLAYERS if player and world[player] != "Servant"]
        return (
            world[0] == role
            and all(evil == pair for pair in known)
            and all(evil.isdisjoint(one["team"]) == (not one["fails"]) for one in quests)
            and all(
                (player in ayes) == (evil.isdisjoint(team) != (player in evil))
                for team, ayes in votes
                for player in informed
            )
        )

    return list(filter(fits, sorted(set(itertools.permutations(ROLES)))))
