"""Think, act, observe, in plain text: it works with models that have no tool calling."""

import json
import re
from typing import Any

from harness import Context, Model

_BASH = "To run a command:\n\nThought: <why>\n```bash\n<command>\n```"
_TOOL = 'To call a tool:\n\nThought: <why>\n```json\n{"tool": "<name>", "args": {<arguments>}}\n```'
_SUBMIT = "When the work is done:\n\nFinal Answer: <the answer alone, or done if none is asked for>"
_FENCE = re.compile(r"\s*(`{3,})\s*([\w+-]*)")
_FINAL = re.compile(r"[ \t*#]*Final Answer[ \t*]*:(?:\*\*)?", re.IGNORECASE)
_SHELLS = ("bash", "sh", "shell", "")


class ReActAgent:
    """`settings` go to the model with each call: temperature, max_tokens and so on."""

    needs_model = True

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def run(self, env: Any, model: Model, context: Context) -> None:
        observation, info = env.reset()
        messages = [
            {"role": "system", "content": instructions(info["tools"])},
            {"role": "user", "content": observation},
        ]
        done = False
        while not done:
            spoken = "messages" in info  # a text protocol has its own prompt and parser
            reply = model.complete(info["messages"] if spoken else messages, **self.settings).text
            action = reply if spoken else parse(reply)
            # A reply without an action goes in as it is: it costs a step, so the loop ends.
            observation, _, terminated, truncated, info = env.step(
                reply if action is None else action
            )
            if action is None:
                observation = "That reply held no action.\n\n" + instructions(info["tools"])
            messages.append({"role": "assistant", "content": reply or "(empty)"})
            messages.append(
                {"role": "user", "content": f"Observation:\n{observation or '(no output)'}"}
            )
            done = terminated or truncated


def instructions(schemas: list[dict[str, Any]]) -> str:
    tools = {schema["function"]["name"]: schema["function"] for schema in schemas}
    others = [json.dumps(tool) for name, tool in tools.items() if name not in ("bash", "submit")]
    parts = ["Solve the task one step at a time. Each reply holds exactly one action."]
    parts += [_BASH] * ("bash" in tools)
    parts += [_TOOL, "The tools:\n" + "\n".join(others)] * bool(others)
    parts += [_SUBMIT] * ("submit" in tools)
    return "\n\n".join(parts)


def parse(reply: str) -> dict[str, Any] | str | None:
    """The first action in a reply. Whatever follows it was written without seeing its result."""
    lines = iter(reply.replace("\r\n", "\n").split("\n"))
    for line in lines:
        if final := _FINAL.match(line):
            answer = "\n".join([line[final.end() :], *lines]).strip()
            return {"tool": "submit", "args": {"answer": answer}}
        if not (fence := _FENCE.fullmatch(line.rstrip())):
            continue
        block = []
        for inner in lines:
            if inner.strip() == fence[1]:
                break
            block.append(inner)
        else:
            return None  # cut off: half a command is not run
        language, body = fence[2].lower(), "\n".join(block)
        if language in ("json", "") and body.lstrip().startswith("{") and '"tool"' in body:
            return body
        if language in _SHELLS:
            return {"tool": "bash", "args": {"command": body}}
    return None
