"""The card game's text protocol in AgentBench v0.2: upstream's rules, in our own words."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness import TextProtocol

from .. import history
from ..dialogue import alternate, call, state_of
from .inside.rules import KINDS, PHASES, Fish, living, move_problem

TRIES = 5
RULES = """You play Aquawar, a battle of four fish a side, at positions 0 to 3. Each side has \
one eel, one flame, one spray and one sunfish, but the kinds of the enemy's fish are hidden. Every \
fish starts with 400 HP and 200 attack. A side with no living fish loses.

A turn is a guess, then an action. A right guess at the kind of a living, hidden enemy reveals it, \
and costs every enemy fish 50 HP. A wrong guess costs nothing. In the action, one of your living \
fish makes a normal attack on one enemy, for half its attack, or uses its active skill.

Active skills:
- Area attack (eel, spray): hits every enemy for 35% of its attack.
- Infight (flame, sunfish): hurts another living fish of its own side by 75, and gains 140 attack.

Passive skills:
- Counter (flame, spray): when an ally is attacked and left under 30% HP, hits the attacker for 30.
- Deflect (eel, sunfish): when attacked, takes 70% of the damage and spreads 30% over its living \
allies. It gains 40 attack for every 200 damage that it has taken."""
_ASK = {
    True: 'Make your guess. Think, then give one JSON object: {"guess_type": the kind, '
    '"target_position": the enemy\'s position}.',
    False: 'Choose your action. Think, then give one JSON object: {"pick_fish": the kind of your '
    'fish, "action": "normal" or "active", "target_position": the target\'s position}.',
}


class CardProtocol(TextProtocol):
    """Guesses and actions have separate histories, which hold only the replies that were valid."""

    name = "agentbench"
    rounds: int = (PHASES + 2) // 2 * TRIES
    _state: dict[str, Any]

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The first question. Each history starts with the rules."""
        self._kept = {kind: [f"{RULES}\n\n{_ASK[kind]}", "I am ready."] for kind in _ASK}
        return alternate([self.observe(prompt.removeprefix(RULES).strip(), info)])

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """Notes the board, and asks for a guess if one is allowed, else for an action."""
        self._seen, self._state = observation, state_of(observation) or self._state
        self._guessing, self._tries = bool(self._state["may_guess"]), 0
        return self._question()

    def parse(self, reply: str) -> dict[str, Any] | str | None:
        """The first legal move, or the question again. Failing to act in TRIES ends it."""
        self._tries += 1
        if (move := first_legal(reply, self._state, self._guessing)) is not None:
            self._kept[self._guessing] += [self._question(), reply]
        elif self._tries < TRIES:
            return self._question()
        if move or not self._guessing:
            return move
        self._guessing, self._tries = False, 0  # the action that follows forgoes the guess
        return self._question()

    def window(self, messages: list[dict[str, Any]], /) -> list[dict[str, Any]]:
        """The history of guesses or that of actions, and then the open question."""
        return history.window(alternate([*self._kept[self._guessing], self._question()]))

    def _question(self) -> str:
        return f"{self._seen}\n\n{_ASK[self._guessing]}"


def teams_of(state: dict[str, Any]) -> tuple[list[Fish], list[Fish]]:
    """Both sides, as far as an observation shows them."""
    return (
        [Fish(one["fish"], one["hp"], one["attack"]) for one in state["you"]],
        [Fish(one["fish"], one["hp"], revealed=one["fish"] in KINDS) for one in state["enemy"]],
    )


def first_legal(reply: str, state: dict[str, Any], guessing: bool) -> dict[str, Any] | None:
    """The tool call; or an empty one for a guess at a revealed fish, which wastes the guess."""
    mine, theirs = teams_of(state)
    for move, target in _objects(reply):
        kind, action = move.get("guess_type" if guessing else "pick_fish"), move.get("action")
        if kind not in KINDS:
            continue
        if guessing and target in living(theirs):
            return {} if theirs[target].revealed else call("guess", position=target, fish=kind)
        if not guessing and action in ("normal", "active"):
            actor = [fish.kind for fish in mine].index(kind)
            if not move_problem(mine, theirs, actor, action == "active", target):
                return call("act", fish=kind, action=action, target=target if 0 < target < 4 else 0)
    return None


def _objects(reply: str) -> Iterator[tuple[dict[str, Any], int]]:
    for text in re.findall(r"\{[^{}]*\}", reply):
        try:
            move = json.loads(text.replace("'", '"'))
            yield move, int(str(move["target_position"]))
        except (ValueError, KeyError, RecursionError):
            continue
