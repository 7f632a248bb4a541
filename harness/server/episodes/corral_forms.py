"""Our tools and trajectories in the shapes that Corral's clients read."""

import contextlib
import json
import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from harness.episodes.base import Info
from harness.trajectory import Step, Trajectory

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "object": "dict"}
_FAILURES = ("invalid_tool", "invalid_args", "execution_error")


def tool(function: Info, minimal: bool) -> Info:
    """A function's schema as Corral's tool. With `minimal`, arguments are not described."""
    parameters, arguments = function["parameters"], []
    for name, schema in parameters["properties"].items():
        options = [schema] if _choices(schema) else _options(schema, parameters)
        required = name in parameters.get("required", ())
        argument = {"name": name, "type": _type(schema, parameters), "required": required}
        if not minimal:
            choices = [value for one in options for value in _choices(one) if value is not None]
            argument |= {
                "description": schema.get("description", ""),
                "default": schema.get("default"),
                "choices": choices if all(map(_choices, options)) else None,
            }
        arguments.append(argument)
    # Corral's tool-calling agent drops a tool that has no description.
    description = function.get("description") or function["name"]
    return {"name": function["name"], "description": description, "arguments": arguments}


def guide(tools: list[Info]) -> str:
    """What `tool` gave for each, as text for a prompt."""
    parts = []
    for one in tools:
        lines = [f"Tool: {one['name']}", f"Description: {one['description']}", "Arguments:"]
        for argument in one["arguments"]:
            need = "required" if argument["required"] else "optional"
            if argument.get("default") is not None:
                need += f", default: {json.dumps(argument['default'])}"
            line = f"- {argument['name']} ({argument['type']}, {need})"
            if argument.get("description"):
                line += f": {argument['description']}"
            if argument.get("choices"):
                line += f" (choices: {json.dumps(argument['choices'])})"
            lines.append(line)
        parts.append("\n".join(lines) + " none" * (not one["arguments"]))
    return "Available Tools:\n" + ("\n\n".join(parts) or "none")


def decoded(trial: Trajectory, name: str, arguments: Info) -> Info:
    """Corral's agents send a list or a dict as its JSON text, since they declare it as text."""
    found, parameters = dict(arguments), _parameters(trial).get(name, {})
    for key, schema in parameters.get("properties", {}).items():
        kinds = {one.get("type") for one in _options(schema, parameters)}
        if (
            isinstance(found.get(key), str)
            and "string" not in kinds
            and kinds & {"array", "object"}
        ):
            with contextlib.suppress(ValueError, RecursionError):
                found[key] = json.loads(found[key])
    return found


def call(trial: Trajectory, step: Step) -> Info:
    """A step as Corral's record of a tool call."""
    if isinstance(step.action, dict):
        action, status = step.action, "execution_error" if step.failed else "success"
    else:
        action = _malformed(step.action)
        status = "invalid_args" if action["tool"] in _parameters(trial) else "invalid_tool"
    return _call(action["tool"], action["args"], status, step.observation, step.started) | {
        "duration": step.seconds
    }


def refused(name: str, ending: str | None) -> Info:
    """The record of a call that came after the trial had ended."""
    text = f"The trial is over ({ending}), so nothing ran. Give your final answer."
    return _call(name, {}, "execution_error", text, time.time())


def state(trial: Trajectory) -> Info:
    """It has the score, and none of the criteria behind it."""
    steps = (step for step in trial.steps if not _is_submission(step))
    calls = [call(trial, step) for step in steps]
    statuses = Counter(one["status"] for one in calls)
    ended = trial.started + sum(trial.timings.values())
    return {
        "task_id": trial.task,
        "task_prompt": trial.prompt,
        "trial_id": str(trial.trial),
        "is_attempted": trial.reward is not None,
        "score": trial.reward,
        "submitted_answer": trial.answer,
        "surrendered": trial.ending == "surrendered",
        "start_time": _time(trial.started) if trial.started else None,
        "end_time": _time(ended) if trial.status else None,
        "tool_calls": calls,
        "tool_statistics": {
            "total_calls": len(calls),
            "successful_calls": statuses["success"],
            "failed_calls": len(calls) - statuses["success"],
            "tools_used": sorted({one["tool_name"] for one in calls}),
            "error_types": {name: statuses[name] for name in _FAILURES},
            "tool_calls": calls,
        },
        # Ours.
        "status": trial.status,
        "ending": trial.ending,
        "unofficial": trial.score.unofficial if trial.score else None,
    }


def _call(name: str, arguments: Info, status: str, text: str, started: float) -> Info:
    result, error = (text, None) if status == "success" else (None, text)
    return {
        "tool_name": name,
        "arguments": arguments,
        "result": result,
        "status": status,
        "error_message": error,
        "duration": 0.0,
        "timestamp": _time(started),
    }


def _malformed(text: str) -> Info:
    """The record cuts a long one, and a client need not get back what nests too deep."""
    with contextlib.suppress(ValueError, RecursionError):
        action: Info = json.loads(text, parse_constant=str)
        if text.count("[") + text.count("{") < 100:
            return action
    with contextlib.suppress(ValueError):
        name = json.JSONDecoder().raw_decode(text, len('{"tool": '))[0]
        return {"tool": str(name), "args": {}}
    return {"tool": "", "args": {}}


def _is_submission(step: Step) -> bool:
    return isinstance(step.action, dict) and step.action["tool"] == "submit"


def _parameters(trial: Trajectory) -> dict[str, Info]:
    return {one["function"]["name"]: one["function"]["parameters"] for one in trial.tools}


def _options(schema: Info, root: Info) -> list[Info]:
    """What a value may be, other than null."""
    options = (one for one in schema.get("anyOf", [schema]) if one.get("type") != "null")
    return [root["$defs"][o["$ref"].rpartition("/")[2]] if "$ref" in o else o for o in options]


def _choices(schema: Info) -> list[Any]:
    return list(schema.get("enum", [schema["const"]] if "const" in schema else []))


def _type(schema: Info, root: Info) -> str:
    names = []
    for one in _options(schema, root):
        if one.get("type") == "array":
            names.append(f"list[{_type(one['items'], root)}]" if one.get("items") else "list")
        else:
            names.append(_TYPES.get(one.get("type", ""), "Any"))
    return " | ".join(dict.fromkeys(names)) or "None"


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
