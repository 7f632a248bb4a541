"""One ALFWorld game. Its file holds where everything is, so it stays in this process's memory."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from harness import Toolkit, ToolResult, tool

LIST = "AVAILABLE ACTIONS:"
NOTHING = "Nothing happens."


@contextlib.contextmanager
def _translating_once(game: dict[str, str]) -> Iterator[None]:
    """TextWorld translates a game twice to load it and twice to reset it, which is most of a
    start's time. Half of that is for its planner, which never runs here."""
    import fast_downward

    translate = fast_downward.pddl2sas
    translated = translate(game["pddl_domain"], game["pddl_problem"])
    fast_downward.pddl2sas = lambda *arguments, **options: translated
    try:
        yield
    finally:
        fast_downward.pddl2sas = translate


class Household(Toolkit):
    """The running game, which takes the agent's commands."""

    def __init__(self, secret: dict[str, str], seed: int) -> None:
        os.environ["ALFWORLD_DATA"] = "/tmp"  # the package makes this folder on import
        import textworld
        from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
        from textworld.envs import PddlEnv

        self.game = secret
        self.commands: list[str] = []
        wanted = textworld.EnvInfos(won=True, admissible_commands=True)
        self.world = AlfredDemangler(PddlEnv(wanted), shuffle=False)
        with _translating_once(secret):
            self.world.load(secret)
            self.state: Any = self.world.reset()

    def opening(self) -> str:
        """The room and the goal, as the game first describes them."""
        return self._shown("\n".join(self.state.feedback.split("\n\n")[1:]))  # less the banner

    @tool
    def take_action(self, command: str) -> ToolResult:
        """Do one thing in the house.

        Args:
            command: One of the available actions, word for word.
        """
        command = command.strip().lower()
        if command not in self.state.admissible_commands:
            return ToolResult(self._shown(NOTHING))
        self._do(command)
        text, won = re.sub(r"^You arrive at loc \d+\. ", "", self.state.feedback), self.state.won
        return ToolResult(self._shown(text), reward=won, done=won)

    def snapshot(self) -> bytes:
        """The planner's state is in C++, so a copy plays the same commands again."""
        return json.dumps([self.game, self.commands]).encode()

    def restore(self, snapshot: bytes) -> None:
        """Starts the game anew, and plays the saved commands again."""
        game, commands = json.loads(snapshot)
        Household.__init__(self, game, 0)
        for command in commands:
            self._do(command)

    def _do(self, command: str) -> None:
        self.state = self.world.step(command)[0]
        self.commands.append(command)

    def _shown(self, text: str) -> str:
        return "\n".join([text.strip(), LIST, *self.state.admissible_commands])
