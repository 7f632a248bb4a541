"""An episode whose agent is a program in the sandbox.

The program finds the run's model and the task's tools on a port of its loopback. The guest carries
that port's bytes over the channel, so the sandbox needs no network and holds no key.
"""

import contextlib
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from harness.episodes.env import Env
from harness.episodes.episode import Episode
from harness.episodes.relay import dialects, tools, wire
from harness.episodes.relay.policy import Policy, Settings
from harness.episodes.relay.steps import Steps
from harness.errors import Skipped
from harness.models.model import Model
from harness.models.provider import ContextOverflow
from harness.sandbox.base import Sandbox
from harness.sandbox.stopwatch import waiting
from harness.sandbox.withholding import Mounts
from harness.tasks import preparation
from harness.tasks.task import Secret, Task, spec_of
from harness.trajectory import ModelCall

_COUNT = "/messages/count_tokens"
_NO_KEY = "no-key-is-needed"
_REQUESTS_FOR_A_STEP, _SPARE_REQUESTS = 10, 200  # what a program may send, beside its model calls


@dataclass(frozen=True)
class Exit:
    """How a program ended by itself, while its episode still runs."""

    code: int
    output: str
    errors: str  # the two ends of its standard error
    last: ModelCall | ContextOverflow | None  # how its last model call ended
    gave_up: bool  # it had stopped waiting for that call


@contextlib.contextmanager
def sandbox_for(episode: Episode, mounts: Mounts) -> Iterator[Sandbox]:
    """Where the program runs. A task without `bash` gives no agent a shell in its sandbox, so
    there it is an empty one with `mounts`. Raises Skipped if licensed files could leak."""
    task, own = episode.task, episode.live_sandbox()
    episode.time_steps_only()
    for name in own.licensed.mounted:
        raise Skipped(
            f"It mounts licensed {name} files, and the harness cannot keep them out of what an "
            "agent in the sandbox sends to its model: use a built-in agent."
        )
    if task.bash:
        yield own
        return
    empty = Task(id=task.id, prompt="", limits=task.limits, mounts=dict(mounts))
    empty = replace(empty, secret=Secret(folders=task.secret.folders))
    try:
        with waiting():
            needs = preparation.check(empty, episode.pool.backend)
            episode.agent_sandbox = sandbox = episode.pool.take(spec_of(empty))
            preparation.set_up(sandbox, empty, episode.trajectory.seed, needs)
        yield sandbox
    finally:
        with waiting():
            if episode.agent_sandbox:
                episode.agent_sandbox.close()


class Relay:
    """Runs one program in `sandbox`, and answers it. `env` has been reset.

    `exit_code` finds a command's exit code in the result that the program shows its model.
    """

    def __init__(
        self,
        env: Env,
        sandbox: Sandbox,
        model: Model,
        settings: Settings,
        exit_code: re.Pattern[str] | None = None,
    ) -> None:
        self._env, self._episode, self._sandbox = env, env.running(), sandbox
        self._steps = Steps(self._episode, exit_code)
        self._policy = Policy(self._episode, model, settings, self._steps)
        self._unheard: tuple[str, bytearray, bytes] | None = None
        # A program has a shell of its own.
        hidden = ("bash", "submit") if env.task.stages else ("bash",)  # its exit ends a stage
        self._tools = [one for one in env.trajectory.tools if one["function"]["name"] not in hidden]
        with waiting():
            self.address = f"http://127.0.0.1:{sandbox.call('open_port')[0]['port']}"

    def run(self, command: str, prompt: str, *, exempt: bool = False) -> Exit | None:
        """Run a bash script with `prompt` as its input. None if the episode ends before it does.

        With `exempt`, what the script itself becomes by `exec` does not count toward a contract.
        """
        exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in self._variables())
        given, script = prompt.encode(errors="replace"), f"export {exports}\n{command}"
        with waiting():
            self._sandbox.call("launch", given, command=script, exempt=exempt)
        inbox, request, answer = wire.Inbox(), wire.Request(0), b""
        left = _SPARE_REQUESTS + _REQUESTS_FOR_A_STEP * self._episode.task.limits.steps
        ended = None
        while heard := self._episode.attend(request.connection, answer, wait=not inbox.whole):
            news, data = heard
            if news["unheard"] and request.path.removeprefix("/v1") in dialects.BY_PATH:
                self._unheard = request.path, request.body, answer
            _deliver(news["pieces"], data, inbox)
            ended = ended or news.get("exit")
            request, answer = wire.Request(0), b""
            if inbox.whole:
                request, left = inbox.whole.pop(0), left - 1
                if left < 0 or not (answer := self._answer(request)):
                    self._env.finish(self._episode.limit_reached() or "steps")
                if self._env.trajectory.status:
                    break
            elif ended:
                return Exit(**ended, last=self._policy.last, gave_up=bool(self._unheard))
            elif self._episode.seconds_left() <= 0:  # for this stage; the episode goes on
                return Exit(0, "", "", None, gave_up=False)
        return None

    def _variables(self) -> Iterator[tuple[str, str]]:
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            yield name, f"{self.address}/v1"
        yield "ANTHROPIC_BASE_URL", self.address
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            yield name, _NO_KEY
        yield "HARNESS_MCP_URL", f"{self.address}/mcp"
        yield "HARNESS_TOOLS_URL", f"{self.address}/tools"

    def _answer(self, request: wire.Request) -> bytes:
        """The HTTP reply, or nothing if a limit forbids the request."""
        try:
            if request.problem:
                raise request.problem
            with waiting():
                return self._route(request, request.path.removeprefix("/v1"))
        except wire.BadRequest as error:
            return wire.refusal(str(error), error.status)

    def _route(self, request: wire.Request, path: str) -> bytes:
        if (request.method, path) == ("GET", "/models"):
            listed = {"id": dialects.MODEL, "object": "model", "created": 0, "owned_by": "harness"}
            return wire.as_json({"object": "list", "data": [listed]})
        if (request.method, path) == ("GET", "/tools"):
            return wire.as_json(self._tools)
        if not (path in (*dialects.BY_PATH, "/mcp", _COUNT) or path.startswith("/tools/")):
            raise wire.BadRequest("Only the model and the task's tools are served here.", 404)
        if request.method != "POST":
            raise wire.BadRequest("Use POST.", 405)
        if path == _COUNT:
            return dialects.count_tokens(request.json())
        if path == "/mcp":
            return tools.answer(request.json(), self._tools, self._call)
        if path in dialects.BY_PATH:
            # A client that tired of a slow model asks again. It gets the reply that was paid for.
            unheard, self._unheard = self._unheard, None
            if unheard and unheard[:2] == (request.path, request.body):
                return unheard[2]
            return self._policy.answer(dialects.BY_PATH[path](request.json())) or b""
        result = self._call(path.removeprefix("/tools/"), request.json())
        text = result.text.encode(errors="replace")
        return wire.reply(text, "text/plain; charset=utf-8", 422 if result.failed else 200)

    def _call(self, name: Any, arguments: Any) -> tools.Result:
        self._steps.passed_on(name)
        text, *_, info = self._env.step({"tool": name, "args": arguments})
        steps = self._env.trajectory.steps
        return tools.Result(text, bool(steps) and steps[-1].failed, info["images"])


def _deliver(pieces: list[tuple[int, int]], data: bytes, inbox: wire.Inbox) -> None:
    offset = 0
    for connection, size in pieces:
        inbox.add(connection, data[offset : offset + size])
        offset += size
