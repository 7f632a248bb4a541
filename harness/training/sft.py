"""Episodes as conversations, in the form that chat templates and TRL's SFTTrainer take."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.training.demonstration import Demonstrator
from harness.training.forks import shared_events
from harness.training.instances import Trial
from harness.training.sequences import policy_calls
from harness.trajectory import ForkPoint, ModelCall

Message = dict[str, Any]
Gist = tuple[str, str, list[Message]]  # a role, a text and calls without their ids

_REWORDS, _REPEATS = 1, 2
_REASONING = "reasoning_content"
_MEDIA = ("image_url", "input_audio", "file")


@dataclass(frozen=True, kw_only=True)
class Style:
    """How conversations are written."""

    prompt_completion: bool = False  # in two parts, of which a trainer learns only the second
    demonstrate_as: str = "toolcalling"  # the agent for an episode that has only steps
    system_prompt: str | None = None  # that agent's


@dataclass
class _Conversation:
    messages: list[Message]
    tools: list[Message]
    start: int  # the place of its first own reply; all before that is context


class Writer:
    """Makes the rows of an export. `counts` gathers what its summary must own up to."""

    def __init__(self, style: Style, counts: Counter[str]) -> None:
        self._split, self._counts = style.prompt_completion, counts
        self._demonstrator = Demonstrator(style.demonstrate_as, style.system_prompt)

    def rows(self, trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
        """Of one instance's scored trials. What forks share goes to the best of them."""
        scored = [trial for trial in trials if trial.episode.score]
        if any(episode.forks for episode, _ in scored):
            scored.sort(key=lambda trial: -(trial.episode.reward or 0))
        passed: set[ForkPoint] = set()
        for trial in scored:
            calls, shared = self._calls(trial), shared_events(trial.episode, passed)
            own = [call for place, call in calls.items() if place >= shared]
            if len(own) < len(calls) and not self._split:  # `messages` cannot mask its start
                self._counts["forks_left_out"] += 1
                continue
            plain = [call for call in own if not _has_media(call)]
            found = _conversations(plain, exact=self._split)
            self._counts["calls_with_images"] += len(own) - len(plain)
            self._counts["without_conversation"] += not found
            yield from (self._row(trial, one) for one in found)

    def _calls(self, trial: Trial) -> dict[int, ModelCall]:
        """By their places in the episode's events."""
        episode, run = trial
        if made := set(map(id, policy_calls(episode, run["model"]))):
            events = enumerate(episode.events)
            return {n: one for n, one in events if isinstance(one, ModelCall) and id(one) in made}
        # An upload's steps are only its own word.
        return {} if episode.reported else self._demonstrator.calls(episode)

    def _row(self, trial: Trial, one: _Conversation) -> dict[str, Any]:
        context, own = one.messages[: one.start], one.messages[one.start :]
        if self._split:
            talk = {"prompt": context, "completion": own}
        else:
            talk = {"messages": one.messages}
            self._counts["with_context"] += any(said["role"] == "assistant" for said in context)
        self._counts["imperfect"] += trial.episode.reward != 1
        about = {name: getattr(trial.episode, name) for name in ("task", "env", "seed", "trial")}
        about |= {"reward": trial.episode.reward, "run": trial.run["id"]}
        # No tokenizer takes half a surrogate pair.
        text = json.dumps(talk | {"tools": one.tools} | about, ensure_ascii=False)
        row: dict[str, Any] = json.loads(text.encode(errors="replace"))
        return row


def _conversations(calls: Iterable[ModelCall], exact: bool) -> list[_Conversation]:
    """A call continues the longest conversation that its request repeats, or starts a new one.

    Unless `exact`, the request may have reworded that conversation's last reply, and its wording
    is kept. A reply that is empty, cut off or malformed appears only as the agent repeated it.
    Token ids play no part, as a trainer tokenises these itself.
    """
    found: list[_Conversation] = []
    texts: dict[str, str] = {}  # held once, though every call may start a conversation
    for call in filter(_is_whole, calls):
        asked = call.peek("request")
        request, tools = [*map(_plain, asked["messages"])], asked.get("tools") or []
        for message in request:
            message["content"] = texts.setdefault(message["content"], message["content"])
        messages, gists = [*request, _plain(call.message)], [*map(_gist, request)]
        fits = {n: _fit(one.messages, gists) for n, one in enumerate(found) if one.tools == tools}
        usable = [n for n, fit in fits.items() if fit >= (_REPEATS if exact else _REWORDS)]
        if not usable:
            found.append(_Conversation(messages, tools, len(request)))
            continue
        earlier = found[max(usable, key=lambda n: (len(found[n].messages), fits[n], n))]
        # The request has the ids that the tools' results name, but may lack the reasoning.
        for old, new in zip(earlier.messages, messages, strict=False):
            if _REASONING in old:
                new.setdefault(_REASONING, old[_REASONING])
        earlier.messages = messages
    return found


def _fit(messages: list[Message], request: list[Gist]) -> int:
    """How a request starts with these messages, of which the last is a reply; or 0."""
    *before, reply = map(_gist, messages)
    if len(request) < len(messages) or request[: len(before)] != before:
        return 0
    again = request[len(before)]
    return _REPEATS if again == reply else _REWORDS if again[0] == "assistant" else 0


def _is_whole(call: ModelCall) -> bool:
    functions = [one["function"] for one in call.message.get("tool_calls") or ()]
    sound = all(one.get("name") and _arguments(one) is not None for one in functions)
    return bool(functions or call.text.strip()) and sound and not call.cut


def _has_media(call: ModelCall) -> bool:
    contents = (message.get("content") for message in call.peek("request")["messages"])
    return any(part.get("type") in _MEDIA for c in contents if isinstance(c, list) for part in c)


def _plain(message: Message) -> Message:
    """Templates want text for the content, and an object for a call's arguments."""
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(part["text"] for part in content if "text" in part)
    role = "system" if message["role"] == "developer" else message["role"]
    calls = [
        {
            "id": one.get("id") or "",
            "type": "function",
            "function": {
                "name": one["function"].get("name") or "",
                "arguments": _arguments(one["function"]) or {},
            },
        }
        for one in message.get("tool_calls") or ()
    ]
    more = {name: message.get(name) for name in ("tool_call_id", _REASONING)}
    more |= {"tool_calls": calls}
    return {"role": role, "content": content} | {name: one for name, one in more.items() if one}


def _arguments(function: Message) -> Message | None:
    given = function.get("arguments") or {}
    try:
        found = json.loads(given, strict=False) if isinstance(given, str) else given
        json.dumps(found, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _gist(message: Message) -> Gist:
    functions = [one["function"] for one in message.get("tool_calls", ())]
    return message["role"], message["content"].strip(), functions
