"""An env whose sandboxes are on a `harness serve`."""

import contextlib
import json
import os
import reprlib
import secrets
import time
import weakref
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from harness.episodes import spaces
from harness.episodes.base import BaseEnv, Info, Outcome, ResetNeeded, check_fork_count
from harness.episodes.toolbox import MAX_ACTION_BYTES
from harness.errors import HarnessError, ModelError, SandboxError, Skipped, Undecided, UsageError
from harness.messages import one_line
from harness.tasks.options import Options
from harness.tasks.task import Task

RETRY_SECONDS = (0.1, 0.5, 2, 8)  # before each repeat of a request whose reply was lost
_TIMEOUT_SECONDS = 10, 1800  # to connect, and for a reply: a first reset may build an image
_KINDS = ModelError, ResetNeeded, SandboxError, Skipped, Undecided, UsageError
_ERRORS = {kind.__name__: kind for kind in _KINDS}
_STARTED = time.time()


def connect(
    url: str,
    selector: str | Sequence[str] = "*",
    *,
    token: str | None = None,
    run: str | None = None,
    protocol: str | None = None,
    tool_verbosity: str | None = None,
    wait: float = 60,
) -> "RemoteEnv":
    """An env over the selected tasks of the server at `url`.

    `token` defaults to HARNESS_TOKEN. `run` names the server's run that records the episodes; by
    default each process has its own. A full server is asked again for `wait` seconds.
    """
    link = _Link(url, token or os.environ.get("HARNESS_TOKEN", ""), wait)
    selectors = [selector] if isinstance(selector, str | os.PathLike) else list(selector)
    if not selectors or not all(isinstance(one, str) for one in selectors):
        raise UsageError("A remote env takes selectors as text: the server has the tasks.")
    listed = link.ask("GET", "tasks", params={"selector": selectors})
    tasks = [Task(id=t["id"], prompt="", after=t["after"], skip=t["skip"]) for t in listed]
    run = run or time.strftime(f"%Y%m%d-%H%M%S-{os.getpid()}", time.gmtime(_STARTED))
    settings = {"run": run, "protocol": protocol, "tool_verbosity": tool_verbosity}
    return RemoteEnv(link, {task.id: task for task in tasks}, settings)


class _Link:
    """A connection, and the episode that it has open: what a finaliser has to give back."""

    def __init__(self, url: str, token: str, wait: float) -> None:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise UsageError("The server's address must be like http://host:8080.")
        self.url, self.token, self.wait = url.strip().rstrip("/"), token.strip(), wait
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise UsageError("Pass token= or set HARNESS_TOKEN: `harness token` makes one.")
        self.episode: str | None = None
        self._host, self._pid = parts.netloc.rpartition("@")[2], os.getpid()
        # A Session would look up proxies and certificates, and merge its settings, for each step.
        found = requests.Session().merge_environment_settings(self.url, {}, False, None, None)
        local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self._settings: Info = {**found, "proxies": {}} if local else dict(found)
        self._http = HTTPAdapter()

    def ask(self, method: str, path: str, **request: Any) -> Any:
        """Every request is safe to repeat: the server runs none twice."""
        pauses, deadline = iter(RETRY_SECONDS), time.monotonic() + self.wait
        while True:
            try:
                reply = self._send(method, path, _TIMEOUT_SECONDS, **request)
                if "X-Harness-Error" in reply.headers:
                    return self._read(reply)
                if reply.status_code >= 500:
                    raise requests.ConnectionError(f"status {reply.status_code}")  # a proxy's
            except requests.RequestException as error:
                if (pause := next(pauses, None)) is None:
                    cause = one_line(error, 200)
                    raise SandboxError(f"No answer from {self._host}: {cause}") from None
            else:
                left = deadline - time.monotonic()
                if reply.status_code != 429 or left <= 0:
                    return self._read(reply)
                asked = reply.headers.get("Retry-After", "")
                pause = int(asked) if asked.isdecimal() else 1
                pause = min(left, pause * (1 + secrets.SystemRandom().random() / 2))
            time.sleep(pause)

    def leave(self) -> None:
        """If the server cannot be told, the episode expires."""
        episode, self.episode = self.episode, None
        if episode and self._pid == os.getpid():
            with contextlib.suppress(requests.RequestException):
                self._send("DELETE", episode, (5, 300))

    def close(self) -> None:
        self.leave()
        self._http.close()

    def _send(self, method: str, path: str, timeout: Any, **request: Any) -> requests.Response:
        address, headers = f"{self.url}/episodes/{path}", {"X-API-Token": self.token}
        prepared = requests.Request(method, address, headers, **request).prepare()
        reply = self._http.send(prepared, timeout=timeout, **self._settings)
        reply.content  # noqa: B018  (reads it, so that a reply that breaks off counts as lost)
        return reply

    def _read(self, reply: requests.Response) -> Any:
        try:
            document = json.loads(reply.content)
            if reply.status_code == 200:
                return document
            detail = document["detail"]
            if isinstance(detail, list):
                detail = "; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in detail)
        except (ValueError, LookupError, TypeError):
            detail = "Not Found"
        if detail == "Not Found":
            raise UsageError(f"{self._host} serves no episodes at that address.")
        kind: type[HarnessError] = SandboxError if reply.status_code == 429 else UsageError
        raise _ERRORS.get(reply.headers.get("X-Harness-Error", ""), kind)(detail)


