"""A reward file as verdicts. Harbor's rewards have any names and any range, and a score has not."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence

from harness.tasks.grading import Doubt, Verdict

_MAX_REWARDS = 100
_ROUNDING = 1e-6  # by which a sum of parts may pass 0 or 1
_WHERE = "under [metadata.harness] in task.toml"


def parse(name: str, data: bytes) -> dict[str, float]:
    """A reward file's numbers by name. Raises ValueError unless there are some, all finite."""
    found = json.loads(data) if name.endswith(".json") else {"reward": float(data)}
    if not (isinstance(found, dict) and 0 < len(found) <= _MAX_REWARDS):
        raise ValueError(f"it must name from 1 to {_MAX_REWARDS} rewards")
    for value in found.values():
        if not (isinstance(value, int | float) and abs(value) < math.inf):
            raise ValueError(f"{value!r:.50} is not a finite number")
    return {key: float(value) for key, value in found.items()}


def verdicts(
    rewards: dict[str, float], names: Sequence[str], span: Sequence[float] | None
) -> list[Verdict]:
    """One for each reward, with those that count first. Raises ValueError if a name is missing.

    `names` and `span`, from worst to best, are what the task states. What it leaves open is
    checked on the oracle's work, where a verdict that is `raised` makes the episode an error.
    """
    if missing := [name for name in names if name not in rewards]:
        raise ValueError(f"it lacks {missing[0]!r}, which is named {_WHERE}")
    counted = list(names) or (["reward"] if "reward" in rewards else list(rewards))
    worst, best = span or (0, 1)
    found = []
    for key in dict.fromkeys([*counted, *rewards]):
        value, counts = rewards[key], key in counted
        score = min(1.0, max(0.0, (value - worst) / (best - worst) if counts else value))
        found.append(Verdict(key, score, f"the tests gave {value:g}", weight=counts, measure=value))
    above = not span and any(rewards[key] > 1 + _ROUNDING for key in counted)
    below = not span and any(rewards[key] < -_ROUNDING for key in counted)
    given = "the tests gave " + ", ".join(f"{key:.30}={rewards[key]:g}" for key in counted[:5])
    if not names and "reward" not in rewards:
        why = (
            f"{given}, and none is named reward. Their mean counts only if each is from 0 to 1 and "
            f'the oracle gets 1 for each. Set reward = "NAME", or a list of names, {_WHERE}.'
        )
    elif above or below:
        why = f"{given}, outside 0 to 1. Set reward_range = [WORST, BEST] {_WHERE}."
    elif span or not any(one.weight and one.score for one in found):
        return found
    else:
        why = f"{given}, and the oracle gets over 1. Set reward_range = [WORST, BEST] {_WHERE}."
        return [*found, Doubt(why, scorable=True, lenient=True)]
    if not above and any(one.weight and one.score < 1 for one in found):
        found[0].raised, found[0].evidence = True, why
        return found
    return [*found, Doubt(why, scorable=not above)]
