"""Each episode gives a reward, so without a cap a client could search for a task's answer."""

import contextlib
import math
import time
from collections.abc import Iterator

from harness.errors import UsageError
from harness.server.context import Server
from harness.server.episodes.errors import Failed

_DAY = 86400


@contextlib.contextmanager
def charged(server: Server, user: int, task: str, count: int = 1) -> Iterator[None]:
    """Counts episodes before they start, and takes that back if they fail to.

    A user who has no room left to store them starts none.
    """
    server.storage.check(user)
    state, most, now = server.state, server.settings.max_daily_episodes, time.time()
    if not math.isfinite(most):
        yield
        return
    theirs = "FROM episodes WHERE user = ? AND task = ?"
    with state.transaction():
        state.query(f"DELETE {theirs} AND created <= ?", user, task, now - _DAY)
        used, first = state.one(f"SELECT count(*), min(created) {theirs}", user, task)
        if used + count > most:
            detail = (
                f"A user may start {int(most)} episodes of {task} a day, forks included, and you "
                f"have had {used}. The operator can raise --max-daily-episodes."
            )
            refusal = Failed(429, detail, UsageError)
            refusal.headers["Retry-After"] = str(math.ceil((first or now) + _DAY - now))
            raise refusal
        sql = "INSERT INTO episodes VALUES (?, ?, ?)"
        for _ in range(count):
            state.query(sql, user, task, now)
    try:
        yield
    except Exception:
        state.query(f"DELETE {theirs} AND created = ?", user, task, now)
        raise
