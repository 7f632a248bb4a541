"""The model's native tool calls, several to a reply if it likes."""

import json
import re
from typing import Any

from harness import Context, Model

from .chat import Chat, ChatAgent, Message, shown, speak, turns
from .react import final_answer

_RULES = "Solve the task with the tools. Calls in one reply run in order."
_SUBMIT = " When the work is done, call submit."


class ToolCallingAgent(ChatAgent):
    """`settings` go to the model with each call: temperature, tool_choice and so on."""

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Carry out the model's native tool calls, until the episode or the turns end."""
        prompt, info = env.reset()
        if "messages" in info:
            return speak(env, model, info, self.max_iterations, self.settings)
        submits = any(tool["function"]["name"] == "submit" for tool in info["tools"])
        rules = _RULES + _SUBMIT if submits else _RULES
        task = shown(prompt, info["images"], model, self.vision)
        chat = Chat(model, rules, task, self.settings | {"tools": info["tools"]})
        for turn in turns(self.max_iterations):
            reply = chat.ask().message
            if "tool_calls" in reply:
                calls = reply["tool_calls"]
                reply["tool_calls"] = repeated = _repeatable(calls, turn)
                answers = self._act(env, model, calls, repeated)
            else:
                answer = final_answer(reply["content"]) if submits else None
                # A reply without a call still costs a step, so the loop ends.
                action = "" if answer is None else {"tool": "submit", "args": {"answer": answer}}
                nudge = {"role": "user", "content": f"That reply called no tool. {rules}"}
                answers = None if any(env.step(action)[2:4]) else [nudge]
            if answers is None:
                return
            chat.add(reply, *answers)

    def _act(
        self, env: Any, model: Model, calls: list[Message], repeated: list[Message]
    ) -> list[Message] | None:
        """The messages that answer the calls, or None once the episode is over."""
        answers, images = [], []
        for call, known_as in zip(calls, repeated, strict=True):
            observation, _, terminated, truncated, info = env.step(_action(call["function"]))
            if terminated or truncated:
                return None
            content = observation or "(no output)"
            answers.append({"role": "tool", "tool_call_id": known_as["id"], "content": content})
            images += info["images"]
        if images:  # a tool's message can hold only text
            content = shown("The tools' images:", images, model, self.vision)
            answers.append({"role": "user", "content": content})
        return answers


def _arguments(function: Message) -> Message | None:
    try:
        arguments = json.loads(function.get("arguments") or "{}", strict=False)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _action(function: Message) -> Message | str:
    if (arguments := _arguments(function)) is not None:
        return {"tool": function.get("name"), "args": arguments}
    # As text, so that the env says what is wrong with it.
    return f'{{"tool": {json.dumps(function.get("name"))}, "args": {function["arguments"]}}}'


def _repeatable(calls: list[Message], turn: int) -> list[Message]:
    """Providers refuse a history with broken JSON or a repeated id. That would be an `error`,
    through which a model could dodge its 0."""
    ids = [call.get("id") for call in calls]
    mended = []
    for index, call in enumerate(calls):
        function = call["function"]
        name = re.sub(r"[^\w-]", "_", function.get("name") or "_", flags=re.ASCII)[:64]
        try:
            sound = isinstance(json.loads(function["arguments"]), dict)
        except (ValueError, TypeError, RecursionError):
            sound = False
        arguments = function["arguments"] if sound else json.dumps(_arguments(function) or {})
        unique = ids[index] and ids.index(ids[index]) == index
        own = {"id": ids[index] if unique else f"call_{turn}_{index}"}
        mended.append(call | own | {"function": {"name": name, "arguments": arguments}})
    return mended
