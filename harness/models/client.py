"""The usual provider: a vendor's API or any OpenAI-style server, through litellm, with retries."""

import contextlib
import functools
import inspect
import json
import logging
import os
import random
import threading
import time
import warnings
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from harness import keys
from harness.errors import ModelError, Undecided, UsageError
from harness.models import quirks
from harness.models.provider import Endpoint, Refused, Request, TimedOut
from harness.models.quirks import Json
from harness.models.slow_start import FEW, Sent
from harness.models.throttle import throttle_for
from harness.trajectory import ModelCall

RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 16)  # each up to a quarter more, at random
_TIMEOUT_SECONDS = 600  # for one try, from its first byte to its last
_TIMEOUTS_IN_ALL = 3  # all the tries of a call get this many times as long
_EXCUSES = 20  # the most failures of one call that our crowd has caused, and that use no retry
_PING_SECONDS = 16  # between two short requests, if a gateway gives up before we do
_CROWDED = " If the server queues calls, pass a small --workers."
_served_as: dict[Endpoint, str] = {}  # the reading of a name that its server has answered to


@functools.cache
def library() -> Any:
    """litellm, set up to fetch nothing and to report nothing. The import takes seconds."""
    # Before the import: else it downloads a price table and reads .env.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    # Both are about forms of a reply that quirks.py reads for itself.
    logging.getLogger("LiteLLM").addFilter(lambda one: "Unmapped finish_reason" not in str(one.msg))
    odd = r"(?s)Pydantic serializer warnings.*field_name='(content|arguments|cost)'"
    warnings.filterwarnings("ignore", odd)
    _connect(litellm)
    return litellm


def _connect(litellm: Any) -> None:
    import httpx
    from litellm.llms.custom_httpx.http_handler import get_ssl_configuration

    from harness.models import shortcut

    # litellm's clients take httpx's default of 100 connections, and have no setting for it.
    inspect.signature(httpx.Client).parameters["limits"].default.max_connections = None
    if litellm.client_session is None:
        verify = get_ssl_configuration()
        litellm.client_session = shortcut.Session(verify=verify, follow_redirects=True)


class LiteLLM:
    """A `Provider`. No key is left in the calls that it returns, or in its errors."""

    def ask(self, request: Request) -> ModelCall:
        """The finished call. A failure that may pass is retried after each of RETRY_SECONDS."""
        route, *others = _routes(request.endpoint)
        call = _Call(request)
        try:
            return call.send(route)
        except (ModelError, Refused) as problem:
            if not others or not quirks.misses_model(problem):
                raise
            try:
                finished = call.send(others[0])
            except (ModelError, Refused) as other:
                wrong = isinstance(other, Refused) or quirks.misses_model(other)
                raise problem if wrong else other from None
        _served_as[request.endpoint] = others[0]["model"]
        return finished

    def check(self, endpoint: Endpoint) -> None:
        """Raise UsageError if the name is unknown, or a vendor's key is not set."""
        name = _route(endpoint)["model"]
        if not endpoint.api_base and not endpoint.api_key:
            found = library().validate_environment(name)
            if not found["keys_in_environment"] and (missing := found["missing_keys"]):
                raise UsageError(f"{endpoint.name} needs a key: set {' or '.join(missing)}.")

    def sees_images(self, endpoint: Endpoint) -> bool:
        """Whether litellm's table says that the model takes images."""
        return bool(library().supports_vision(_route(endpoint)["model"]))


def timeout_of(request: Request) -> float:
    """The seconds that one try of it may take."""
    given = request.body.get("timeout")
    return given if isinstance(given, int | float) and given > 0 else _TIMEOUT_SECONDS


def is_silent(request: Request, stop: threading.Event) -> bool:
    """Whether the request's model answers no call of this process for the whole of its timeout.

    It is sent a short one, which waits for no place and is not recorded. A `stop` gives False.
    """
    limits = [name for name in quirks.LENGTH_SETTINGS if request.body.get(name)] or ["max_tokens"]
    short = {"messages": [quirks.PING], **dict.fromkeys(limits, quirks.LEAST_LENGTH)}
    throttle = throttle_for(request.endpoint)
    before, until = throttle.answered, time.monotonic() + timeout_of(request)
    while not stop.is_set() and _Call(request).times_out(short):
        if throttle.answered > before:
            break
        if (left := until - time.monotonic()) <= 0:
            return True
        stop.wait(min(left, _PING_SECONDS))
    return False


