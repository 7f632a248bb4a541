"""Chain an episode's policy calls into the sequences that a trainer takes.

Token ids are only ever copied: text that is tokenised again need not give the ids that were
sampled, and the gradient would then be that of another reply.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from harness.trajectory import ModelCall, Step, Trajectory

Message = dict[str, Any]


@dataclass
class Sequence:
    """Calls of which each one's prompt extends the prompt and reply before it."""

    messages: list[Message] = field(default_factory=list)
    tools: list[Message] | None = None
    calls: dict[int, ModelCall] = field(default_factory=dict)  # by their replies' places
    token_ids: list[int] | None = None
    loss_mask: list[int] | None = None  # 1 for what the policy sampled
    logprobs: list[float | None] | None = None  # None outside the mask, or if not given

    def takes(self, call: ModelCall) -> bool:
        """Whether the call continues this sequence, in its tools, messages and token ids."""
        prompt, known = call.request["messages"], len(self.messages)
        if call.request.get("tools") != self.tools or has_ids(call) != bool(self.token_ids):
            return False
        same = [*map(_gist, prompt[:known])] == [*map(_gist, self.messages)]
        return same and self.leads_to(call)

    def leads_to(self, call: ModelCall) -> bool:
        """Whether the call's prompt starts with this sequence's token ids."""
        known = self.token_ids or []
        return (call.prompt_token_ids or [])[: len(known)] == known

    def add(self, call: ModelCall) -> None:
        """Appends a call that it `takes`. Only the reply's tokens enter the loss."""
        self.messages = [*call.request["messages"], call.message]
        self.calls[len(self.messages) - 1] = call
        if call.prompt_token_ids and call.token_ids:
            context, count = (
                len(call.prompt_token_ids) - len(self.token_ids or ()),
                len(call.token_ids),
            )
            given: list[Any] = (is_trainable(call) and call.logprobs) or [None] * count
            self.token_ids = call.prompt_token_ids + call.token_ids
            self.loss_mask = [*(self.loss_mask or ()), *[0] * context, *[1] * count]
            self.logprobs = [*(self.logprobs or ()), *[None] * context, *given]


def has_ids(call: ModelCall) -> bool:
    """Whether the server gave the token ids of both prompt and reply."""
    return bool(call.prompt_token_ids and call.token_ids)


def is_trainable(call: ModelCall) -> bool:
    """Whether the call has its token ids, and a log probability for each one sampled."""
    return has_ids(call) and len(call.logprobs or ()) == len(call.token_ids or ())


def policy_calls(trajectory: Trajectory, model: str | None) -> list[ModelCall]:
    """An agent may also ask other models, to reflect say. Their tokens are not `model`'s."""
    names = (model, f"openai/{model}")
    return [
        call
        for call in trajectory.model_calls
        if call.role == "policy" and (not model or call.request.get("model") in names)
    ]


def sequences(trajectory: Trajectory, model: str | None) -> list[Sequence]:
    """At least one. An episode with no call gives its steps as context, with nothing to train."""
    found: list[Sequence] = []
    for call in policy_calls(trajectory, model):
        # An agent may hold several conversations at once.
        if not (chain := next((one for one in reversed(found) if one.takes(call)), None)):
            found.append(chain := Sequence(tools=call.request.get("tools")))
        chain.add(call)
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
