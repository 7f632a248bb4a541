"""Trajectories for OpenPipe's ART: as JSON, as its objects, and live. Only the last two need it."""

import asyncio
import json
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from harness import pieces
from harness.errors import HarnessError, UsageError
from harness.models.client import LiteLLM
from harness.models.model import Connection, Model
from harness.models.provider import Request
from harness.training import sequences
from harness.training.live import Rollouts
from harness.training.sequences import has_ids, is_trainable
from harness.trajectory import ModelCall, Trajectory

Entry = dict[str, Any]

_FINISH_REASONS = ("stop", "length", "tool_calls", "content_filter")  # the ones that a Choice takes


def group(trials: Sequence[Trajectory], model: str | None) -> Entry:
    """An episode with no reward is an exception: as a trajectory, ART would reward it with 0."""
    return {
        "trajectories": [trajectory(trial, model) for trial in trials if trial.reward is not None],
        "exceptions": [
            {"type": trial.status, "message": trial.reason or "", "traceback": ""}
            for trial in trials
            if trial.reward is None
        ],
        "metadata": {"task": trials[0].task, "env": trials[0].env, "seed": trials[0].seed},
        "metrics": {},
        "logs": [],
    }


def trajectory(episode: Trajectory, model: str | None) -> Entry:
    """As ART's JSON, for `pieces.streamed`. Sequences after the first are additional histories."""
    score, axes = episode.score, {"correctness", "grounding", "efficiency"}
    first, *others = map(_history, sequences.sequences(episode, model))
    return first | {
        "additional_histories": others,
        "reward": episode.reward,
        "metrics": (score.model_dump(include=axes) if score else dict.fromkeys(sorted(axes), 0.0))
        | {"steps": len(episode.steps), "tokens": episode.tokens},
        # Flat, as older versions refuse nesting.
        "metadata": episode.model_dump(include={"task", "env", "trial", "seed", "ending"})
        | {"unofficial": score.unofficial if score else None, "undecided": episode.undecided},
        "logs": [],
    }


def _history(chain: sequences.Sequence) -> Entry:
    def items() -> Iterator[Entry]:
        for place, message in enumerate(chain.messages):
            yield _choice(chain.calls[place]) if place in chain.calls else message

    return {"messages_and_choices": items, "tools": chain.tools}


def _choice(call: ModelCall) -> Entry:
    given = call.choice
    reason = given.get("finish_reason")
    choice = {
        "index": 0,
        "finish_reason": reason if reason in _FINISH_REASONS else "stop",
        "message": _valid(call.message),
        "logprobs": None,
    }
    if call.logprobs and (is_trainable(call) or not has_ids(call)):
        tokens: list[Entry] = [
            {"token": one["token"], "logprob": one["logprob"], "bytes": one.get("bytes")}
            | {"top_logprobs": []}
            for one in given["logprobs"]["content"]
        ]
        # Older versions take an id only from this spelling, and else look the text up again.
        for token, number in zip(tokens, call.token_ids or (), strict=False):
            token["token"] = f"token_id:{number}"
        choice["logprobs"] = {"content": tokens}
    if has_ids(call):
        choice |= {"prompt_token_ids": call.held("prompt_token_ids"), "token_ids": call.token_ids}
    return choice


def _valid(message: Entry) -> Entry:
    """A Choice demands text where a malformed call may have nothing."""
    calls = [
        {
            "id": one.get("id") or "",
            "type": "function",
            "function": {key: one["function"].get(key) or "" for key in ("name", "arguments")},
        }
        for one in message.get("tool_calls") or ()
    ]
    return message | {"tool_calls": calls} if calls else message


def load_art(path: str | os.PathLike[str]) -> Iterator[Any]:
    """An export's groups as `art.TrajectoryGroup`s. ART's own loaders differ by version: some drop
    tools and later histories, and some leave each choice a dict, which is never trained on."""
    if os.fspath(path).endswith(".parquet"):
        raise UsageError(f"{path} is not JSON Lines: export `art` to a name that ends in .jsonl.")
    art = _library()
    with open(path, encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                entry = json.loads(line)
                items = [_as_object(one) for one in entry["trajectories"]]
                items += [HarnessError(one["message"]) for one in entry["exceptions"]]
                yield art.TrajectoryGroup(items, metadata=entry["metadata"])
            except (ValueError, KeyError, TypeError) as error:
                raise UsageError(
                    f"Line {number} of {path} is not of an `art` export: {type(error).__name__}."
                ) from None


def _library() -> Any:
    try:
        import art
    except ImportError:
        raise UsageError("This needs ART: pip install openpipe-art.") from None
    return art


def _as_object(entry: Entry) -> Any:
    from openai.types.chat.chat_completion import Choice

    def restored(history: Entry) -> Entry:
        items = history["messages_and_choices"]
        choices = [Choice.model_validate(one) if "message" in one else one for one in items]
        return history | {"messages_and_choices": choices}

    others = [restored(history) for history in entry["additional_histories"]]
    return _library().Trajectory(**restored(entry) | {"additional_histories": others})


class ArtRollouts(Rollouts):
    """`await rollouts(model, task, seed)` plays one episode with an `art.Model` as the policy."""

    async def __call__(self, model: Any, task: str, seed: int = 0) -> Any:
        """An `art.Trajectory`. A fault raises, which ART's groups keep apart from the rewards."""
        name = f"openai/{model.get_inference_name()}"
        policy = Model(name, model.inference_base_url, api_key=model.inference_api_key)
        policy = policy.through(Connection(_AsArtAsks(model, name)))
        if not policy.api_base:
            raise UsageError("The model has no server yet: await model.register(backend) first.")
        cancelled = threading.Event()
        started = self._start(self._task(task), seed, policy, cancelled)
        try:
            episode = await asyncio.wrap_future(started)
        finally:
            cancelled.set()
        if episode.reward is None:
            raise HarnessError(f"{task} has no score ({episode.status}): {episode.reason}")
        return _as_object(pieces.plain(trajectory(episode, policy.name)))


class _AsArtAsks(LiteLLM):
    """The provider that asks for what ART trains on, with the settings of ART's own client."""

    def __init__(self, model: Any, name: str) -> None:
        self._name = name
        # ART has no public way to get them, and older versions have none.
        self._defaults: Entry = getattr(model, "_default_chat_completion_extra_body", dict)() or {}

    def ask(self, request: Request) -> ModelCall:
        if request.endpoint.name != self._name:  # the agent's other models are not ART's
            return super().ask(request)
        body: Entry = {"logprobs": True, "return_token_ids": True} | request.body
        own = {key: body.pop(key) for key in self._defaults if key in body}
        extra = dict(self._defaults)
        for key, value in (own | (body.get("extra_body") or {})).items():
            both = isinstance(value, dict) and isinstance(extra.get(key), dict)
            extra[key] = extra[key] | value if both else value
        return super().ask(replace(request, body=body | {"extra_body": extra} if extra else body))
