"""Start mini-swe-agent through its Python interface, with its own loop, prompts and parser.

Only its HTTP call is ours. Its default client is litellm, whose import would take seconds of the
agent's time in every episode, and its plain client gives up on a model after a minute.
"""

import http.client
import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

_TOOLS = """

These tools are commands in your shell. Run one as: harness-tool NAME 'ARGUMENTS AS A JSON OBJECT'
"""
_SUBMIT = """
If the task asks for an answer, give it with: harness-tool submit '{"answer": "..."}'"""


def _ask(body: dict[str, Any]) -> Any:
    connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    connection.request("POST", "/v1/chat/completions", json.dumps(body))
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


def main() -> None:
    """Play the task on standard input, and print what the agent hands in."""
    given = json.loads(Path(__file__).with_name("given.json").read_text())
    sys.path.insert(0, given["packages"])
    configs, models, shells, agents = (
        importlib.import_module(f"minisweagent.{name}")
        for name in ("config", "models.openrouter_model", "environments.local", "agents.default")
    )

    class Model(models.OpenRouterModel):  # type: ignore[misc, name-defined]
        def _query(self, messages: list[dict[str, Any]]) -> Any:
            return _ask({"messages": messages, "tools": [models.BASH_TOOL]})

    config = configs.get_config_from_spec(configs.builtin_config_dir / "mini.yaml")
    model = Model(**config["model"], model_name="policy", cost_tracking="ignore_errors")
    shell = shells.LocalEnvironment(**config["environment"], timeout=max(1, int(given["seconds"])))
    agent = agents.DefaultAgent(model, shell, **config["agent"])
    print(agent.run(_task(given["tools"])).get("submission") or "")


if __name__ == "__main__":
    main()
