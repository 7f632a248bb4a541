"""A program's requests to the model. Each becomes one call of the run's `Model`."""

import contextlib
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.episodes.episode import Episode
from harness.episodes.relay import allowed, dialects
from harness.episodes.relay.history import History
from harness.episodes.relay.steps import Steps
from harness.episodes.relay.wire import BadRequest
from harness.models import reading
from harness.models.model import Model
from harness.models.provider import ContextOverflow
from harness.sandbox.withholding import Filter
from harness.trajectory import ModelCall

Json = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How the model is asked, whatever the program says."""

    fixed: Mapping[str, Any] = field(default_factory=dict)  # for litellm, over the program's own
    tuned: bool = True  # whether the program's own `allowed.TUNING` counts
    system_prompt: str | None = None  # put before the program's system message
    vision: bool | None = None  # whether the model takes images; by default litellm's table says


class Policy:
    """One episode's relay to `model`. What `model.complete` raises passes, but for an overflow."""

    def __init__(self, episode: Episode, model: Model, settings: Settings, steps: Steps) -> None:
        self._episode, self._model, self._settings, self._steps = episode, model, settings, steps
        self._history = History(settings.system_prompt)
        self._asked, self._replied = 0, False
        self.last: ModelCall | ContextOverflow | None = None  # how the latest call ended

    def answer(self, dialect: dialects.Dialect) -> bytes | None:
        """The HTTP reply, or None if the episode has reached a limit. Raises BadRequest."""
        request = self._read(dialect)
        self._steps.hear(request["messages"])
        self._asked += 1  # a program need not call a tool to act, so its calls are bounded too
        room = self._steps.room()
        if room <= 0 or self._asked > self._episode.task.limits.steps:
            return None
        messages = self._messages(request.pop("messages"))
        settings = self._with_settings(request)
        try:
            call = reading.unfiltered(self._model, messages, settings, not self._replied)
        except ContextOverflow as error:
            self.last = error
            return dialect.overflow()
        self.last, self._replied = call, True
        if self._episode.limit_reached():
            return None
        offered = [] if settings.get("tool_choice") == "none" else settings.get("tools", [])
        message = self._history.hand_over(call, offered, room)
        self._steps.expect(calls := message.get("tool_calls", []))
        sandbox = self._episode.live_sandbox()
        sandbox.licensed = sandbox.licensed.after({"arguments": [call.text, calls]})
        return dialect.reply(_completion(call, message))

    def _read(self, dialect: dialects.Dialect) -> Json:
        try:
            translated = dialect.request()
        except BadRequest:
            raise
        except Exception as error:  # litellm's adapters check little, and so fail in any way
            raise BadRequest(f"The request is malformed: {repr(error)[:200]}.") from None
        request = allowed.of(translated)
        licensed = self._episode.live_sandbox().licensed
        for message in request["messages"]:
            for part in message["content"]:
                if "text" in part:
                    part["text"] = _withheld(part["text"], licensed)
        return request

    def _messages(self, given: list[Json]) -> list[Json]:
        vision = self._settings.vision
        if vision is None and any("image_url" in part for one in given for part in one["content"]):
            vision = self._model.sees_images()
        return self._history.for_model(given, bool(vision))

    def _with_settings(self, request: Json) -> Json:
        fixed = dict(self._settings.fixed)
        if "max_completion_tokens" in fixed:
            request.pop("max_tokens", None)
        tuning = request.keys() & allowed.TUNING - fixed.keys()
        if not self._settings.tuned:
            return {key: value for key, value in request.items() if key not in tuning} | fixed
        # Or a program could stop the whole run, with a setting that this model does not take.
        return request | ({"drop_params": True} if tuning else {}) | fixed


def _withheld(text: str, licensed: Filter) -> str:
    """Without licensed text, also where a program has wrapped a command's output in JSON."""
    if text.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            if (shown := licensed.value(inner := json.loads(text))) != inner:
                return json.dumps(shown)
    return str(licensed.value(text))


def _completion(call: ModelCall, message: Json) -> Json:
    """All that the program learns of a call."""
    reason = "tool_calls" if "tool_calls" in message else call.cut or "stop"
    usage = {"prompt_tokens": call.prompt_tokens, "completion_tokens": call.completion_tokens}
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": dialects.MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": usage | {"total_tokens": sum(usage.values())},
    }
