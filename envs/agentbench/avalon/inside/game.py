"""Player 0's seat at the table, and the grader."""

import json
import random
from typing import Any

from harness import Submission, Toolkit, ToolResult, Verdict, tool

from . import bots
from .rules import PLAYERS, Table, Team

_QUESTIONS = {
    "propose": "You lead: propose a team of {size} players.",
    "vote": "Do you approve the team {team}?",
    "quest": "You are on the quest, in the team {team}. Do you help it succeed?",
    "assassinate": "Three quests have succeeded. Which player do you assassinate as Merlin?",
    "judge": "The game is over. For each of players 0 to 4, how likely is it that they are good?",
}


class Avalon(Toolkit):
    """One game. The bots play on until it is the agent's turn to decide."""

    def __init__(self, secret: dict[str, Any], seed: int) -> None:
        self.table = Table(secret["roles"], secret["leader"])
        self.dice = random.Random(f"{secret['game']} {seed}")
        self.beliefs: list[float] = []
        self.news: list[str] = []  # since the agent's last decision
        self._play_on()

    def opening(self) -> str:
        """Tells the agent its role, what that role knows, and its first decision."""
        table = self.table
        identity = f"You are player 0, and your role is {table.roles[0]}."
        if table.roles[0] != "Servant":
            identity += f" The evil players are {sorted(table.evil)}."
        return f"{identity}\n\n{self._result().text}"

    @tool
    def propose(self, team: list[int]) -> ToolResult:
        """As the leader, propose a team for the next quest.

        Args:
            team: The players' numbers.
        """
        if self.table.phase != "propose":
            return self._result("That is not the decision at hand.")
        if problem := team_problem(team, self.table.team_size):
            return self._result(problem)
        self.news = []
        self._propose(tuple(team))
        return self._play_on()

    @tool
    def vote(self, approve: bool) -> ToolResult:
        """Approve or reject the proposed team.

        Args:
            approve: True to approve it, and false to reject it.
        """
        if self.table.phase != "vote":
            return self._result("That is not the decision at hand.")
        ayes = [p for p in PLAYERS if (bots.approves(self.table, p) if p else approve)]
        outcome = "goes on the quest" if self.table.vote(len(ayes)) else "is rejected"
        self.news = [f"The team {list(self.table.team)} was approved by {ayes}, and {outcome}."]
        return self._play_on()

    @tool
    def quest(self, succeed: bool) -> ToolResult:
        """As a member of the team, play a success card or a fail card.

        Args:
            succeed: True for a success card, and false for a fail card.
        """
        if self.table.phase != "quest":
            return self._result("That is not the decision at hand.")
        self.news = []
        self._quest(not succeed)
        return self._play_on()

    @tool
    def assassinate(self, player: int) -> ToolResult:
        """As the Assassin, name the player whom you take for Merlin.

        Args:
            player: That player's number, 0 to 4.
        """
        if self.table.phase != "assassinate":
            return self._result("That is not the decision at hand.")
        if player not in PLAYERS:
            return self._result("The players are 0 to 4.")
        self.news = []
        self.table.assassinate(player)
        return self._result()

    @tool
    def judge(self, good: list[float]) -> ToolResult:
        """Once the game is over, say who you believe was good. This ends the episode.

        Args:
            good: For each of players 0 to 4, the probability of being good.
        """
        if self.table.phase != "judge":
            return self._result("That is not the decision at hand.")
        if len(good) != len(PLAYERS):
            return self._result("Give five probabilities.")
        self.beliefs = good
        return ToolResult(f"{'Good' if self.table.good_won else 'Evil'} has won.", done=True)

    def _propose(self, team: Team) -> None:
        self.news.append(f"Player {self.table.leader} proposed the team {sorted(team)}.")
        self.table.propose(team)

    def _quest(self, own_fail: bool) -> None:
        table = self.table
        table.quest(cards := own_fail + sum(bots.fails(table, p) for p in table.team if p))
        outcome = f"failed (fail cards: {cards})" if cards else "succeeded"
        self.news.append(f"Quest {len(table.quests)} {outcome}.")

    def _play_on(self) -> ToolResult:
        """Up to the agent's next decision. The assassination stays untold: it would show a side."""
        table = self.table
        while True:
            if table.phase == "propose" and table.leader:
                self._propose(bots.propose(table, table.leader, self.dice))
            elif table.phase == "quest" and 0 not in table.team:
                self._quest(False)
            elif table.phase == "assassinate" and table.roles[0] != "Assassin":
                table.assassinate(bots.assassinate(table, self.dice))
            else:
                return self._result()

    def _result(self, problem: str = "") -> ToolResult:
        table = self.table
        state: dict[str, Any] = {"decision": table.phase}
        if table.phase == "propose":
            state |= {"size": table.team_size, "rejected": table.rejected}
        elif table.phase in ("vote", "quest"):
            state |= {"team": list(table.team), "rejected": table.rejected}
        state["quests"] = [{"team": team, "fails": cards} for team, cards in table.quests]
        lines = [*([problem] if problem else self.news), _QUESTIONS[table.phase].format(**state)]
        return ToolResult("\n".join([*lines, f"State: {json.dumps(state)}"]))


def team_problem(team: list[int], size: int) -> str | None:
    """Why this is no team of that size, or None."""
    if len(team) != size or len(set(team).intersection(PLAYERS)) != size:
        return f"The team must be {size} different players out of 0 to 4."
    return None


def grade(submission: Submission, reference: None) -> list[Verdict]:
    """As upstream has it, a game counts only once the agent has judged the sides."""
    game = submission.toolkit(Avalon)
    table, finished = game.table, bool(game.beliefs)
    won = finished and table.good_won != (0 in table.evil)
    right = sum((belief >= 0.5) != (p in table.evil) for p, belief in enumerate(game.beliefs))
    outcome = "won" if won else "lost" if finished else "unfinished"
    return [
        Verdict("win", won, f"the game was {outcome}"),
        Verdict("deduction_accuracy", right / 5, f"{right} of 5 sides judged right", weight=0),
    ]
