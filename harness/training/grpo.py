"""Trials that start from one state, as a GRPO group."""

import statistics
from collections.abc import Sequence
from typing import Any

from harness.training import sequences
from harness.training.forks import Group
from harness.training.instances import Trial, rewards

_EPSILON = 1e-4  # as in TRL

_SEQUENCE = {"messages": [object], "tools": [object], "sampled": [int]}
_SEQUENCE |= {"token_ids": [int], "loss_mask": [int], "logprobs": [float]}
_ROLLOUT = {"trial": int, "run": str, "reward": float, "advantage": float, "undecided": bool}
COLUMNS = {
    **{"version": int, "task": str, "env": str, "seed": int, "task_hash": str, "model": str},
    **{"fork": {"id": str, "events": int}, "prompt": [object]},
    **{"rewards": [float], "advantages": [float], "equal_rewards": bool},
    "rollouts": [
        {**_ROLLOUT, "unofficial": str, "ending": str, "dependent": bool, "sequences": [_SEQUENCE]}
    ],
    "errors": [{"trial": int, "run": str, "status": str, "reason": str}],
}


def advantages(rewards: Sequence[float]) -> list[float]:
    """Each reward's distance from the mean in standard deviations, or zeros if all are equal."""
    if equal(rewards):
        return [0.0] * len(rewards)
    mean, spread = statistics.fmean(rewards), statistics.stdev(rewards)
    return [(reward - mean) / (spread + _EPSILON) for reward in rewards]


def equal(rewards: Sequence[float]) -> bool:
    """Whether no reward differs, so that the group teaches nothing."""
    return len(set(rewards)) < 2


def line(group: Group) -> dict[str, Any]:
    """The group, for `pieces.streamed`. An undecided episode is a rollout with the reward 0, so
    that causing one gains nothing."""
    scored = [trial for trial in group.trials if trial.episode.reward is not None]
    earned = rewards(scored)
    chains = [sequences.sequences(episode, run["model"]) for episode, run in scored]
    rollouts = [_rollout(*own) for own in zip(scored, advantages(earned), chains, strict=True)]
    first, run = scored[0]
    return {
        **{name: getattr(first, name) for name in ("task", "env", "seed", "task_hash")},
        "model": run["model"],
        "fork": group.fork.model_dump() if group.fork else None,
        "prompt": _prompt([own[0] for own in chains], group),
        "rewards": earned,
        "advantages": [one["advantage"] for one in rollouts],
        "equal_rewards": equal(earned),
        "rollouts": rollouts,
        "errors": [
            {"trial": one.trial, "run": own["id"], "status": one.status, "reason": one.reason}
            for one, own in group.trials
            if one.reward is None
        ],
    }


def _rollout(trial: Trial, advantage: float, chains: list[sequences.Sequence]) -> dict[str, Any]:
    episode, run = trial
    return {
        "trial": episode.trial,
        "run": run["id"],
        "reward": episode.reward,
        "advantage": advantage,
        "undecided": episode.undecided,
        "unofficial": episode.score.unofficial if episode.score else None,
        "ending": episode.ending,
        "dependent": episode.dependent,
        "sequences": lambda: map(_sequence, chains),
    }


def _sequence(chain: sequences.Sequence) -> dict[str, Any]:
    lists = {name: chain.lazily(name) for name in ("token_ids", "loss_mask", "logprobs")}
    return {"messages": chain.messages, "tools": chain.tools, **lists, "sampled": list(chain.calls)}


def _prompt(openings: list[sequences.Sequence], group: Group) -> list[sequences.Message]:
    """The first request. If no model was asked, the task and the steps that all share."""
    opening = next((one for one in openings if one.calls), openings[0])
    return opening.messages[: min(opening.calls, default=1 + 2 * group.shared_steps)]
