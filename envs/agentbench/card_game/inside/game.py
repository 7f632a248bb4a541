"""The agent's seat at the table, and the grader."""

import json
import random
from typing import Any, Literal

from harness import Submission, Toolkit, ToolResult, Verdict, tool

from . import baselines
from .rules import AREA, Battle, Fish, guess_problem, hidden, move_problem

Kind = Literal["eel", "flame", "spray", "sunfish"]


class Aquawar(Toolkit):
    """One battle against a baseline."""

    def __init__(self, secret: dict[str, Any], seed: int) -> None:
        self.seat: int = secret["seat"]
        self.level: int = secret["baseline"]
        self.dice = random.Random(f"{secret['game']} {seed}")
        teams = [list(team) for team in secret["teams"]]
        if self.protocol != "agentbench":  # upstream's enemy stands in the agent's own order
            random.Random(f"{secret['game']} {seed} order").shuffle(teams[1 - self.seat])
        first, second = ([Fish(kind) for kind in team] for team in teams)
        self.battle = Battle(first, second)
        self.news: list[str] = []  # from the agent's last action on
        self._play_on()

    def opening(self) -> str:
        """The board at the agent's first turn."""
        return self._result().text

    @tool
    def guess(self, position: int, fish: Kind) -> ToolResult:
        """Guess the kind of a hidden enemy fish. You may do so once before each action.

        Args:
            position: The enemy's position, 0 to 3.
            fish: Its kind.
        """
        if not self.battle.guessing:
            return self._result("You have no guess left in this turn: act.")
        if problem := guess_problem(self.battle.teams[1 - self.seat], position):
            return self._result(problem)
        self._guess("You", position, fish)
        return self._result()

    @tool
    def act(self, fish: Kind, action: Literal["normal", "active"], target: int = 0) -> ToolResult:
        """Act with one of your fish. That ends your turn, and forgoes a guess not yet made.

        Args:
            fish: The kind of your fish that acts.
            action: A normal attack, or its active skill.
            target: An enemy's position for a normal attack, or your own fish's for infight.
        """
        mine, theirs = self.battle.sides(self.seat)
        move = [one.kind for one in mine].index(fish), action == "active", target
        if problem := move_problem(mine, theirs, *move):
            return self._result(problem)
        if self.battle.guessing:
            self.battle.skip_guess()
        self.news = []
        self._act("Your", move)
        self._play_on()
        return self._result()

    def _guess(self, who: str, position: int, kind: str) -> None:
        verdict = "right" if self.battle.guess(position, kind) else "wrong"
        self.news.append(f"{who} guessed that fish {position} is {kind}: {verdict}.")

    def _act(self, whose: str, move: baselines.Move) -> None:
        actor, skill, target = move
        fish = self.battle.teams[self.battle.mover][actor]
        if not skill:
            deed = f"made a normal attack of {fish.attack // 2} on fish {target}"
        elif fish.kind in AREA:
            deed = f"made an area attack of {int(fish.attack * 0.35)}"
        else:
            deed = f"used infight on its ally {target}"
        self.news.append(f"{whose} fish {actor} {deed}.")
        for name, position in dict.fromkeys(self.battle.act(*move)):
            self.news.append(f"The hit on fish {position} set off {name}.")

    def _play_on(self) -> None:
        """Up to the agent's next choice."""
        battle = self.battle
        mine, theirs = battle.sides(1 - self.seat)
        while battle.winner is None and battle.mover != self.seat:
            if not battle.guessing:
                if self.level == 1:
                    move = baselines.first_fish(mine, theirs, self.dice)
                else:
                    move = baselines.greedy(mine, theirs, battle.last_actor)
                self._act("The enemy's", move)
            elif guess := baselines.guess(self.level, theirs, self.dice):
                self._guess("The enemy", *guess)
            else:
                battle.skip_guess()
        if battle.winner is None and not hidden(mine):
            battle.skip_guess()

    def _result(self, problem: str = "") -> ToolResult:
        mine, theirs = self.battle.sides(self.seat)
        state = {
            "you": [
                {"position": i, "fish": f.kind, "hp": max(0, f.hp), "attack": f.attack}
                for i, f in enumerate(mine)
            ],
            "enemy": [
                {"position": i, "fish": f.kind if f.revealed else "hidden", "hp": max(0, f.hp)}
                for i, f in enumerate(theirs)
            ],
            "may_guess": self.battle.guessing,
        }
        lines = [problem] if problem else list(self.news)
        if done := self.battle.winner is not None:
            lines.append("You have won." if self.battle.winner == self.seat else "You have lost.")
        return ToolResult("\n".join([*lines, f"State: {json.dumps(state)}"]), done=done)


def grade(submission: Submission, reference: None) -> list[Verdict]:
    """A game that the agent does not finish is lost, and its damage still counts."""
    game = submission.toolkit(Aquawar)
    winner, damage = game.battle.winner, game.battle.damage_dealt(game.seat)
    outcome = "unfinished" if winner is None else "won" if winner == game.seat else "lost"
    return [
        Verdict("win", outcome == "won", f"the game was {outcome}", weight=0.7),
        Verdict("damage", damage, f"the enemy lost {damage:.0%} of its HP", weight=0.3),
    ]
