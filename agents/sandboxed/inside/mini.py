"""Start mini-swe-agent through its Python interface, with its own loop, prompts and parser.

Only its HTTP call is ours. Its default client is litellm, whose import would take seconds of the
agent's time in every episode, and its plain client gives up on a model after a minute.
"""

import http.client
import importlib
import json
import math
import os
import sys
from typing import Any

_TOOLS = """

These tools are commands in your shell. Run one as: harness-tool NAME 'ARGUMENTS AS A JSON OBJECT'
"""
_SUBMIT = """
If the task asks for an answer, give it with: harness-tool submit '{"answer": "..."}'"""


def _ask(path: str, body: dict[str, Any] | None = None) -> Any:
    connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
    reply = connection.getresponse()
    if reply.status != 200:
        sys.exit(reply.read().decode())
    return json.load(reply)


def _task(tools: list[dict[str, Any]]) -> str:
    """It has no MCP client, so the prompt tells it of the task's tools."""
    functions = [tool["function"] for tool in tools]
    own = [json.dumps(one, ensure_ascii=False) for one in functions if one["name"] != "submit"]
    text = sys.stdin.read() + (_TOOLS + "\n".join(own) if own else "")
    return text + ("\n" + _SUBMIT if len(own) < len(functions) else "")


def main(packages: str, command_seconds: str) -> None:
    """Play the task on standard input, and print what the agent hands in."""
    sys.path.insert(0, packages)
    configs, models, shells, agents = (
        importlib.import_module(f"minisweagent.{name}")
        for name in ("config", "models.openrouter_model", "environments.local", "agents.default")
    )

    class Model(models.OpenRouterModel):  # type: ignore[misc, name-defined]
        abort_exceptions = (BaseException,)  # the harness has made every retry that could help

        def _query(self, messages: list[dict[str, Any]]) -> Any:
            return _ask("/v1/chat/completions", {"messages": messages, "tools": [models.BASH_TOOL]})

    config = configs.get_config_from_spec(configs.builtin_config_dir / "mini.yaml")
    model = Model(**config["model"], model_name="policy", cost_tracking="ignore_errors")
    shell = shells.LocalEnvironment(
        **config["environment"], timeout=math.ceil(float(command_seconds))
    )
    agent = agents.DefaultAgent(model, shell, **config["agent"])
    print(agent.run(_task(_ask("/tools"))).get("submission") or "")


if __name__ == "__main__":
    main(*sys.argv[1:])
