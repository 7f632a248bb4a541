"""Gymnasium's `Text` holds only letters and digits; these hold what a shell really says."""

import json
from typing import Any

from gymnasium.spaces import Text

MAX_LENGTH = 1 << 30


class AnyText(Text):
    """Any string."""

    def __init__(self) -> None:
        super().__init__(MAX_LENGTH, min_length=0)

    def contains(self, x: Any) -> bool:
        """True for every string, whatever its length and characters."""
        return isinstance(x, str)

    @property
    def is_np_flattenable(self) -> bool:
        """False, as the text has no bound."""
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        """Eight characters of the space's alphabet. The arguments are ignored."""
        return super().sample(mask=(8, None))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class ToolCall(AnyText):
    """A tool call, as a dict or its JSON text. Checkers run samples, so these are harmless."""

    def contains(self, x: Any) -> bool:
        """True for any text or dict, as a malformed call is an action too."""
        return isinstance(x, str | dict)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        """A call that echoes a random word."""
        return json.dumps({"tool": "bash", "args": {"command": f"echo {super().sample()}"}})
