"""What answers a model's requests."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from harness.errors import ModelError, UsageError
from harness.trajectory import ModelCall, Role


class ContextOverflow(ModelError):
    """The prompt has outgrown the model. That is the agent's doing, so the episode is graded."""


class CutOff(ModelError):
    """The model's replies keep running out of tokens before they act. The episode is graded."""


class TimedOut(ModelError):
    """The call has had all its tries, and the last was given up for lack of a reply."""


class Refused(UsageError):
    """The provider refuses the key or the model. Every episode would meet it, so the run stops."""

    status: int | None = None  # of its HTTP reply


@dataclass(frozen=True)
class Endpoint:
    """Which model is asked, and where. Two that differ only in the key are the same model."""

    name: str | None
    api_base: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Request:
    """One call to be made. `body` has the messages and the settings, in OpenAI's form."""

    endpoint: Endpoint
    role: Role
    body: dict[str, Any]


class Provider(Protocol):
    """Answers requests: litellm, a Ray node's driver, or the model that a trainer holds."""

    def ask(self, request: Request) -> ModelCall:
        """The finished call, after any retries. Raises ContextOverflow, Refused or ModelError."""

    def check(self, endpoint: Endpoint) -> None:
        """Raise UsageError if the name or the key is missing. Sends the model nothing."""

    def sees_images(self, endpoint: Endpoint) -> bool:
        """Whether the model is known to take images."""
