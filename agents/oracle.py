from typing import Any

from harness import Context, Model, Skipped


class OracleAgent:
    """Runs the task's reference solution through the same `step` calls that any agent has."""

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Play the task's reference solution. Raises Skipped if it has none."""
        if env.task.secret.solution or env.task.instance:
            env.reset()
            # A solution makes tool calls, so it goes under any text protocol.
            if solution := env.unwrapped.task.secret.solution:
                return solution(env.unwrapped)  # type: ignore[no-any-return]
        raise Skipped("It has no reference solution for the oracle to run.")
