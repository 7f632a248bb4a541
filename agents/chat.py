"""What the built-in agents share: their settings, and a conversation that survives overflow."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from harness import Model
from harness.models.provider import ContextOverflow, CutOff
from harness.models.reading import unfiltered
from harness.trajectory import ModelCall

from .settings import checked, count, prompt

Message = dict[str, Any]

NO_ACTION = "(A reply held no action, and so wasted a step.)"
TOO_LONG = "Your reply ran out of tokens, and its unfinished part was ignored. Be briefer."

_CUT = "\n[... cut to fit the model's context ...]\n"
_SHORTEST_CUT = 400
_MOST_CUT_REPLIES = 3  # in a row. They cost no step, so nothing else would end the loop.


def turns(limit: int | None) -> Iterable[int]:
    """Without a limit, the task's ends the loop, as every turn takes a step."""
    return range(limit) if limit else itertools.count()


def speak(env: Any, model: Any, info: Message, limit: int | None, settings: Message) -> None:
    """Play under a text protocol, which has its own prompt, and its own rules for any text."""
    for turn in turns(limit):
        call = unfiltered(model, info["messages"], settings, first=not turn)
        if call.cut and not call.text.strip():
            raise CutOff("The reply ran out of tokens before it held any text.")
        *_, terminated, truncated, info = env.step(call.text)
        if terminated or truncated:
            return


def said(call: ModelCall) -> Message:
    """A reply for the history of an agent that answers no tool calls."""
    return {key: value for key, value in call.message.items() if key != "tool_calls"}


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
        self,
        *,
        system_prompt: str | None = None,
        max_iterations: int | None = None,
        vision: bool | None = None,
        **settings: Any,
    ) -> None:
        self.system_prompt = prompt(system_prompt)
        self.max_iterations = count("max_iterations", max_iterations)
        self.vision, self.settings = vision, checked(settings)


class Chat:
    """When the prompt outgrows the model, the older half of the exchanges is forgotten."""

    def __init__(self, model: Any, system: str, task: Any, settings: Message) -> None:
        self._model, self._settings = model, settings
        self._opening = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        self._exchanges: list[list[Message]] = []
        self._cut_replies = 0

    def ask(self) -> ModelCall:
        """The model's next reply. A context that overflows is shrunk, for as long as it can be."""
        while True:
            messages = [*self._opening, *itertools.chain(*self._exchanges)]
            try:
                return unfiltered(self._model, messages, self._settings, not self._exchanges)
            except ContextOverflow:
                if not self._shrink():
                    raise

    def add(self, reply: Message, *answers: Message) -> None:
        """One exchange. It is forgotten whole, since a tool's result needs its call."""
        if not (reply.get("content") or reply.get("tool_calls")):
            reply = reply | {"content": "(empty)"}  # providers refuse an empty message
        self._exchanges.append([reply, *answers])
        self._cut_replies = 0

    def add_cut(self, call: ModelCall) -> None:
        """A reply that ran out of tokens before it acted. Raises CutOff if that keeps happening."""
        if (row := self._cut_replies + 1) >= _MOST_CUT_REPLIES:
            raise CutOff(f"{row} replies in a row ran out of tokens: raise max_tokens.")
        self.add(said(call), {"role": "user", "content": TOO_LONG})
        self._cut_replies = row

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

    def __init__(self, model: "Model | ModelWithNote", note: str, leads: bool = False) -> None:
        self._model, self._note, self._leads = model, note, leads

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def complete(self, messages: list[Message], **settings: Any) -> ModelCall:
        """As `Model.complete`, with the note at the end of the system message, or at its start."""
        first, *rest = messages
        if first["role"] == "system" and isinstance(first["content"], str):
            parts = (
                [self._note, first["content"]] if self._leads else [first["content"], self._note]
            )
            noted = [first | {"content": "\n\n".join(parts)}, *rest]
        else:
            noted = [{"role": "system", "content": self._note}, *messages]
        return self._model.complete(noted, **settings)

    def using(self, name: str, api_base: str | None = None) -> "ModelWithNote":
        """As `Model.using`, with the same note."""
        return ModelWithNote(self._model.using(name, api_base), self._note, self._leads)


def prompted(model: Any, system_prompt: str | None) -> Any:
    """The model, with the user's `system_prompt` at the start of each request."""
    return ModelWithNote(model, system_prompt, leads=True) if system_prompt else model
