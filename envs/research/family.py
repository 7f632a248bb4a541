"""What a family of campaigns states about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from harness import Limits, Submission

from .inside.lab import Lab
from .inside.scale import Anchors, Regret


@dataclass(frozen=True, kw_only=True)
class Level:
    """One size of a family's problem. `benchmarks/research.py` measures its anchors."""

    settings: Mapping[str, Any]  # for the lab and the prompt
    anchors: Anchors
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class Family:
    """A kind of campaign. Its package also holds `solvers.recipe` and `solvers.oracle`."""

    name: str
    image: str
    prompt: Callable[[Mapping[str, Any]], str]  # from a level's settings; no recipe in it
    lab: type[Lab]
    regret: Callable[[Any, Submission], Regret]  # from the lab as the agent left it
    measure: str  # what the regret is, as the prompt and the reports name it
    unit: str
    levels: tuple[Level, Level, Level]
    timed: bool = False  # processor seconds are the budget that binds, so none may go uncounted
