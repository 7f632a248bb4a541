"""The texts of an episode that a search looks through."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from harness.server.ui.formats import ROLES
from harness.trajectory import ModelCall, Step, Trajectory

Kind = Literal["actions", "observations", "replies", "reasons"]


class Passage(NamedTuple):
    """A text, and where it stands on the episode's page."""

    kind: Kind
    event: int | None  # None for what stands in the verdict
    label: str
    text: str


def of(head: Trajectory, events: Mapping[int, ModelCall | Step]) -> Iterator[Passage]:
    """Of a head and its numbered events, which must hold only what the visitor may see."""
    steps, submitted = 0, False
    for number, event in events.items():
        if isinstance(event, Step):
            steps += 1
            submitted |= isinstance(event.action, dict) and event.action.get("tool") == "submit"
            yield Passage("actions", number, f"Step {steps}, action", action_text(event))
            yield Passage("observations", number, f"Step {steps}, output", event.observation)
        else:
            said = "\n".join(filter(None, [reasoning(event), event.text]))
            when = f"after step {steps}" if steps else "first"
            yield Passage("replies", number, f"{ROLES[event.role]}, {when}", said)
    if not submitted:
        yield Passage("actions", None, "Answer", head.answer or "")
    yield Passage("reasons", None, "Reason", head.reason or "")
    for check in (*head.score.contract, *head.score.criteria) if head.score else ():
        label = "Passed check" if check.passed else "Failed check"
        yield Passage("reasons", None, label, f"{check.name}: {check.reason}")


def reasoning(call: ModelCall) -> str:
    """What the model thought before its reply, if the provider gave it."""
    message = call.choice.get("message") or {}
    return str(message.get("reasoning_content") or "")


def action_text(step: Step) -> str:
    """The tool's name and its arguments. A text among them stays as it was typed, unescaped."""
    if isinstance(step.action, str):
        return step.action
    tool, args = step.action.get("tool"), step.action.get("args") or {}
    if not isinstance(args, dict):
        return f"{tool}\n{_plain(args)}"
    lines = [_plain(v) if len(args) == 1 else f"{k}: {_plain(v)}" for k, v in args.items()]
    return "\n".join([str(tool), *lines])


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
