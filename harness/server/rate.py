"""A limit on how fast one user, or one address without a user, may send requests."""

import math
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from harness.server.context import COOKIE, Server, token_in
from harness.server.errors import Rejected

BURST_SECONDS = 10
_MAX_REMEMBERED, _REMEMBER_SECONDS = 100_000, 60
_DOORS = ("/login", "/register", "/account", "/bench/token")
# {a kind of request, as a refusal names it: its rate, as a multiple of the setting}
_KINDS = {"requests": 1, "requests for episodes": 10, "requests to log in or register": 0.1}


class Buckets:
    """Each key may be used `rate` times a second, after a burst of BURST_SECONDS' worth."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._size = max(1.0, rate * BURST_SECONDS)
        self._levels: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, key: Hashable, now: float) -> float:
        """0 if this use is allowed, or else the seconds until one is. A refusal uses nothing."""
        level, then = self._levels.pop(key, (self._size, now))
        level = min(self._size, level + (now - then) * self.rate)
        self._levels[key] = (level - 1 if level >= 1 else level), now
        if len(self._levels) > _MAX_REMEMBERED:
            self._levels.popitem(last=False)
        return max(0.0, (1 - level) / self.rate)


class RateLimit:
    """Answers 429 before a route does any work. Only the event loop touches it."""

    def __init__(
        self,
        app: ASGIApp,
        server: Server,
        refuse: Callable[[Request, Rejected], Awaitable[Response]],
    ) -> None:
        self._app, self._accounts, self._refuse = app, server.accounts, refuse
        rate = server.settings.max_requests_per_second
        self._buckets = {kind: Buckets(rate * share) for kind, share in _KINDS.items()}
        self._owners: dict[tuple[str, str], int] = {}  # {a token and a cookie: whose they are}
        self._forgotten = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """All of a user's tokens and logins share one allowance for each kind of request."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        buckets = self._buckets[kind := _kind(scope)]
        # At a door it is the address, or each new guest would bring a new allowance.
        user = None if scope["path"] in _DOORS else await self._user(request)
        address = request.client.host if request.client else ""
        if not (wait := buckets.take(user or address, time.monotonic())):
            return await self._app(scope, receive, send)
        seconds, who = math.ceil(wait), "A user" if user else "An address"
        detail = (
            f"{who} may send {buckets.rate:g} {kind} a second. This one was not run: send it "
            f"again in {seconds} s. The operator can raise --max-requests-per-second."
        )
        response = await self._refuse(request, Rejected(429, detail, retry_after=seconds))
        await response(scope, receive, send)

    async def _user(self, request: Request) -> int | None:
        """Remembered for a while, since a look-up would take a good part of a step's time."""
        token = request.scope.get("harness.corral", (None,))[0] or token_in(request)
        secrets = (token.strip(), "") if token else ("", request.cookies.get(COOKIE, ""))
        if (now := time.monotonic()) > self._forgotten + _REMEMBER_SECONDS:
            self._owners, self._forgotten = {}, now
        if any(secrets) and secrets not in self._owners:
            find = self._accounts.by_token if token else self._accounts.by_login
            if caller := await run_in_threadpool(find, secrets[0] or secrets[1]):
                self._owners[secrets] = caller.user
        return self._owners.get(secrets)


def _kind(scope: Scope) -> str:
    if scope["path"].startswith(("/episodes/", "/corral/")):
        return "requests for episodes"
    at_a_door = scope["method"] == "POST" and scope["path"] in _DOORS
    return "requests to log in or register" if at_a_door else "requests"
