"""Chain an episode's policy calls into the sequences that a trainer takes.

Token ids are only ever copied: text that is tokenised again need not give the ids that were
sampled, and the gradient would then be that of another reply.
"""

import functools
import hashlib
import json
from collections.abc import Iterator
from typing import Any

from harness import pieces
from harness.trajectory import ModelCall, Step, Trajectory

Message = dict[str, Any]

_TAIL = 64  # characters of token ids, which tell most prompts apart without hashing them


class Prompt:
    """What a call was asked, unpacked once for comparing with any number of sequences."""

    def __init__(self, call: ModelCall) -> None:
        request = call.peek("request")
        self.call, self.tools, self._messages = call, request.get("tools"), request["messages"]
        self.ids = "".join(pieces.streamed(call.held("prompt_token_ids") or []))  # as JSON

    @functools.cached_property
    def gists(self) -> list[bytes]:
        """A digest of the first n messages, for each n from 0. The last is with the reply."""
        found = [b""]
        for message in (*self._messages, self.call.message):
            text = json.dumps(_gist(message), sort_keys=True, default=str)
            found.append(hashlib.sha256(found[-1] + text.encode()).digest())
        return found


class Sequence:
    """Calls of which each one's prompt extends the prompt and reply before it.

    An episode may have as many sequences as calls, each with the whole chat. So one holds only
    digests, and makes its messages and lists anew each time that they are read.
    """

    def __init__(self, context: list[Message] | None = None, tools: Any = None) -> None:
        """`context` is for a sequence that has no call."""
        self._context, self.tools = context or [], tools
        self.calls: dict[int, ModelCall] = {}  # by their replies' places
        self._last: ModelCall | None = None
        self._said = 0, b""  # how many messages it has, and their digest
        self._spans: list[tuple[int, ModelCall]] = []  # each call, and its new tokens of context
        self._count = 0  # of token ids
        self._spelled = 0, "", b""  # their JSON without the "]": its length, tail and digest

    def takes(self, prompt: Prompt) -> bool:
        """Whether the call continues this sequence, in its tools, messages and token ids."""
        known, digest = self._said
        if prompt.tools != self.tools or has_ids(prompt.call) != bool(self._count):
            return False
        same = known < len(prompt.gists) - 1 and prompt.gists[known] == digest
        return same and self.leads_to(prompt)

    def leads_to(self, prompt: Prompt) -> bool:
        """Whether the call's prompt starts with this sequence's token ids."""
        length, tail, digest = self._spelled
        if not length:
            return True
        near = prompt.ids.startswith((f"{tail},", f"{tail}]"), length - len(tail))
        return near and _digest(prompt.ids[:length]) == digest

    def add(self, prompt: Prompt) -> None:
        """Appends a call that it `takes`. Only the reply's tokens enter the loss."""
        self._last = call = prompt.call
        self._said = len(prompt.gists) - 1, prompt.gists[-1]
        self.calls[self._said[0] - 1] = call
        if has_ids(call):
            given = prompt.ids.count(",") + 1
            self._spans.append((given - self._count, call))
            self._count = given + len(call.token_ids or ())
            text = f"{prompt.ids[:-1]}, {json.dumps(call.token_ids)[1:-1]}"
            self._spelled = len(text), text[-_TAIL:], _digest(text)

    @property
    def messages(self) -> list[Message]:
        """The last request's, and its reply."""
        last = self._last
        return [*last.peek("request")["messages"], last.message] if last else self._context

    @property
    def token_ids(self) -> list[int] | None:
        """Of the last prompt and its reply. Like the two lists below, None if it has no ids."""
        return pieces.plain(self.lazily("token_ids"))  # type: ignore[no-any-return]

    @property
    def loss_mask(self) -> list[int] | None:
        """1 for what the policy sampled."""
        return [one for run in self._masks() for one in run] or None

    @property
    def logprobs(self) -> list[float | None] | None:
        """None outside the mask, or if not given."""
        return [one for run in self._logprobs() for one in run] or None

    def lazily(self, name: str) -> Any:
        """One of those three lists, for `pieces.streamed`."""
        runs = {"token_ids": self._ids, "loss_mask": self._masks, "logprobs": self._logprobs}[name]
        return (lambda: pieces.Runs(runs())) if self._count else None

    def _ids(self) -> Iterator[Any]:
        _, last = self._spans[-1]
        yield from (last.held("prompt_token_ids"), last.token_ids)

    def _masks(self) -> Iterator[list[int]]:
        for context, call in self._spans:
            yield [0] * context + [1] * len(call.token_ids or ())

    def _logprobs(self) -> Iterator[list[float | None]]:
        for context, call in self._spans:
            given: Any = call.logprobs if is_trainable(call) else [None] * len(call.token_ids or ())
            yield [*[None] * context, *given]


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def has_ids(call: ModelCall) -> bool:
    """Whether the server gave the token ids of both prompt and reply."""
    return bool(call.held("prompt_token_ids") and call.token_ids)


def is_trainable(call: ModelCall) -> bool:
    """Whether the call has its token ids, and a log probability for each one sampled."""
    return has_ids(call) and len(call.logprobs or ()) == len(call.token_ids or ())


def policy_calls(trajectory: Trajectory, model: str | None) -> list[ModelCall]:
    """An agent may also ask other models, to reflect say. Their tokens are not `model`'s."""
    names = (model, f"openai/{model}")
    return [
        call
        for call in trajectory.model_calls
        if call.role == "policy" and (not model or call.model in names)
    ]


def sequences(trajectory: Trajectory, model: str | None) -> list[Sequence]:
    """At least one. An episode with no call gives its steps as context, with nothing to train."""
    found: list[Sequence] = []
    for prompt in map(Prompt, policy_calls(trajectory, model)):
        # An agent may hold several conversations at once.
        if not (chain := next((one for one in reversed(found) if one.takes(prompt)), None)):
            found.append(chain := Sequence(tools=prompt.tools))
        chain.add(prompt)
    if not found:
        steps = (one for n, step in enumerate(trajectory.steps, 1) for one in _messages(step, n))
        task = {"role": "user", "content": trajectory.prompt}
        found.append(Sequence([task, *steps], trajectory.tools or None))
    return found


def _gist(message: Message) -> tuple[Any, ...]:
    calls = [(one.get("id"), one.get("function")) for one in message.get("tool_calls") or ()]
    return message.get("role"), message.get("content") or "", message.get("tool_call_id"), calls


def _messages(step: Step, number: int) -> list[Message]:
    if isinstance(step.action, str):
        reply = {"role": "assistant", "content": step.action}
        return [reply, {"role": "user", "content": step.observation}]
    function = {"name": step.action["tool"], "arguments": json.dumps(step.action["args"])}
    call = {"id": f"step_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": step.observation},
    ]
