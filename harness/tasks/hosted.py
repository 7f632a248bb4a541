"""Toolkits whose tools consult a language model, the tool model."""

import pickle

from harness.errors import ModelError, UsageError
from harness.models.consult import Consultation, Messages, Try, Unusable
from harness.models.model import Connection
from harness.models.quirks import PING, without_thoughts
from harness.models.settings import Host
from harness.tasks.task import Task
from harness.tasks.tools import LiveTools, Toolkit
from harness.trajectory import ModelCall

_INSIST = "Reply only in the form that is asked for. "


class Hosted(Toolkit):
    """A toolkit on the host whose tools can `consult` the tool model, once `__init__` has run."""

    host = True
    without_model: str | None = None  # why a score is unofficial if the run has no tool model
    _link: tuple[Host, Connection] | None = None

    @property
    def has_model(self) -> bool:
        """Whether the run has a tool model. Without one, `consult` raises UsageError."""
        return self._link is not None

    def is_sound(self, messages: Messages, reply: str) -> bool:
        """Whether the reply answers the request. Override it, and `consult` takes any other, such
        as a gateway's notice, for a failure."""
        return True

    def consult(self, messages: Messages, harmless: Messages | None = None) -> str:
        """The model's reply, without its thoughts. A failure ends the episode as an error.

        `harmless` should be the same messages, less the agent's words. If the model fails on those
        too, it is down: ModelError. If it answers them and twice fails on `messages`, the cause may
        be the agent's words or an outage that comes and goes: Undecided.
        """
        if not self._link:
            raise UsageError(f"{type(self).__name__} needs a tool model: pass --host-model.")

        def write(this: Try) -> Messages:
            if this.control:
                return harmless or [PING]
            if not this.insist:
                return messages
            *earlier, last = messages
            return [*earlier, last | {"content": _INSIST + last["content"]}]

        def read(sent: Messages, call: ModelCall) -> str:
            if not (text := without_thoughts(call.text, str(sent))):
                raise ModelError("Its reply is empty.")
            if sent != [PING] and not self.is_sound(sent, text):
                raise Unusable("Its reply is no answer to what it was asked.")
            return text

        return Consultation(*self._link, write, read).answer()

    def snapshot(self) -> bytes:
        """The toolkit's state for a fork, which gets a connection of its own."""
        return pickle.dumps({key: value for key, value in vars(self).items() if key != "_link"})


def connect(tools: LiveTools, model: Host | None, connection: Connection) -> LiveTools:
    """Let the `Hosted` toolkits among `tools` consult `model`."""
    for kit in tools.kits.values():
        if isinstance(kit, Hosted):
            # Not through a method, whose name one of the toolkit's own tools might take.
            kit._link = (model, connection) if model else None  # noqa: SLF001
    return tools


def kits(task: Task) -> list[type[Hosted]]:
    """The task's toolkits that may consult the tool model."""
    return [item for item in task.tools if isinstance(item, type) and issubclass(item, Hosted)]
