"""Tools that are played by a language model, such as a puzzle's host."""

import dataclasses
import json
import os
import pickle
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.errors import ModelError, Undecided, UsageError
from harness.messages import one_line
from harness.tasks.tools import LiveTools, Toolkit

if TYPE_CHECKING:
    from harness.models.model import Model
    from harness.tasks.task import Task
    from harness.trajectory import ModelCall, Trajectory

Messages = list[dict[str, str]]
Record = Callable[["ModelCall"], None]
Permit = Callable[[], None]  # raises if the run may spend no more
Sound = Callable[[Messages, str], bool]  # whether a reply is one to that request
REQUEST_SECONDS = 120
NO_MODEL = "The host is a heuristic: pass --host-model for a language model."
_AGAIN = "Reply only in the form that is asked for. "
_CONTROL = [{"role": "user", "content": "Reply with the word ready."}]


class HostError(ModelError):
    """The host's model is down."""


class _Unsound(ModelError):
    pass


def without_thoughts(reply: str, asked: str) -> str:
    """A reasoning model's reply, less the thoughts that some servers leave in front of it.

    A chat template may supply the opening tag. The closing one then counts only if `asked` lacks
    it, for otherwise the model may be quoting it.
    """
    opened = re.match(r"\s*<think(ing)?>", reply)
    parts = re.split(r"</think(?:ing)?>", reply)
    if opened and len(parts) == 1:
        return ""
    return (parts[-1] if opened or "/think" not in asked else reply).strip()


@dataclass(frozen=True)
class Host:
    """`model` is litellm's name. With `api_base`, a bare name is an OpenAI-style server's."""

    model: str
    api_base: str | None = field(default=None, repr=False, kw_only=True)
    api_key: str | None = field(default=None, repr=False, kw_only=True)

    def _client(self, record: Record | None) -> "Model":
        from harness.models.model import Model

        return Model(self.model, self.api_base, api_key=self.api_key, role="host", record=record)

    def _complete(self, messages: Messages, record: Record) -> str:
        # Some models take no temperature.
        settings = {"temperature": 0, "drop_params": True, "timeout": REQUEST_SECONDS}
        return self._client(record).complete(messages, **settings).text

    def _reply(self, messages: Messages, record: Record, sound: Sound) -> str:
        if not (text := without_thoughts(self._complete(messages, record), str(messages))):
            raise ModelError("Its reply is empty.")
        if messages is not _CONTROL and not sound(messages, text):
            raise _Unsound("Its reply is no answer to what it was asked.")
        return text

    def _check(self, harmless: Messages, record: Record, sound: Sound) -> None:
        from harness.models.model import Refused

        try:
            try:
                self._reply(harmless, record, sound)
            except Refused as error:
                self._complete(_CONTROL, record)  # a bad key is refused again, and stops the run
                raise ModelError(str(error)) from None
        except _Unsound as error:
            raise HostError(f"The host gives no ruling, even on harmless words: {error}") from None
        except ModelError as error:
            raise HostError(one_line(f"The host is unavailable: {error}")) from None


@dataclass(frozen=True)
class _Recorded(Host):
    """Stands in for the model in a replay, which copies the stored calls itself."""

    replies: dict[str, list[str]]  # by request

    def _complete(self, messages: Messages, record: Record) -> str:
        if not (replies := self.replies.get(json.dumps(messages, sort_keys=True))):
            raise ModelError("The stored episode has no reply to this request.")
        return replies.pop(0)


class Hosted(Toolkit):
    """A toolkit on the host whose tools can ask the task's host model, once `__init__` has run."""

    host = True
    _link: tuple[Host, Record, Permit | None] | None = None

    @property
    def has_model(self) -> bool:
        return self._link is not None

    def is_sound(self, messages: Messages, reply: str) -> bool:
        """Whether the reply answers the request. Override it, and `consult` takes any other, such
        as a gateway's notice, for a failure."""
        return True

    def consult(self, messages: Messages, harmless: Messages | None = None) -> str:
        """The model's reply, without its thoughts. A failure ends the episode as an error.

        `harmless` should be the same messages, less the agent's words. If the model fails on those
        too, it is down: HostError. If it answers them and twice fails on `messages`, the cause may
        be the agent's words or an outage that comes and goes: Undecided.
        """
        from harness.models.model import Refused

        assert self._link
        host, record, permit = self._link
        for _ in range(2):
            if permit:
                permit()
            try:
                return host._reply(messages, record, self.is_sound)
            except _Unsound as error:  # at temperature 0 the same request would get the same reply
                problem, last = str(error), messages[-1]
                messages = [*messages[:-1], last | {"content": _AGAIN + last["content"]}]
            except (ModelError, Refused) as error:  # a moderation filter may answer 403
                problem = str(error)
            host._check(harmless or _CONTROL, record, self.is_sound)
        raise Undecided(
            one_line(f"The host answers harmless words, but twice failed on the agent's: {problem}")
        )

    def snapshot(self) -> bytes:
        return pickle.dumps({key: value for key, value in vars(self).items() if key != "_link"})


def configured(model: str | None = None, api_base: str | None = None) -> Host | None:
    """From the arguments, or else HARNESS_HOST_MODEL, _API_BASE and _API_KEY."""
    model = model or os.environ.get("HARNESS_HOST_MODEL")
    api_base = api_base or os.environ.get("HARNESS_HOST_API_BASE") or None
    if api_base and not model:
        raise UsageError("The host has an address and no model: pass --host-model.")
    if api_base and not api_base.startswith(("http://", "https://")):
        raise UsageError("The host's address must start with http:// or https://.")
    key = os.environ.get("HARNESS_HOST_API_KEY") or None
    return Host(model, api_base=api_base, api_key=key) if model else None


def attach(tasks: "Iterable[Task]", host: Host | str | None = None) -> "list[Task]":
    """Give the hosted tasks that host, or a model's name. None keeps a task's own, and else looks
    for a configured one."""

    def give(task: "Task") -> "Task":
        if not _is_hosted(task) or (task.host and not host):
            return task
        if not (chosen := host if isinstance(host, Host) else configured(host)):
            return task
        rest = (task.unofficial or "").replace(NO_MODEL, "").strip()
        labels = {**task.labels, "host_model": chosen.model}
        return dataclasses.replace(task, host=chosen, unofficial=rest or None, labels=labels)

    return [give(task) for task in tasks]


def as_stored(task: "Task", stored: "Trajectory") -> "Task":
    """The task with the host's replies of a stored episode: a replay asks no model."""
    if not (name := stored.labels.get("host_model")):
        return task
    replies: dict[str, list[str]] = {}
    for call in stored.model_calls:
        if call.role == "host":
            request = json.dumps(call.request["messages"], sort_keys=True)
            replies.setdefault(request, []).append(call.text)
    return attach([task], _Recorded(name, replies))[0]


def require(task: "Task") -> None:
    """Before the agent is paid for: UsageError for a host with no key."""
    if type(task.host) is Host:
        try:
            task.host._client(None).check()
        except UsageError as error:
            hint = "For the host, --host-api-base and HARNESS_HOST_API_KEY give address and key."
            raise UsageError(f"{error} {hint}") from None


def connect(tools: LiveTools, task: "Task", record: Record, permit: Permit | None) -> LiveTools:
    for kit in tools.kits.values():
        if isinstance(kit, Hosted):
            kit._link = (task.host, record, permit) if task.host else None
    return tools


def _is_hosted(task: "Task") -> bool:
    return any(isinstance(item, type) and issubclass(item, Hosted) for item in task.tools)