def _route(endpoint: Endpoint) -> Json:
    """The arguments that tell litellm where a request goes."""
    name, api_base, api_key = endpoint.name, endpoint.api_base, endpoint.api_key
    if not name:
        raise UsageError("This agent needs a model: pass --model, as in `make eval MODEL=...`.")
    litellm = library()
    if api_base:
        if not api_base.startswith(("http://", "https://")):
            raise UsageError("--api-base must start with http:// or https://.")
        name = name if name.partition("/")[0] in litellm.provider_list else f"openai/{name}"
        if name.startswith("openai/") and not os.environ.get("OPENAI_API_KEY"):
            api_key = api_key or "none"
    else:
        try:
            litellm.get_llm_provider(name)
        except litellm.BadRequestError:
            raise Refused(
                f"No provider is known for the model {name!r}: write it as PROVIDER/NAME, or pass "
                "--api-base for a server of your own."
            ) from None
    fields = {"model": name, "api_base": api_base, "api_key": api_key}
    return {key: value for key, value in fields.items() if value}


def _routes(endpoint: Endpoint) -> list[Json]:
    """The likelier first. At a user's server, PROVIDER/NAME may also be the server's own name."""
    route = _route(endpoint)
    name = route["model"]
    if not endpoint.api_base or name != endpoint.name:
        return [route]
    whole = route | {"model": f"openai/{name}"}
    if not name.startswith("openai/"):  # nobody meant OpenAI's key for this server
        whole.setdefault("api_key", "none")
    likely = whole["model"] if name.startswith(quirks.OPEN_WEIGHTS) else name
    return [route, whole] if _served_as.get(endpoint, likely) == name else [whole, route]


@dataclass
class _Reply:
    """What one try has brought so far."""

    raw: Json = field(default_factory=dict)  # as the server sent it
    response: Json = field(default_factory=dict)  # as litellm reads it
    cost: float | None = None

    def hear(self, details: Json) -> None:
        """As litellm's `logger_fn`, which alone is shown the raw reply."""
        with contextlib.suppress(KeyError, TypeError, ValueError, RecursionError):
            if isinstance(raw := json.loads(details["original_response"]), dict):
                self.raw = raw


