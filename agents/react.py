"""Think, act, observe, in plain text: it works with models that have no tool calling."""

import json
from typing import Any

from harness import Context, Model
from harness.models.reading import spoken

from .chat import Chat, ChatAgent, prompted, said, shown, speak, turns
from .replies import parse

_BASH = "To run a command:\n\nThought: <why>\n```bash\n<command>\n```"
_TOOL = 'To call a tool:\n\nThought: <why>\n```json\n{"tool": "<name>", "args": {<arguments>}}\n```'
_SUBMIT = "When the work is done:\n\nFinal Answer: <the answer alone, or done if none is asked for>"


class ReActAgent(ChatAgent):
    """`settings` go to the model with each call: temperature, max_tokens and so on."""

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Take one action from each of the model's replies, until the episode or the turns end."""
        prompt, info = env.reset()
        model = prompted(model, self.system_prompt)
        if "messages" in info:
            return speak(env, model, info, self.max_iterations, self.settings)
        rules = instructions(info["tools"])
        chat = Chat(model, rules, shown(prompt, info["images"], model, self.vision), self.settings)
        for _ in turns(self.max_iterations):
            call = chat.ask()
            if not (action := parse(spoken(call), bool(call.cut)) or "") and call.cut:
                chat.add_cut(call)
                continue
            # A reply without an action still costs a step, so the loop ends.
            observation, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                return
            if not action:
                observation = f"That reply held no action.\n\n{rules}"
            text = f"Observation:\n{observation or '(no output)'}"
            chat.add(
                said(call),
                {"role": "user", "content": shown(text, info["images"], model, self.vision)},
            )


def instructions(schemas: list[dict[str, Any]]) -> str:
    """The system prompt that tells a model how to write an action for these tools."""
    tools = {schema["function"]["name"]: schema["function"] for schema in schemas}
    others = [json.dumps(tool) for name, tool in tools.items() if name not in ("bash", "submit")]
    parts = ["Solve the task one step at a time. Each reply holds exactly one action."]
    parts += [_BASH] * ("bash" in tools)
    parts += [_TOOL, "The tools:\n" + "\n".join(others)] if others else []
    parts += [_SUBMIT] * ("submit" in tools)
    return "\n\n".join(parts)
