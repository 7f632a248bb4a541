"""An episode's row: what reports, CSV files and pages know of it without reading its events."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from harness.trajectory import Trajectory

Row = dict[str, Any]

# What a row of the first release lacks, and that release could not have observed.
ADDED: Row = {"undecided": False, "agent_inputs": {}, "opening": None, "invocation": 1}
ADDED |= {"measures": {}, "unseen_usage": False, "cut_replies": 0, "forked": False}
ADDED |= {"dropped_history": False}


def reward(row: Mapping[str, Any]) -> float | None:
    """What the episode counts as in a mean: its score, 0 if it is undecided, or nothing."""
    return 0.0 if row.get("undecided") else row["score"]


def is_missing(row: Mapping[str, Any]) -> bool:
    """Whether it could still get any score: it is an error of ours, or has not finished."""
    return reward(row) is None and row["status"] != "skipped"


def unfinished(
    task: str,
    trial: int,
    about: Mapping[str, Any],
    seed: int | None = None,
    instance: int | None = None,
) -> Row:
    """The row of a planned episode that has no finished attempt."""
    known = {"env": "", "capabilities": [], "labels": {}, **about}
    nothing = {"score": None, "undecided": False, "dependent": False, "unofficial": None}
    which = {"task": task, "trial": trial, "seed": seed, "instance": instance}
    return known | nothing | which | {"status": "unfinished"}


def topics(env: str, labels: Mapping[str, Any]) -> Row:
    """The groups that a task is reported in, also before it has been played."""
    named = labels.get("capabilities") or labels.get("capability") or []
    return {
        "env": env,
        "capabilities": [str(one) for one in (named if isinstance(named, list) else [named])],
        "labels": {key: labels[key] for key in ("domain", "split", "category") if key in labels},
    }


def _opening(trajectory: Trajectory) -> list[str] | None:
    """Digests of what the agent was given, and of what it added to that in its first request."""
    first = trajectory.events[0] if trajectory.events else None
    if not first or first.kind != "model" or first.role != "policy" or trajectory.dependent:
        return None
    request = json.dumps(first.peek("request"), default=str)
    prompt = json.dumps(trajectory.prompt)[1:-1]
    given = [trajectory.tools, None if prompt in request else [trajectory.task, prompt]]
    texts = json.dumps(given, default=str), request.replace(prompt, "")
    return [hashlib.sha256(text.encode()).hexdigest()[:12] for text in texts]


def summarise(trajectory: Trajectory) -> dict[str, Any]:
    """An episode's row in a report."""
    score = trajectory.score
    weighed = [c for c in score.criteria if c.weight or c.axis == "grounding"] if score else []
    failed = [c for c in (*(score.contract if score else ()), *weighed) if not c.passed]
    policy = [call for call in trajectory.model_calls if call.role == "policy"]
    counted = [trajectory.reported] if trajectory.reported else policy
    unpriced = sum(call.cost is None for call in trajectory.model_calls)
    unseen = trajectory.unseen_usage
    return {
        "task": trajectory.task,
        "env": trajectory.env,
        "capabilities": topics(trajectory.env, trajectory.labels)["capabilities"],
        "trial": trajectory.trial,
        "dependent": trajectory.dependent,
        "forked": any(point.events for point in trajectory.forks),
        "seed": trajectory.seed,
        "status": trajectory.status,
        "score": score.score if score else None,
        "undecided": trajectory.undecided,
        "reason": trajectory.reason
        or (": ".join(filter(None, [failed[0].name, failed[0].reason])) if failed else None),
        "unofficial": score.unofficial if score else None,
        "formula": score.formula if score else None,
        "ending": trajectory.ending,
        "steps": len(trajectory.steps),
        "tool_errors": sum(step.failed for step in trajectory.steps),
        "tokens": None if unseen else trajectory.tokens,
        "prompt_tokens": None if unseen else sum(one.prompt_tokens for one in counted),
        "completion_tokens": None if unseen else sum(one.completion_tokens for one in counted),
        "cost": None if (unpriced or unseen) and not trajectory.cost else trajectory.cost,
        "unseen_usage": unseen,
        "cut_replies": sum(bool(call.cut) for call in policy),
        "dropped_history": bool(trajectory.overflows)
        and trajectory.ending not in ("context", None),
        "unpriced_calls": unpriced,
        "seconds": round(sum(trajectory.timings.values()), 3),
        "sandbox": trajectory.sandbox,
        "labels": trajectory.labels,
        "criteria": {one.name: one.score for one in score.criteria} if score else {},
        "measures": {
            one.name: {"value": one.measure, "unit": one.unit}
            for one in (score.criteria if score else ())
            if one.measure is not None
        },
        "invocation": trajectory.invocation,
        "agent_inputs": trajectory.agent_inputs,
        "opening": _opening(trajectory),
    }
