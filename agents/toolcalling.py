"""The model's native tool calls, several to a reply if it likes."""

import json
from typing import Any

from harness import Context, Model
from harness.models import reading

from .chat import TOO_LONG, Chat, ChatAgent, Message, prompted, said, shown, speak, turns
from .replies import final_answer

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
            text, calls = reading.text_and_calls(call, info["tools"])
            reply = said(call) | {"content": text}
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


def _action(function: Message) -> Message | str:
    if (arguments := reading.arguments(function)) is not None:
        return {"tool": function.get("name"), "args": arguments}
    # As text, so that the env says what is wrong with it.
    return f'{{"tool": {json.dumps(function.get("name"))}, "args": {function["arguments"]}}}'


def _repeatable(calls: list[Message], turn: int) -> list[Message]:
    """Providers refuse a history with broken JSON or a repeated id. That would be an `error`,
    through which a model could dodge its 0."""
    ids = [call.get("id") for call in calls]
    mended = []
    for index, call in enumerate(calls):
        unique = ids[index] and ids.index(ids[index]) == index
        # Mistral takes only nine letters or digits.
        own = {"id": ids[index] if unique else f"c{turn:04}n{index:03}"}
        mended.append(call | own | {"function": reading.mended(call["function"], 64)})
    return mended
