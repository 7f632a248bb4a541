"""An episode in Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from harness.training.sequences import Sequence, sequences
from harness.trajectory import ModelCall, Step, Trajectory

Entry = dict[str, Any]

COLUMNS: Entry = {"schema_version": str, "session_id": str, "trajectory_id": str, "agent": object}
COLUMNS |= {"steps": [object], "final_metrics": object, "extra": object}


@dataclass(frozen=True)
class _Context:
    """The steps that open a sequence. They are made late, as each may hold the whole chat."""

    chain: Sequence
    copied: bool
    marks: Entry


def document(trajectory: Trajectory, run: Mapping[str, Any], shared: int = 0) -> Entry:
    """The episode's ATIF document, for `pieces.streamed`. `run` has the run's settings. The first
    `shared` events are in another fork's document too, so here they are marked as not to be trained
    on."""
    steps = _steps(trajectory, shared)
    instance = f"{trajectory.task}@{trajectory.seed}" if trajectory.seed else trajectory.task
    policy = [call for call in trajectory.model_calls if call.role == "policy"]
    costs = [call.cost for call in policy]
    score = trajectory.score
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": run.get("id"),
        "trajectory_id": f"{instance}/{trajectory.trial}",
        "agent": {
            "name": run["agent"]["name"],
            "version": trajectory.versions.get("harness", "unknown"),
            "model_name": run["model"],
            "tool_definitions": trajectory.tools,
        },
        "steps": lambda: ({"step_id": n, **step} for n, step in enumerate(_each(steps), 1)),
        "final_metrics": {
            "total_prompt_tokens": sum(call.prompt_tokens for call in policy),
            "total_completion_tokens": sum(call.completion_tokens for call in policy),
            "total_cost_usd": None if None in costs else sum(filter(None, costs)),
            "total_steps": sum(
                min(one.chain.calls) if isinstance(one, _Context) else 1 for one in steps
            ),
        },
        "extra": {  # the format has no field for a reward
            "reward": trajectory.reward,
            "undecided": trajectory.undecided,
            "unofficial": score.unofficial if score else None,
            **trajectory.model_dump(
                include={"task", "env", "trial", "seed", "task_hash", "status", "reason", "ending"}
            ),
        },
    }


def _each(steps: list[Entry | _Context]) -> Iterator[Entry]:
    for one in steps:
        if isinstance(one, _Context):
            yield from (step | one.marks for step in _context(one.chain, one.copied))
        else:
            yield one


def _steps(trajectory: Trajectory, shared: int) -> list[Entry | _Context]:
    """An agent's step is a call with the actions that it led to, or an action alone."""
    chains = sequences(trajectory, None)
    owners = {id(call): n for n, chain in enumerate(chains) for call in chain.calls.values()}
    steps: list[Entry | _Context] = []
    turns: list[tuple[float, Entry]] = []  # with the time at which each was asked
    for number, event in enumerate(trajectory.events, 1):
        marks: Entry = {"is_copied_context": True} if number <= shared else {}
        if isinstance(event, Step):
            steps = steps or [{"source": "user", "message": trajectory.prompt}]
            if not (asker := _asker(turns, event, trajectory)):
                alone = {"source": "agent", "message": "", "llm_call_count": 0}
                steps.append(asker := alone | _time(event) | marks)
            _add_action(asker, event, f"step_{number}")
        elif event.role == "policy":
            chain = chains[owner := owners[id(event)]]
            marks |= {"extra": {"conversation": owner + 1}} if len(chains) > 1 else {}
            if event is chain.calls[min(chain.calls)]:
                steps.append(_Context(chain, bool(steps), marks))
            steps.append(turn := _turn(event) | marks)
            turns.append((event.started, turn))
    return steps or [{"source": "user", "message": trajectory.prompt}]


def _asker(turns: list[tuple[float, Entry]], step: Step, trajectory: Trajectory) -> Entry | None:
    """A program's step is recorded with its result, which may come after a subagent's calls."""
    before = (turn for at, turn in reversed(turns) if not trajectory.program or at <= step.started)
    return next(before, turns[-1][1] if turns else None)


def _context(chain: Sequence, copied: bool) -> list[Entry]:
    """What the model was shown when its history began, or began anew."""
    steps = []
    for message in chain.messages[: min(chain.calls)]:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
        source = {"system": "system", "assistant": "agent"}.get(message["role"], "user")
        flag = {"is_copied_context": True} if copied or source == "agent" else {}
        steps.append({"source": source, "message": text, **flag})
    return steps


def _turn(call: ModelCall) -> Entry:
    reply = call.choice.get("message") or {}
    return _time(call) | {
        "source": "agent",
        "message": call.text,
        "model_name": call.model,
        "reasoning_content": reply.get("reasoning_content"),
        "llm_call_count": 1,
        "metrics": {
            "prompt_tokens": call.prompt_tokens,
            "completion_tokens": call.completion_tokens,
            "cost_usd": call.cost,
            "prompt_token_ids": call.held("prompt_token_ids"),
            "completion_token_ids": call.token_ids,
            "logprobs": call.logprobs,
        },
    }


def _add_action(turn: Entry, step: Step, name: str) -> None:
    if step.action == "":  # a reply with no action, which the agent answered itself
        return
    result: Entry = {"content": step.observation}
    if isinstance(step.action, dict):
        call = {"function_name": step.action["tool"], "arguments": step.action["args"]}
        turn.setdefault("tool_calls", []).append({"tool_call_id": name, **call})
        result["source_call_id"] = name
    else:
        result["extra"] = {"malformed_action": step.action}
    if step.images:  # the format wants an image in a file of its own
        result["extra"] = {"images": step.images}
    turn.setdefault("observation", {"results": []})["results"].append(result)


def _time(event: ModelCall | Step) -> Entry:
    return {"timestamp": datetime.fromtimestamp(event.started, UTC).isoformat()}
