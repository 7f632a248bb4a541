"""Keeps what a page works out from a run's state, for as long as that state is the current one."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from harness.reports.run_cache import RunState

T = TypeVar("T")
_made: dict[int, dict[Hashable, Any]] = {}  # by id, since a state cannot be hashed


def remembered(state: RunState, key: Hashable, make: Callable[[], T], given: object = None) -> T:
    """The result of `make`. For one state and key, it is called again only if `given` changes."""
    if id(state) not in _made:
        _made[id(state)] = {}
        weakref.finalize(state, _made.pop, id(state), None)
    made: dict[Hashable, tuple[object, T]] = _made[id(state)]
    if key not in made or made[key][0] != given:
        made[key] = given, make()
    return made[key][1]
