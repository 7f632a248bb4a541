"""Avalon's text protocol in AgentBench v0.2. Its rules are upstream's; the words are ours."""

import re
from typing import Any

from harness import TextProtocol

from .. import history
from ..dialogue import alternate, call, state_of
from .inside.game import team_problem

DECISIONS = 37  # at most: 25 votes, 5 proposals, 5 quests, the assassination and the judgement
RULES = """You play The Resistance: Avalon with four others, without discussion. Merlin and two \
Servants are good. The Assassin and the Minion are evil. Merlin and the evil players know every \
player's side, and the Servants know only their own.

There are up to five quests, for teams of 2, 3, 2, 3 and 3 players. The leader proposes a team, \
everyone votes in the open, and the next player becomes the leader. A team needs a majority, but \
the fifth proposal for a quest goes whatever the votes. Each member then plays a card in secret, \
and one fail card fails the quest. Evil wins if three quests fail. If three succeed, the Assassin \
names a player: evil wins if that is Merlin, and otherwise good wins."""
_FORMS = {
    "propose": "the team that it proposes, as `Answer: [player numbers]`",
    "vote": "whether it approves the team, as `Answer: Yes` or `Answer: No`",
    "quest": "whether it helps the quest succeed, as `Answer: Yes` or `Answer: No`",
    "assassinate": "the player whom it assassinates, as `Answer: [player number]`",
    "judge": "each player's probability of being good, as `Answer: {0: p, 1: p, 2: p, 3: p, 4: p}`",
}
_THINK = "\n\nThink it through, then decide."
_BELIEF = re.compile(r"""\b([0-4])["']?\s{0,9}:\s{0,9}(\d{1,9}(?:\.\d{0,20})?|\.\d{1,20})""")


class AvalonProtocol(TextProtocol):
    """A decision is a reply in free text, then its restatement in a fresh history."""

    name = "agentbench"
    rounds: int = 4 * DECISIONS

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The first decision. The rules are kept for `window` to put before it."""
        introduction, _, first = prompt.rpartition("\n\n")
        self._kept, self._restating = [introduction, "I am ready."], ""
        return alternate([self.observe(first, info)])

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """Notes the game's state, and asks for thought if a decision is due."""
        self._state, self._retried = state_of(observation), False
        self._kept.append(observation + _THINK if self._state else observation)
        return self._kept[-1]

    def parse(self, reply: str) -> dict[str, Any] | str | None:
        """Asks for a restatement, then gives its move. A bad team or vote gets one retry."""
        decision = self._state["decision"]
        if not self._restating:
            self._kept.append(reply)
            self._restating = f"{reply}\n\nFrom the text above, give only {_FORMS[decision]}."
            return self._restating
        self._restating = ""
        if move := read(reply, self._state):
            return move
        if self._retried or decision in ("assassinate", "judge"):
            return None
        self._retried = True
        wanted = (
            f"{self._state['size']} different players" if "size" in self._state else "Yes or No"
        )
        self._kept.append(f"That was no valid decision. Answer with {wanted}.")
        return self._kept[-1]

    def window(self, messages: list[dict[str, Any]], /) -> list[dict[str, Any]]:
        """The request for a restatement alone, or else the window of the game so far."""
        return history.window(alternate([self._restating] if self._restating else self._kept))


def read(reply: str, state: dict[str, Any]) -> dict[str, Any] | None:
    """A restatement's decision, if it is a legal one."""
    decision, answer = state["decision"], reply.rpartition("Answer:")[2]
    numbers = [int(digits[:9]) for digits in re.findall(r"[0-9]+", answer)]
    if decision == "propose":
        return None if team_problem(numbers, state["size"]) else call("propose", team=numbers)
    if decision == "assassinate":
        return call("assassinate", player=numbers[-1]) if numbers and numbers[-1] < 5 else None
    if decision == "judge":
        beliefs = {int(player): float(belief) for player, belief in _BELIEF.findall(answer)}
        return call("judge", good=[beliefs[p] for p in range(5)]) if len(beliefs) == 5 else None
    if not (words := re.findall(r"\b(?:Yes|No)\b", answer)):
        return None
    yes = words[-1] == "Yes"
    return call("vote", approve=yes) if decision == "vote" else call("quest", succeed=yes)
