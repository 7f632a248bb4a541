"""Ask the judge or the tool model about the agent's text, and never make a score of a failure.

When the model fails, a control is sent: the same request without the agent's text. If that fails
too, the model is down. If it passes, the cause may be the agent's text or an outage that comes and
goes, and nobody can tell which.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from harness.errors import ModelError, SandboxError, Undecided, UsageError
from harness.messages import one_line
from harness.models import quirks
from harness.models.model import Connection
from harness.models.provider import ContextOverflow, Endpoint, Refused, Request
from harness.models.settings import EnvironmentModel
from harness.trajectory import ModelCall

Messages = list[dict[str, str]]
T = TypeVar("T")


class Unavailable(SandboxError, ModelError):
    """The judge or the tool model is down, or gives no usable reply even to a control."""


class Unusable(ModelError):
    """The model has replied, but not in the form that it was asked for."""


@dataclass(frozen=True)
class Try:
    """What the next request must be like, after the failures so far."""

    control: bool = False  # leave the agent's text out
    insist: bool = False  # on the reply's form: at temperature 0, a repeat would fail alike
    overflows: int = 0  # how often the request has been too long


@dataclass(frozen=True)
class Consultation(Generic[T]):
    """One question to `model`.

    `write` gives the messages for a try. `read` gives the answer in the reply to those messages,
    or raises Unusable, or ModelError if insisting would not help.
    """

    model: EnvironmentModel
    connection: Connection
    write: Callable[[Try], Messages]
    read: Callable[[Messages, ModelCall], T]

    def answer(self) -> T:
        """Raises Unavailable or Undecided, or Refused if the key is refused."""
        next_try = Try()
        for tries_left in reversed(range(self.model.tries)):
            try:
                return self._ask(next_try)
            except Unusable as error:
                problem, may_be_down = str(error), False
                next_try = replace(next_try, insist=True)
            except ContextOverflow as error:
                problem, may_be_down = str(error), False
                next_try = replace(next_try, overflows=next_try.overflows + 1)
            except (ModelError, Refused) as error:  # a moderation filter may answer 403
                problem, may_be_down = str(error), True
            if may_be_down or tries_left <= 1:  # it must work both before and after the last try
                self._control()
        reason = f"The {self.model.title} fails only on requests with the agent's text: {problem}"
        raise Undecided(one_line(reason))

    def _control(self) -> None:
        """Returns only if the model works."""
        for number in range(self.model.tries - 1):
            try:
                self._ask(Try(control=True, insist=number > 0))
                return
            except Unusable as error:
                problem = f"gives no usable reply, even without the agent's text: {error}"
            except (ModelError, Refused) as error:
                if isinstance(error, Refused):  # by a filter that minds the task's own text?
                    with contextlib.suppress(ModelError):
                        self._send([quirks.PING])  # a bad key is refused again, and stops the run
                problem = f"is unavailable: {error}"
                break
        raise Unavailable(one_line(f"The {self.model.title} {problem}"))

    def _ask(self, this: Try) -> T:
        messages = self.write(this)
        return self.read(messages, self._send(messages))

    def _send(self, messages: Messages) -> ModelCall:
        body = {"messages": messages, **quirks.DROP_UNSUPPORTED, **self.model.settings()}
        return self.connection.ask(Request(_endpoint(self.model), self.model.role, body))


def check(model: EnvironmentModel, connection: Connection) -> None:
    """Raise UsageError if the model is unknown or has no key. Call it before the agent is paid."""
    try:
        connection.provider.check(_endpoint(model))
    except UsageError as error:
        hint = f"For the {model.title}, {model.how_to_reach} give the key and the address."
        raise UsageError(f"{error} {hint}") from None


def _endpoint(model: EnvironmentModel) -> Endpoint:
    return Endpoint(model.model, model.api_base, model.api_key)
