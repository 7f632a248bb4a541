"""What the built-in agents share: their settings, and a conversation that survives overflow."""

import difflib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from harness import Model, UsageError
from harness.models.provider import ContextOverflow
from harness.trajectory import ModelCall

Message = dict[str, Any]

NO_ACTION = "(A reply held no action, and so wasted a step.)"

_OURS = ("model", "messages", "tools", "stream", "n")
# Any other name goes to the provider as it is, unless it is nearly one of these.
_COMMON = ("temperature", "max_tokens", "max_iterations", "logprobs", "return_token_ids")
_NUMBERS = ("temperature", "top_p", "input_cost_per_token", "output_cost_per_token")
_CUT = "\n[... cut to fit the model's context ...]\n"
_SHORTEST_CUT = 400


def checked(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a model call, as given. Raises UsageError for a wrong or misspelt one."""
    for name, value in settings.items():
        if name in _OURS:
            raise UsageError(f"{name} is not a setting of the agent's: the harness sets it.")
        close = difflib.get_close_matches(name, _COMMON, n=1, cutoff=0.85)
        if close and name not in _COMMON:
            raise UsageError(f"Unknown setting {name!r}. Did you mean {close[0]!r}?")
        if name in _NUMBERS and not (type(value) in (int, float) and value >= 0):
            raise UsageError(f"{name} must be a number from 0 up, not {value!r}.")
        if name == "max_tokens":
            count(name, value)
    return settings


def count(name: str, value: int | None) -> int | None:
    """The value, which must be None or a whole number above 0, or else UsageError names it."""
    if value is not None and (type(value) is not int or value < 1):
        raise UsageError(f"{name} must be a whole number above 0, not {value!r}.")
    return value


def turns(limit: int | None) -> Iterable[int]:
    """Without a limit, the task's ends the loop, as every turn takes a step."""
    return range(limit) if limit else itertools.count()


def speak(env: Any, model: Any, info: Message, limit: int | None, settings: Message) -> None:
    """Play under a text protocol, which has its own prompt and parser."""
    for _ in turns(limit):
        *_, terminated, truncated, info = env.step(
            model.complete(info["messages"], **settings).text
        )
        if terminated or truncated:
            return


def shown(text: str, images: Sequence[str], model: Any, vision: bool | None) -> str | list[Message]:
    """A message's content. `vision` overrides what litellm knows of the model."""
    if not images:
        return text
    if not (model.sees_images() if vision is None else vision):
        return f"{text}\n[images that you cannot see: {len(images)}]"
    parts = [{"type": "image_url", "image_url": {"url": image}} for image in images]
    return [{"type": "text", "text": text}, *parts]


class ChatAgent:
    """The settings of an agent that holds one conversation. `max_iterations` bounds its turns."""

    needs_model = True

    def __init__(
        self, *, max_iterations: int | None = None, vision: bool | None = None, **settings: Any
    ) -> None:
        self.max_iterations = count("max_iterations", max_iterations)
        self.vision, self.settings = vision, checked(settings)


class Chat:
    """When the prompt outgrows the model, the older half of the exchanges is forgotten."""

    def __init__(self, model: Any, system: str, task: Any, settings: Message) -> None:
        self._model, self._settings = model, settings
        self._opening = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        self._exchanges: list[list[Message]] = []

    def ask(self) -> ModelCall:
        """The model's next reply. A context that overflows is shrunk, for as long as it can be."""
        while True:
            messages = [*self._opening, *itertools.chain(*self._exchanges)]
            try:
                call: ModelCall = self._model.complete(messages, **self._settings)
                return call
            except ContextOverflow:
                if not self._shrink():
                    raise

    def add(self, reply: Message, *answers: Message) -> None:
        """One exchange. It is forgotten whole, since a tool's result needs its call."""
        if not (reply.get("content") or reply.get("tool_calls")):
            reply = reply | {"content": "(empty)"}  # providers refuse an empty message
        self._exchanges.append([reply, *answers])

    def _shrink(self) -> bool:
        if len(self._exchanges) > 1:
            del self._exchanges[: len(self._exchanges) // 2]
            return True
        last = self._exchanges[0] if self._exchanges else []
        long = [i for i, one in enumerate(last) if len(_text(one)) > _SHORTEST_CUT]
        for index in long:
            last[index] = last[index] | {
                "content": clip(text := _text(last[index]), len(text) // 2)
            }
        return bool(long)


def _text(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else str(content[0]["text"])


def clip(text: str, limit: int) -> str:
    """The text, with its middle cut out if it has over `limit` characters."""
    return text if len(text) <= limit else text[: limit // 2] + _CUT + text[-limit // 2 :]


class ModelWithNote:
    """A model whose system message also holds `note`. It lets one agent steer any other."""

    def __init__(self, model: "Model | ModelWithNote", note: str) -> None:
        self._model, self._note = model, note

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def complete(self, messages: list[Message], **settings: Any) -> ModelCall:
        """As `Model.complete`, with the note at the end of the system message."""
        first, *rest = messages
        if first["role"] == "system" and isinstance(first["content"], str):
            noted = [first | {"content": f"{first['content']}\n\n{self._note}"}, *rest]
        else:
            noted = [{"role": "system", "content": self._note}, *messages]
        return self._model.complete(noted, **settings)

    def using(self, name: str, api_base: str | None = None) -> "ModelWithNote":
        """As `Model.using`, with the same note."""
        return ModelWithNote(self._model.using(name, api_base), self._note)
