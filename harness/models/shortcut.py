"""Repeat litellm's request to an OpenAI-style server with other messages, at a tenth of its cost.

litellm spends most of a call on settings and prices that are the same each time. So it makes the
first request of each form, and we note what it sent. If it sent the messages as they were, and its
reading of the reply is ours too, and its price is not needed, later requests of that form are
copies of the first. Any reply but a plain success is handed to litellm, as if it had asked for it.
"""

import contextlib
import functools
import hashlib
import json
import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import httpx

from harness.models.quirks import Json

_MOST_FORMS = 1024
_PREPARING_SECONDS = 5
_PLAIN_ENDINGS = ("stop", "tool_calls", "length")
_OF_ONE_REQUEST = (b"content-length", b"cookie")
_HOOKS = ("callbacks", "input_callback", "success_callback", "failure_callback", "cache")
Reading = tuple[Json, Json, Any]  # a reply as it came and as litellm reads it, and litellm's price


@dataclass(frozen=True)
class _Pattern:
    """A request of litellm's, less its messages."""

    url: httpx.URL
    headers: list[tuple[bytes, bytes]]
    extensions: Json
    body: Json


class _Exchange(threading.local):
    """What the thread's call wants of the session."""

    watch: Callable[[httpx.Request], None] | None = None
    outcome: httpx.Response | Exception | None = None  # of a request that is not to be sent again


_exchange = _Exchange()
_patterns: dict[Hashable, _Pattern] = {}
# Each model's name in its replies, if they need no more of litellm.
_named: dict[Hashable, Any] = {}
_first_sent: dict[Hashable, threading.Event] = {}  # by form
_heard: set[Hashable] = set()  # the models of which litellm has read a reply


class Session(httpx.Client):
    """litellm's client for OpenAI-style servers. Each request borrows a client of its own.

    One pool would walk all its connections, under a lock, for each request. With over 20 under
    way it would also close each one after a single use.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._new = functools.partial(httpx.Client, cookies=self.cookies.jar, **settings)
        self._idle: list[httpx.Client] = []

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        """Shows the request to the shortcut, or gives what the shortcut has got for it already."""
        outcome, _exchange.outcome = _exchange.outcome, None
        if isinstance(outcome, Exception):
            raise outcome
        if outcome is not None:
            return outcome
        if _exchange.watch:
            _exchange.watch(request)
        try:
            lent = self._idle.pop()
        except IndexError:
            lent = self._new()
        try:
            response = lent.send(request, **options)
        finally:
            self._idle.append(lent)
        if response.is_closed:
            # httpx's own stream points back at the response. That cycle would keep each call's
            # whole chat and token ids in memory until the next full collection.
            response.stream = httpx.ByteStream(response.content)
        return response


def complete(litellm: Any, arguments: Json, in_full: Callable[[], Reading]) -> Reading:
    """One request. `in_full` has litellm make it."""
    session, name, address = litellm.client_session, arguments["model"], arguments.get("api_base")
    ours = isinstance(session, Session) and name.startswith("openai/") and address
    if not ours or any(getattr(litellm, name) for name in _HOOKS):
        return in_full()
    has_price = "input_cost_per_token" in arguments
    form, server = _form(arguments), (name, address, has_price)
    if len(_first_sent) >= _MOST_FORMS:
        _patterns.clear()
        _first_sent.clear()
    first_sent = _first_sent.setdefault(form, own := threading.Event())
    if first_sent is not own:  # or hundreds would go through litellm while it prepares the first
        first_sent.wait(_PREPARING_SECONDS)

    def watch(request: httpx.Request) -> None:
        _note(form, request, arguments["messages"])
        first_sent.set()

    try:
        # A run's first calls are all sent before any reply has come, and most can be copies too.
        if (pattern := _patterns.get(form)) and (server in _named or server not in _heard):
            outcome = _send(session, pattern, arguments["messages"])
            if server in _named and (reading := _plain(litellm, outcome, _named[server])):
                return reading
            _exchange.outcome = outcome
        else:
            _exchange.watch = watch
        raw, response, priced = reading = in_full()
    finally:
        _exchange.watch = _exchange.outcome = None
        first_sent.set()
    counted = (response.get("usage") or {}).get("prompt_tokens")
    if server not in _named and counted and (has_price or not priced):
        with contextlib.suppress(Exception):
            if _read(litellm, raw)["choices"] == response["choices"]:
                _named[server] = raw["model"]
    _heard.add(server)
    return reading


def _form(arguments: Json) -> Hashable:
    settings = [one for one in arguments.items() if one[0] != "messages"]
    text = repr((settings, os.environ.get("OPENAI_API_KEY")))
    return hashlib.sha256(text.encode(errors="replace")).digest(), _shape(arguments["messages"])


def _shape(value: Any) -> Hashable:
    """All of a history but its texts, its order and its length."""
    if isinstance(value, dict):
        return frozenset(
            (key, str(one) if key in ("role", "type") else _shape(one))
            for key, one in value.items()
        )
    if isinstance(value, list):
        return "list", frozenset(map(_shape, value))
    return type(value).__name__, bool(value)


def _note(form: Hashable, request: httpx.Request, messages: list[Json]) -> None:
    _exchange.watch = None  # a second request is litellm's repair of the first
    with contextlib.suppress(ValueError, LookupError, httpx.StreamError):
        body = json.loads(request.content)
        if body["messages"] == messages and not body.get("stream"):
            headers = [one for one in request.headers.raw if one[0].lower() not in _OF_ONE_REQUEST]
            extensions = dict(request.extensions)
            _patterns[form] = _Pattern(request.url, headers, extensions, body | {"messages": []})


def _send(session: Session, pattern: _Pattern, messages: list[Json]) -> httpx.Response | Exception:
    try:
        return session.post(
            pattern.url,
            headers=pattern.headers,
            json=pattern.body | {"messages": messages},
            extensions=pattern.extensions,
        )
    except Exception as error:
        return error


def _plain(litellm: Any, outcome: httpx.Response | Exception, name: Any) -> Reading | None:
    """None unless it is a whole reply from the model of that name."""
    if isinstance(outcome, httpx.Response) and outcome.status_code == 200:
        with contextlib.suppress(Exception):
            raw = outcome.json()
            if raw["model"] == name and raw["choices"][0]["finish_reason"] in _PLAIN_ENDINGS:
                return raw, _read(litellm, raw), None
    return None


def _read(litellm: Any, raw: Json) -> Json:
    given = litellm.utils.convert_to_model_response_object(raw, litellm.ModelResponse())
    response: Json = given.model_dump(warnings=False)
    return response
