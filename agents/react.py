"""Think, act, observe, in plain text: it works with models that have no tool calling."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness import Context, Model

from .chat import Chat, ChatAgent, shown, speak, turns

_BASH = "To run a command:\n\nThought: <why>\n```bash\n<command>\n```"
_TOOL = 'To call a tool:\n\nThought: <why>\n```json\n{"tool": "<name>", "args": {<arguments>}}\n```'
_SUBMIT = "When the work is done:\n\nFinal Answer: <the answer alone, or done if none is asked for>"
_FENCE = re.compile(r"(`{3,})\s*([\w+-]*)")
_FINAL = re.compile(r"(?im)(?:^|(?<=[.!?] ))[ \t*#]{0,20}Final Answer[ \t*]{0,9}:(?:\*\*)?")
_MARKED = re.compile(r"\*\*([^*]+)\*\*|`([^`]+)`|```\w*\n([^`]+)```")
_SHELLS = ("bash", "sh", "shell")


class ReActAgent(ChatAgent):
    """`settings` go to the model with each call: temperature, max_tokens and so on."""

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Take one action from each of the model's replies, until the episode or the turns end."""
        prompt, info = env.reset()
        if "messages" in info:
            return speak(env, model, info, self.max_iterations, self.settings)
        rules = instructions(info["tools"])
        chat = Chat(model, rules, shown(prompt, info["images"], model, self.vision), self.settings)
        for _ in turns(self.max_iterations):
            reply = chat.ask().text
            # A reply without an action still costs a step, so the loop ends.
            observation, _, terminated, truncated, info = env.step(action := parse(reply) or "")
            if terminated or truncated:
                return
            if not action:
                observation = f"That reply held no action.\n\n{rules}"
            text = f"Observation:\n{observation or '(no output)'}"
            chat.add(
                {"role": "assistant", "content": reply},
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


def parse(reply: str) -> dict[str, Any] | str | None:
    """The first action in a reply. Whatever follows it was written without seeing its result."""
    reply = _after_thinking(reply)
    if _is_call(reply):
        return reply
    # Before an answer, a block with no language is a quotation.
    shells = _SHELLS if _FINAL.search(reply) else (*_SHELLS, "")
    lines = iter(reply.split("\n"))
    for line in lines:
        if _FINAL.search(line):
            return {"tool": "submit", "args": {"answer": _answer("\n".join([line, *lines]))}}
        if not (fence := _FENCE.fullmatch(line.strip())):
            continue
        if (body := _block(lines, fence[1])) is None:
            return None  # cut off: half a command is not run
        if fence[2].lower() in ("json", "") and _is_call(body):
            return body
        if fence[2].lower() in shells:
            return {"tool": "bash", "args": {"command": body}}
    return None


def final_answer(reply: str) -> str | None:
    """What follows "Final Answer:", where a line or a sentence starts with that."""
    return _answer(_after_thinking(reply))


def _answer(text: str) -> str | None:
    if not (final := _FINAL.search(text)):
        return None
    answer = text[final.end() :].strip()
    if final[0].count("**") == 1:  # the whole line is bold
        answer = answer.removesuffix("**").strip()
    marked = _MARKED.fullmatch(answer)
    return (marked[1] or marked[2] or marked[3]).strip() if marked else answer


def _after_thinking(reply: str) -> str:
    """Some templates put the opening tag in the prompt. One inside a block is a command's text."""
    reply = reply.replace("\r\n", "\n")
    thoughts, tag, rest = reply.partition("</think>")
    if reply.lstrip().startswith("<think>"):
        return rest
    return rest if tag and thoughts.count("```") % 2 == 0 else reply


def _block(lines: Iterator[str], marks: str) -> str | None:
    """A block may hold others, as in a here-document."""
    body: list[str] = []
    depth = 1
    for line in lines:
        if (fence := _FENCE.fullmatch(line.strip())) and fence[1] == marks:
            depth += 1 if fence[2] else -1
        if not depth:
            return "\n".join(body)
        body.append(line)
    return None


def _is_call(text: str) -> bool:
    return text.lstrip().startswith("{") and '"tool"' in text
