"""A task's trials as one GRPO group."""

import statistics
from collections.abc import Sequence
from typing import Any

from harness.training.sequences import sequences
from harness.trajectory import Trajectory

_EPSILON = 1e-4  # as in TRL


def advantages(rewards: Sequence[float]) -> list[float]:
    """Each reward's distance from the mean in standard deviations, or zeros if all are equal."""
    if equal(rewards):
        return [0.0] * len(rewards)
    mean, spread = statistics.fmean(rewards), statistics.stdev(rewards)
    return [(reward - mean) / (spread + _EPSILON) for reward in rewards]


def equal(rewards: Sequence[float]) -> bool:
    """Whether no reward differs, so that the group teaches nothing."""
    return len(set(rewards)) < 2


def group(trials: Sequence[Trajectory], model: str | None) -> dict[str, Any]:
    """An undecided episode is a rollout with the reward 0, so that causing one gains nothing."""
    scored = [(trial, trial.reward) for trial in trials if trial.reward is not None]
    rewards = [reward for _, reward in scored]
    rollouts: list[dict[str, Any]] = [
        {
            "trial": trial.trial,
            "reward": reward,
            "advantage": advantage,
            "undecided": trial.undecided,
            "unofficial": trial.score.unofficial if trial.score else None,
            "ending": trial.ending,
            "dependent": trial.dependent,
            "sequences": [
                {name: value for name, value in vars(one).items() if name != "calls"}
                | {"sampled": list(one.calls)}
                for one in sequences(trial, model)
            ],
        }
        for (trial, reward), advantage in zip(scored, advantages(rewards), strict=True)
    ]
    first = scored[0][0]
    opening = rollouts[0]["sequences"][0]
    return {
        **{name: getattr(first, name) for name in ("task", "env", "seed", "task_hash")},
        "prompt": opening["messages"][: min(opening["sampled"], default=1)],
        "rewards": rewards,
        "advantages": [one["advantage"] for one in rollouts],
        "equal_rewards": equal(rewards),
        "rollouts": rollouts,
        "errors": [
            {"trial": trial.trial, "status": trial.status, "reason": trial.reason}
            for trial in trials
            if trial.reward is None
        ],
    }
