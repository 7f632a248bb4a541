from typing import Any

from harness import Context, Model


class NullAgent:
    """Does nothing, and is graded on that. A task that it passes is too weak."""

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Start the episode, and take no step."""
        env.reset()
