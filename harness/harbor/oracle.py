"""The oracle: each stage's solve.sh, sent in and run by the same steps that any agent has."""

import base64
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from harness.errors import SandboxError, Skipped
from harness.harbor import variables
from harness.harbor.config import Unsupported
from harness.harbor.files import Files, check_line_ends
from harness.harbor.inside.grader import NO_NETWORK
from harness.messages import one_line

_PIECE_BYTES = 300_000  # an action holds two of these in base64, with room to spare


def solve(solutions: Sequence[Files], table: Mapping[str, str], env: Any) -> None:
    """Play the whole episode. `table` is the task's `solution.env`."""
    try:
        values = variables.resolved(table)
        for files in solutions:
            check_line_ends(files, "solve.sh")
    except Unsupported as reason:
        raise Skipped(f"Its solution cannot run. {reason}") from None
    shown = variables.public(values) | {"DEBIAN_FRONTEND": "noninteractive"}
    if private := {name: value for name, value in values.items() if name not in shown}:
        # Not as a step, which would put them in the trajectory.
        env.running().live_sandbox().call("bash", command=variables.exported(private), seconds=60)
    for files in solutions:
        # Bash runs a script without a first line of its own too, as Harbor's does.
        run = f"({variables.exported(shown)}chmod +x /solution/solve.sh; /solution/solve.sh)"
        for command in (*_written(files), run):
            if not env.trajectory.status:
                env.step({"tool": "bash", "args": {"command": command}})
        if not env.trajectory.status:
            if env.task.secret.grader:  # or it plays only to show what it changes
                _check_network(env.trajectory.steps[-1])
            env.step({"tool": "submit", "args": {}})


def _check_network(step: Any) -> None:
    """A solution that has stopped for want of the network says nothing about the task."""
    for line in step.observation.splitlines()[-20:] if step.exit_code else ():
        if NO_NETWORK.search(line):
            raise SandboxError(f"Its solve.sh failed, and needs the network: {one_line(line, 300)}")


def _written(files: Files) -> Iterator[str]:
    """Commands that make /solution."""
    command = ""
    for name, (data, mode) in files.items():
        path = PurePosixPath("/solution", name)
        folder, file = shlex.quote(str(path.parent)), shlex.quote(str(path))
        command += f"mkdir -p {folder}; : >{file}; chmod {mode:o} {file}\n"
        for start in range(0, len(data), _PIECE_BYTES):
            text = base64.b64encode(data[start : start + _PIECE_BYTES]).decode()
            command += f"base64 -d <<<{text} >>{file}\n"
            if len(command) > _PIECE_BYTES:
                yield command
                command = ""
    if command:
        yield command
