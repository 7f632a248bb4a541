"""Model calls for an episode that has only steps, such as an oracle's.

The real agent is run on the stored observations, with a stand-in model that replies with the stored
actions. So its prompts are exactly those that a model meets under that agent.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from harness.errors import HarnessError, UsageError
from harness.models.model import Connection, Model
from harness.models.provider import Endpoint, Request
from harness.runs import agent as agents
from harness.trajectory import ModelCall, Step, Trajectory

Action = dict[str, Any]
Message = dict[str, Any]

_NO_ANSWER = "done"  # what `react` tells a model to say when no answer is asked for


def _as_tool_call(action: Action, number: int) -> list[Message]:
    function = {"name": action["tool"], "arguments": json.dumps(action["args"])}
    call = {"id": f"call{number:05}", "type": "function", "function": function}
    return [{"content": "", "tool_calls": [call]}]


def _as_text(action: Action, number: int) -> list[Message]:
    name, arguments = action["tool"], action["args"]
    texts = [f"```json\n{json.dumps(action, ensure_ascii=False)}\n```", json.dumps(action)]
    if name == "submit":
        texts.insert(0, f"Final Answer: {arguments.get('answer') or _NO_ANSWER}")
    elif name == "bash" and arguments.keys() == {"command"}:
        fence = max(["``", *re.findall("`+", arguments["command"])], key=len) + "`"
        texts.insert(0, f"{fence}bash\n{arguments['command']}\n{fence}")
    return [{"content": text} for text in texts]


# The ways to ask each agent for an action, the most natural first.
WORDINGS = {"toolcalling": _as_tool_call, "react": _as_text}


class Demonstrator:
    """`name` is one of WORDINGS. `system_prompt` is that agent's setting of the same name."""

    def __init__(self, name: str, system_prompt: str | None = None) -> None:
        if name not in WORDINGS:
            raise UsageError(f"--demonstrate-as takes {' or '.join(WORDINGS)}, not {name!r}.")
        self._name = name
        arguments = {} if system_prompt is None else {"system_prompt": system_prompt}
        self._make = agents.load(name, arguments).make

    def calls(self, episode: Trajectory) -> dict[int, ModelCall]:
        """A call for each step, by its place in the events. A malformed step did nothing, and
        gets none."""
        steps = {
            place: event
            for place, event in enumerate(episode.events)
            if isinstance(event, Step) and isinstance(event.action, dict)
        }
        if not steps:
            return {}
        replay = _Replay(episode, list(steps.values()), WORDINGS[self._name])
        model = Model("demonstration").through(Connection(replay))
        while True:  # each pass strikes out one wording, so it ends
            try:
                agents.run(self._make(), replay, model, agents.Context(episode.task, episode.trial))
                return dict(zip(steps, replay.calls, strict=True))
            except _Misread:
                if not all(replay.wordings):
                    raise HarnessError(
                        f"{self._name} cannot take step {len(replay.calls)} of {episode.task}."
                    ) from None


class _Misread(Exception):
    """The agent took a reply for another action than the stored one."""


class _Replay:
    """The agent's env and its model's provider in one."""

    def __init__(
        self, episode: Trajectory, steps: Sequence[Step], word: Callable[[Any, int], list[Message]]
    ) -> None:
        self._episode, self._steps = episode, steps
        self.wordings = [word(step.action, number) for number, step in enumerate(steps, 1)]
        self.calls: list[ModelCall] = []

    def reset(self) -> tuple[str, dict[str, Any]]:
        self.calls = []
        return self._episode.prompt, {"tools": self._episode.tools, "images": []}

    def step(self, action: Action | str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        step = self._steps[len(self.calls) - 1]
        if _meaning(action) != _meaning(step.action):
            del self.wordings[len(self.calls) - 1][0]
            raise _Misread
        info = {"tools": self._episode.tools, "images": step.images}
        return step.observation, step.reward, len(self.calls) == len(self._steps), False, info

    def ask(self, request: Request) -> ModelCall:
        reply = self.wordings[len(self.calls)][0]
        call = ModelCall(
            role=request.role,
            request=request.body,
            response={"choices": [{"message": reply}]},
            text=reply["content"],
            started=0,
            seconds=0,
        )
        self.calls.append(call)
        return call

    def check(self, endpoint: Endpoint) -> None:
        pass

    def sees_images(self, endpoint: Endpoint) -> bool:
        return False


def _meaning(action: Any) -> Any:
    try:
        action = json.loads(action) if isinstance(action, str) else action
    except ValueError:
        return None
    if action["tool"] == "submit":
        return "submit", action["args"].get("answer") or _NO_ANSWER
    return action["tool"], action["args"]
