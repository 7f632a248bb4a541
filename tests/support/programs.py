"""For tests of agents that run in the sandbox."""

import itertools
import shlex

import harness
from harness.runs.store import Store
from support.helpers import graded

_runs = itertools.count()
_CLIENT = """
import http.client, json, os, sys
def send(path, body, method="POST", timeout=None):
    connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2], timeout=timeout)
    connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body))
    reply = connection.getresponse()
    return reply.status, reply.read().decode()
def chat(messages="Hello", **fields):
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    return json.loads(send("/v1/chat/completions", {"messages": messages, **fields})[1])["choices"][0]["message"]
"""
# A whole agent: it runs the commands that the model calls for, and prints the model's last words.
LOOP = """
import subprocess
messages = [{"role": "user", "content": sys.stdin.read()}]
while calls := (reply := chat(messages)).get("tool_calls"):
    messages.append(reply)
    for call in calls:
        command = json.loads(call["function"]["arguments"]).get("command", "echo 3.61")
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": subprocess.getoutput(command)})
print(reply["content"])
"""


@harness.tool
def lattice(element: str) -> float:
    """An element's lattice constant.

    Args:
        element: Its symbol.
    """
    return {"Cu": 3.61}[element]


def python(code):
    """`--agent` for this Python code, which has `send` and `chat`."""
    return f"sandbox:python3 -c {shlex.quote(_CLIENT + code)}"


def task(**fields):
    return harness.Task(**{"id": "test", "prompt": "Say 42.", "secret": graded(), **fields})


def play(tmp_path, agent, server=None, of=None, sandbox="embedded", **options):
    """The trajectory of one episode of the task `of`, in a run of its own."""
    model = {"model": "scripted", "api_base": server.url} if server else {}
    options.setdefault("out", tmp_path / f"run-{next(_runs)}")
    harness.evaluate([of or task()], agent, sandbox=sandbox, **model, **options)
    with Store(options["out"]) as store:
        (trajectory,) = store.trajectories()
    return trajectory


def actions(trajectory):
    return [(step.action["tool"], *step.action["args"].values()) for step in trajectory.steps]
