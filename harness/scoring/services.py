"""Find out whose fault it is when work falls short after one of the task's containers has ended.

The agent can reach a service, and so may have stopped it. As with a grader that fails, the oracle's
episode tells. It first gives the service as long to end by itself as it took in the agent's.
"""

import time
from typing import Any

from harness import sandbox as sandboxes
from harness.errors import SandboxError, Undecided
from harness.messages import one_line
from harness.sandbox.base import Sandbox
from harness.sandbox.docker import containers
from harness.sandbox.stopwatch import waiting
from harness.scoring import graders
from harness.tasks.task import Task

MAX_LIFE_SECONDS = 60  # the oracle does not wait for a service that lived longer
_POLL_SECONDS = 0.1


def docker_api() -> Any:
    """The client of the engine that runs tasks' containers."""
    backend: Any = sandboxes.backend("docker")
    return backend.api


def ended(sandbox: Sandbox) -> list[containers.Ended]:
    """Those of the sandbox's other containers that should be running, and are not."""
    found = (
        containers.ended(docker_api(), one, sandbox.facts["containers"][one.name])
        for one in sandbox.spec.containers
    )
    return [one for one in found if one]


def settle(task: Task, ends: list[containers.Ended], oracle: graders.Oracle) -> None:
    """Returns only if the oracle gets full marks, or keeps its services."""
    said = " ".join(map(str, ends))
    if not (solution := task.secret.solution):
        raise graders.NoOracle(one_line(f"{said} (The task has no oracle to show why.)"))
    life = max(one.seconds for one in ends)
    patience = 1.25 * life + 1 if life <= MAX_LIFE_SECONDS else 0

    def late(env: Any) -> None:
        sandbox, deadline = env.running().live_sandbox(), time.monotonic() + patience
        with waiting():
            while len(ended(sandbox)) < len(ends) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        solution(env)

    try:
        oracle(graders.for_oracle(task), late)
    except (graders.NoOracle, containers.Ended):
        raise SandboxError(one_line(f"{said} (The oracle's episode fails too.)")) from None
    except Exception as error:
        raise Undecided(one_line(f"{said} (The oracle could not show why: {error})")) from None
    if not patience:
        raise Undecided(one_line(f"{said} (After {life:.0f} s, too late to tell why.)"))