class RemoteEnv(BaseEnv):
    """`harness.connect` builds one. It acts as `Env` does, and shows no reference value."""

    run_id: str | None = None  # of the server's run, once an episode has started

    def __init__(self, link: _Link, tasks: dict[str, Task], settings: Info) -> None:
        super().__init__(tasks, Options())
        self.tasks, self._link, self._settings = list(tasks), link, settings
        if settings["protocol"]:
            self.action_space = spaces.AnyText()
        self._playing, self._number, self._running = ("", 0), 0, False
        weakref.finalize(self, link.close)

    def step(self, action: Any) -> Outcome:
        """As `Env.step`. If a reply is lost, the request is repeated, and the step runs once."""
        return self._outcome(self._ask("step", action=_as_text(action)))

    def finish(self) -> Outcome:
        """Grade the episode as it stands, for an agent that stops without submitting."""
        return self._outcome(self._ask("finish"))

    def fork(self, n: int) -> list["RemoteEnv"]:
        """`n` independent envs in this state, less its running processes. This one goes on too."""
        check_fork_count(n)
        envs = []
        for episode in self._ask("fork", count=n)["episodes"]:
            link = _Link(self._link.url, self._link.token, self._link.wait)
            env = RemoteEnv(link, self._tasks, self._settings)
            link.episode, env.run_id = episode, self.run_id
            env._playing, env._running = self._playing, True
            env._memory.answers.update(self._memory.answers)
            envs.append(env)
        return envs

    def close(self) -> None:
        """Free the server's sandbox. An episode that still runs is graded as it stands."""
        self._running = False
        self._link.close()

    def _start(self, task: Task, seed: int, inputs: dict[str, str | None]) -> tuple[str, Info]:
        self._running = False
        self._link.leave()
        self._link.episode = episode = secrets.token_hex(16)
        body = {"task": task.id, "seed": seed, "inputs": inputs, **self._settings}
        reply = self._link.ask("PUT", episode, json=body)
        self._playing, self._number, self._running = (task.id, seed), 0, True
        self.run_id = reply["run_id"]
        return reply["observation"], reply["info"]

    def _ask(self, verb: str, **body: Any) -> Any:
        """The number moves on only with a reply, so a caller's own retry is no second step."""
        if not self._running:
            raise ResetNeeded("No episode is running: call reset().")
        path = f"{self._link.episode}/{verb}"
        reply = self._link.ask("POST", path, json={"number": self._number + 1, **body})
        self._number += 1
        return reply

    def _outcome(self, reply: Info) -> Outcome:
        terminated, truncated = reply["terminated"], reply["truncated"]
        if terminated or truncated:
            self._running = False
            self._memory.keep(*self._playing, reply["answer"])
        return reply["observation"], reply["reward"], terminated, truncated, reply["info"]


def _as_text(action: object) -> str:
    """Whatever is wrong with an action must reach the episode, where it costs a step."""
    try:
        text = action if isinstance(action, str) else json.dumps(action, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        text = reprlib.repr(action)
    # Cut, it is still too long for an action, and now short enough for a request.
    if len(data := text.encode(errors="replace")) > MAX_ACTION_BYTES:
        return data[: MAX_ACTION_BYTES + 4].decode(errors="ignore")
    return text
