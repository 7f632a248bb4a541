"""`harness export`. One task's trials are in memory at a time."""

import base64
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import files
from harness.errors import UsageError
from harness.runs.store import FILE, Store
from harness.training import art, atif, grpo
from harness.training.sequences import has_ids, is_trainable, policy_calls
from harness.trajectory import Trajectory

VERSION = 1  # of `grpo` and `jsonl`, whose layouts are ours
Line = dict[str, Any]
FOR_TRAINERS = ("art", "grpo")
_COUNTS = (
    *("lines", "groups", "equal_reward_groups", "scored", "errors", "undecided", "skipped"),
    *("dependent", "policy_calls", "trainable_calls", "trainable_tokens", "calls_without_ids"),
)
_HINT = "Run on vLLM with --agent-arg logprobs=true --agent-arg return_token_ids=true."


def export(folder: Path, form: str, out: Path, strict: bool = False) -> dict[str, Any]:
    """Write the file, and say what is in it."""
    if form not in FORMATS:
        raise UsageError(f"Unknown format {form!r}: choose from {', '.join(FORMATS)}.")
    counts: Counter[str] = Counter()
    unofficial = set()
    with Store(folder, check=True) as store, files.replacing(out) as file:
        if not (run := store.settings()):
            raise UsageError(f"{folder / FILE} holds no run: it is damaged, or never started.")
        for task in store.hashes():
            trials = list(store.trajectories(task, files=form == "jsonl"))
            counts += (found := _count(trials, run["model"]))
            if strict and found["trainable_calls"] < found["policy_calls"]:
                raise UsageError(f"A call in {task} lacks token ids or logprobs. {_HINT}")
            unofficial |= {one.score.unofficial for one in trials if one.score}
            for line in FORMATS[form](trials, run):
                file.write(json.dumps(line) + "\n")
                counts["lines"] += 1
        if strict and not counts["trainable_tokens"]:
            raise UsageError(f"{folder} has no scored episode with a call of the policy's.")
    return {"format": form, "out": str(out), **{name: counts[name] for name in _COUNTS}} | {
        "warnings": _warnings(counts) if form in FOR_TRAINERS else [],
        "unofficial": sorted(filter(None, unofficial)),
    }


def _jsonl(trials: list[Trajectory], run: Line) -> Iterator[Line]:
    return map(_whole, trials)


def _atif(trials: list[Trajectory], run: Line) -> Iterator[Line]:
    return (atif.document(trial, run) for trial in trials if trial.prompt)


def _art(trials: list[Trajectory], run: Line) -> Iterator[Line]:
    if any(trial.reward is not None for trial in trials):
        yield art.group(trials, run["model"])


def _grpo(trials: list[Trajectory], run: Line) -> Iterator[Line]:
    if any(trial.reward is not None for trial in trials):
        yield {"version": VERSION, **grpo.group(trials, run["model"])}


FORMATS = {"art": _art, "grpo": _grpo, "atif": _atif, "jsonl": _jsonl}  # a task's lines in each


def _whole(trajectory: Trajectory) -> dict[str, Any]:
    kept = [
        file.model_dump()
        | {"content": None if file.content is None else base64.b64encode(file.content).decode()}
        for file in trajectory.files
    ]
    fields = trajectory.model_dump(exclude={"files"})
    return {"version": VERSION, **fields, "reward": trajectory.reward, "files": kept}


def _count(trials: list[Trajectory], model: str | None) -> Counter[str]:
    scored = [trial for trial in trials if trial.reward is not None]
    rewards = [trial.reward for trial in trials if trial.reward is not None]
    calls = [call for trial in scored for call in policy_calls(trial, model)]
    trainable = [call for call in calls if is_trainable(call)]
    return Counter(
        groups=int(bool(scored)),
        equal_reward_groups=int(bool(scored) and grpo.equal(rewards)),
        scored=sum(trial.status == "scored" for trial in trials),
        undecided=sum(trial.undecided for trial in trials),
        errors=sum(trial.status == "error" for trial in trials),
        skipped=sum(trial.status == "skipped" for trial in trials),
        dependent=sum(trial.dependent for trial in scored),
        policy_calls=len(calls),
        trainable_calls=len(trainable),
        trainable_tokens=sum(len(call.token_ids or ()) for call in trainable),
        calls_without_ids=sum(not has_ids(call) for call in calls),
    )


def _warnings(counts: Counter[str]) -> list[str]:
    warnings = []
    if not counts["policy_calls"]:
        warnings.append("No scored episode called the policy, so nothing is trainable.")
    elif lacking := counts["policy_calls"] - counts["trainable_calls"]:
        without = counts["calls_without_ids"]
        causes = {"token ids": without, "a logprob for each token": lacking - without}
        why = ", and ".join(f"{count} lack {what}" for what, count in causes.items() if count)
        warnings.append(f"{lacking} calls are not trainable: {why}. {_HINT}")
    if counts["dependent"]:
        warnings.append("The trials are not independent: a group's prompts differ by what it knew.")
    return warnings
