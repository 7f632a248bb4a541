"""`harness play`: each command sends one request to the process that holds the episode."""

import base64
import contextlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.cli import held_episode
from harness.cli.app import Json, Sandbox, Selectors, app, group, grouped_options
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError

play_app = group("Play an episode by hand, one command at a time. It is recorded like any run.")
app.add_typer(play_app, name="play")

Slot = Annotated[
    str,
    Option(envvar="HARNESS_PLAY", help="A name for the episode. Each folder has its own names."),
]


@play_app.command()
@grouped_options
def start(
    *,
    selectors: Selectors,
    seed: Annotated[int, Option(min=0, help="With a task's id, fixes its instance.")] = 0,
    name: Annotated[str, Option(help="The player's name in reports.")] = "play",
    out: Annotated[
        Path | None, Option(help="The run's folder. Each start plays its next episode.")
    ] = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="Play there, with the token in HARNESS_TOKEN.")
    ] = None,
    sandbox: Sandbox = "auto",
    slot: Slot = "default",
    as_json: Json = False,
    choice: TaskOptions,
) -> None:
    """Start an episode, and print its prompt and tools."""

    def here(held: contextlib.ExitStack) -> held_episode.Started:
        from harness.cli.next_episode import started

        episode, folder = held.enter_context(started(selectors, choice, sandbox, seed, name, out))
        record = episode.trajectory
        shown = {"task": record.task, "prompt": record.prompt, "tools": record.tools}
        return episode, shown | {"run": str(folder)}, episode.task.limits.seconds

    def there(held: contextlib.ExitStack) -> held_episode.Started:
        from harness.episodes.remote import connect

        env = connect(str(server), selectors, run=name, tool_verbosity=choice.tool_verbosity)
        prompt, info = held.enter_context(env).reset(seed=seed)
        shown = {"task": info["task"], "prompt": prompt, "tools": info["tools"], "run": env.run_id}
        return env, shown, held_episode.LONGEST_WAIT

    if server and (
        out or sandbox != "auto" or choice != TaskOptions(tool_verbosity=choice.tool_verbosity)
    ):
        raise UsageError("With --server, the server chooses the folder, the sandbox and the rest.")
    _print(held_episode.start(slot, there if server else here), as_json)


@play_app.command()
def bash(
    command: Annotated[str, Argument(help="The command in quotes, or - for standard input.")],
    timeout: Annotated[float | None, Option(help="Seconds to allow it.")] = None,
    slot: Slot = "default",
    as_json: Json = False,
) -> None:
    """Run a command in the episode's shell."""
    arguments = {"command": _text(command)} | ({} if timeout is None else {"timeout": timeout})
    _step("bash", arguments, slot, as_json)


@play_app.command()
def call(
    tool: str,
    arguments: Annotated[str, Argument(help="A JSON object, or - for standard input.")] = "{}",
    slot: Slot = "default",
    as_json: Json = False,
) -> None:
    """Call one of the task's tools."""
    try:
        given = json.loads(_text(arguments))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The arguments are not JSON ({error}). No step was taken.") from None
    _step(tool, given, slot, as_json)


@play_app.command(context_settings={"ignore_unknown_options": True})  # an answer may be negative
def submit(
    answer: Annotated[
        str | None, Argument(help="The answer in quotes, or - for standard input.")
    ] = None,
    slot: Slot = "default",
    as_json: Json = False,
) -> None:
    """Hand in the work, and print its score."""
    if answer and answer.startswith("--"):
        raise UsageError(f"No such option: {answer}. Give such an answer on standard input.")
    _step("submit", {} if answer is None else {"answer": _text(answer)}, slot, as_json)


@play_app.command()
def stop(slot: Slot = "default", as_json: Json = False) -> None:
    """End the episode without an answer, and grade it as it stands."""
    _print(held_episode.ask(slot, {"verb": "finish"}), as_json)


@play_app.command()
def show(slot: Slot = "default", as_json: Json = False) -> None:
    """Print the prompt, the tools and the last reply again. It costs no step."""
    _print(held_episode.ask(slot, {"verb": "show"}), as_json)


def _text(argument: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace") if argument == "-" else argument


def _step(tool: str, arguments: Any, slot: str, as_json: bool) -> None:
    request = {"verb": "step", "action": {"tool": tool, "args": arguments}}
    _print(held_episode.ask(slot, request), as_json)


def _print(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print(json.dumps(reply))
    if "prompt" in reply:
        tools = (_signature(one["function"]) for one in reply["tools"])
        print(reply["prompt"], "Tools:", *tools, sep="\n\n", end="\n\n")
    if text := reply.get("observation"):
        print(text.removesuffix("\n"))
    for address in reply.get("images", ()):
        with tempfile.NamedTemporaryFile(prefix="harness-", suffix=".png", delete=False) as file:
            file.write(base64.b64decode(address.partition(",")[2]))
        print(f"[image: {file.name}]")
    if "score" not in reply:
        return typer.echo(f"[{reply['task']}: {reply['steps']} steps taken]", err=True)
    for one in reply["criteria"]:
        unit = f" {one['unit']}" if one.get("unit") else ""
        measure = f" is {one['measure']:.4g}{unit}, and" if "measure" in one else ""
        print(f"Criterion {one['name']!r}{measure} scores {one['score']:.3g}: {one['reason']}")
    label = f" (unofficial: {reply['unofficial']})" if reply["unofficial"] else ""
    print(f"Score {reply['score']:.3f}{label}. Ending: {reply['ending']}. Run: {reply['run']}")


def _signature(tool: dict[str, Any]) -> str:
    lines = [f"{tool['name']}: {tool['description']}"]
    for name, part in tool["parameters"]["properties"].items():
        optional = "" if name in tool["parameters"].get("required", ()) else ", optional"
        lines.append(f"  {name} ({_kind(part)}{optional}) {part.get('description', '')}".rstrip())
    return "\n".join(lines)


def _kind(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    if "anyOf" in schema:
        return " or ".join(_kind(one) for one in schema["anyOf"] if one.get("type") != "null")
    inner = schema.get("items") or schema.get("additionalProperties")
    return str(schema.get("type", "any") + (f"[{_kind(inner)}]" if isinstance(inner, dict) else ""))