class _Call:
    """The tries of one request, which share a deadline."""

    def __init__(self, request: Request) -> None:
        self._request, self._first = request, time.time()
        self._timeout = timeout_of(request)
        self._seconds_left = _TIMEOUTS_IN_ALL * self._timeout
        self._waits = list(RETRY_SECONDS)
        self._throttle, self._excuses = throttle_for(request.endpoint), _EXCUSES
        self._answered = self._throttle.answered
        self._wasted = 0.0  # what the replies that broke off have cost
        self._crowded = False  # whether a try was one of many

    def send(self, route: Json) -> ModelCall:
        """If the request is turned down, its plainer forms are tried. The first error is raised."""
        arguments = route | self._request.body
        if self._request.role in ("policy", "control"):  # only they have a history
            marks = quirks.cache_marks(arguments, _vendor(arguments["model"]))
            arguments = marks | arguments
        try:
            return self._retried(arguments)
        except ModelError as problem:
            for form in quirks.plainer(arguments, str(problem)) if _is_turned_down(problem) else ():
                try:
                    return self._retried(form)
                except ModelError as other:
                    if not _is_turned_down(other):
                        raise
            raise

    def times_out(self, changes: Json) -> bool:
        """Whether one try of the request, with these changes, ends in a timeout."""
        try:
            self._try(_routes(self._request.endpoint)[0] | self._request.body | changes, _Reply())
        except Exception as error:
            return quirks.is_timeout(error)
        return False

    def _retried(self, arguments: Json) -> ModelCall:
        while True:
            with self._throttle.place():
                started, reply, had = time.time(), _Reply(), self._seconds_left
                try:
                    with self._throttle.sending(self._timeout) as sent:
                        self._try(arguments, reply)
                    quirks.check_whole(reply.response, reply.raw)
                    self._throttle.on_answer()
                    return self._finished(arguments, reply, started)
                except Exception as error:
                    self._back_off(error, arguments, reply, sent, had)

    def _back_off(
        self, error: Exception, arguments: Json, reply: _Reply, sent: Sent, had: float
    ) -> None:
        """Returns once it is time for the next try, or raises if there is to be none.

        The call `had` that many seconds left before this try.
        """
        problem = quirks.explain(error, arguments, library())
        problem.status = getattr(error, "status_code", None)
        self._wasted += reply.cost or 0.0
        passing = quirks.may_pass(error) and type(problem) is ModelError
        self._crowded |= sent.crowd > FEW
        if excused := passing and self._tell_throttle(error, sent) and self._excuses > 0:
            self._excuses, self._seconds_left = self._excuses - 1, had
        elif not (passing and self._waits and self._seconds_left > 0):
            if quirks.is_malformed_call(reply.response, reply.raw):
                raise Undecided(f"The model keeps writing broken calls. {problem}") from None
            if passing and quirks.is_timeout(error):
                hint = _CROWDED if self._crowded else ""
                status, problem = problem.status, TimedOut(f"{problem}{hint}")
                problem.status = status
            raise problem from None
        wait = min(self._waits or RETRY_SECONDS) if excused else self._waits.pop(0)
        wait *= random.uniform(1, 1.25)
        if asked := quirks.retry_after(error):
            with self._throttle.paused():
                time.sleep(asked)
        if wait > asked:
            time.sleep(wait - asked)

    def _tell_throttle(self, error: Exception, sent: Sent) -> bool:
        """Whether our crowd is the cause: by its queue, or by a rate limit that others passed."""
        if quirks.is_timeout(error):
            return self._throttle.on_timeout(sent)
        if not quirks.is_rate_limit(error):
            return False
        self._throttle.on_refusal()
        before, self._answered = self._answered, self._throttle.answered
        return self._answered > before

    def _try(self, arguments: Json, reply: _Reply) -> None:
        """In a thread, since a client's own timeout starts anew with each byte that arrives."""
        seconds = max(0, min(self._timeout, self._seconds_left))
        began, done = time.monotonic(), Future[None]()

        def work() -> None:
            try:
                _complete({"max_retries": 0, **arguments, "timeout": self._timeout}, reply)
                done.set_result(None)
            except BaseException as error:
                done.set_exception(error)

        (thread := threading.Thread(target=work, daemon=True)).start()
        thread.join(seconds)
        self._seconds_left -= time.monotonic() - began
        if not done.done():
            raise TimeoutError(f"No whole reply came within the timeout of {self._timeout:g} s.")
        done.result()

    def _finished(self, arguments: Json, reply: _Reply, started: float) -> ModelCall:
        quirks.mark_if_cut(reply.response, reply.raw)
        sent = {k: v for k, v in arguments.items() if k != "api_base" and not keys.is_secret(k)}
        return ModelCall(
            role=self._request.role,
            request=keys.scrubbed_json(sent, arguments),
            response=reply.response,
            started=started,
            seconds=time.time() - started,
            waited=started - self._first,
            cost=None if reply.cost is None else reply.cost + self._wasted,
            **quirks.contents(reply.response),
        )


def _is_turned_down(problem: ModelError) -> bool:
    return type(problem) is ModelError and problem.status in (400, 422)


def _vendor(name: str) -> str:
    """Of a name that is known to have one."""
    return name.partition("/")[0] if "/" in name else str(library().get_llm_provider(name)[1])


def _complete(arguments: Json, reply: _Reply) -> None:
    """One request to the server, whose outcome goes into `reply`."""
    from harness.models import shortcut

    in_full = functools.partial(_through_litellm, arguments, reply)
    reply.raw, response, priced = shortcut.complete(library(), arguments, in_full)
    reply.response = keys.scrubbed_json(response, arguments)
    reply.cost = quirks.cost(arguments, reply.response, priced)


def _through_litellm(arguments: Json, reply: _Reply) -> tuple[Json, Json, Any]:
    litellm, priced = library(), None
    try:
        given = litellm.completion(**arguments | {"logger_fn": reply.hear})
        priced = given._hidden_params.get("response_cost")
    except Exception:
        if not quirks.flatten(reply.raw):  # litellm takes a list of parts only from some vendors
            raise
        given = litellm.utils.convert_to_model_response_object(reply.raw, litellm.ModelResponse())
        with contextlib.suppress(Exception):  # it raises a bare one for a model with no price
            priced = litellm.completion_cost(given, model=arguments["model"])
    return reply.raw, given.model_dump(warnings=False), priced
