"""The model's native tool calls, several to a reply if it likes."""

import json
import re
from typing import Any

from harness import Context, Model
from harness.trajectory import ModelCall

from . import text_calls
from .chat import TOO_LONG, Chat, ChatAgent, Message, prompted, said, shown, speak, turns
from .replies import after_thinking, final_answer

_RULES = "Solve the task with the tools. Calls in one reply run in order."
_SUBMIT = " When the work is done, call submit."


class ToolCallingAgent(ChatAgent):
    """`settings` go to the model with each call: temperature, tool_choice and so on."""

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Carry out the model's native tool calls, until the episode or the turns end."""
        prompt, info = env.reset()
        model = prompted(model, self.system_prompt)
        if "messages" in info:
            return speak(env, model, info, self.max_iterations, self.settings)
        submits = any(tool["function"]["name"] == "submit" for tool in info["tools"])
        rules = _RULES + _SUBMIT if submits else _RULES
        task = shown(prompt, info["images"], model, self.vision)
        chat = Chat(model, rules, task, self.settings | {"tools": info["tools"]})
        for turn in turns(self.max_iterations):
            call = chat.ask()
            reply, calls = _read(call, info["tools"])
            if calls:
                reply["tool_calls"] = repeated = _repeatable(calls, turn)
                answers = self._act(env, model, calls, repeated)
                if answers and call.cut:
                    answers.append({"role": "user", "content": TOO_LONG})
            elif call.cut:
                chat.add_cut(call)
                continue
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


def _read(call: ModelCall, tools: list[Message]) -> tuple[Message, list[Message]]:
    """The reply for the history, and its whole tool calls."""
    reply, calls = said(call), call.message.get("tool_calls")
    if calls:  # a server may close the last one's JSON itself, so it only looks whole
        return reply, calls[:-1] if call.cut else calls
    if found := text_calls.find(text := after_thinking(call.text), tools, bool(call.cut)):
        reply["content"] = text_calls.before_calls(text)
    functions = ({"name": name, "arguments": arguments} for name, arguments in found)
    return reply, [{"type": "function", "function": one} for one in functions]


def _arguments(function: Message) -> Message | None:
    """Some servers encode them twice."""
    arguments = function.get("arguments") or "{}"
    try:
        for _ in range(3):
            if isinstance(arguments, str):
                arguments = json.loads(arguments.strip() or "{}", strict=False)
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
        # Mistral takes only nine letters or digits.
        own = {"id": ids[index] if unique else f"c{turn:04}n{index:03}"}
        mended.append(call | own | {"function": {"name": name, "arguments": arguments}})
    return mended
