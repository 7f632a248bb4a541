"""`--agent 'cmd:COMMAND'`: a program on the host plays each episode through MCP."""

import atexit
import contextlib
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from harness import Context, HarnessError, Model, Skipped, UsageError, keys
from harness.guest.output import Output
from harness.messages import one_line, say

from . import hiding

GRACE_SECONDS = 10  # to exit by itself once its episode is over
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_ADDRESS = "HARNESS_MCP_URL"


class CommandAgent:
    """The command is split as a shell would split it, and then run without one."""

    def __init__(self, command: str) -> None:
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise UsageError(f"The command after cmd: cannot be read: {error}.") from None
        self._variables = {}
        while self._words and _ASSIGNMENT.match(self._words[0]):
            name, _, value = self._words.pop(0).partition("=")
            self._variables[name] = value
        if not self._words:
            raise UsageError("cmd: needs a command, as in --agent 'cmd:my-agent --mcp {url}'.")
        if found := _OPERATORS.intersection(self._words):
            raise UsageError(f"No shell runs the command, so {min(found)} needs sh -c around it.")
        if any("{prompt}" in word and word != "{prompt}" for word in self._words):
            raise UsageError(
                "{prompt} must be a whole argument, so that nothing takes it for code. "
                'In a shell line, write "$(cat)": the prompt is on standard input too.'
            )
        self._words[0] = os.path.expanduser(self._words[0])
        self._program = os.path.basename(self._words[0])
        if not shutil.which(self._words[0], path=self._variables.get("PATH")):
            raise UsageError(f"The command cannot start: {self._words[0]} is no program here.")

    def identity(self) -> dict[str, Any]:
        """A key can hide in any argument, so a run stores only a digest of them. It leaves out
        those that are named as keys, so that the run resumes with a new one."""
        words = [*(f"{name}={value}" for name, value in self._variables.items()), *self._words]
        kept = [
            word
            for before, word in zip(["", *words], words, strict=False)
            if not ("=" in word and keys.is_secret(word.partition("=")[0]))
            and not (before.startswith("-") and "=" not in before and keys.is_secret(before))
        ]
        digest = hashlib.sha256(json.dumps(kept).encode()).hexdigest()[:16]
        return {"name": f"cmd:{self._program}", "arguments": {}, "command": digest}

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Serve the episode over MCP, and run the command until it or the episode ends."""
        from harness.server import mcp

        prompt, _ = env.reset()
        if env.task.limits.tokens:
            raise Skipped("It has a limit on tokens, and those of a cmd: agent cannot be counted.")
        trajectory = env.unwrapped.trajectory
        if trajectory.protocol:
            raise UsageError("A cmd: agent calls tools through MCP: leave out --protocol.")
        trajectory.unseen_usage = True
        session, output = mcp.Session(env.unwrapped), Output(2000)
        with tempfile.TemporaryDirectory(prefix="harness-cmd-") as name:
            tasks, folder = [env.task, *env.unwrapped.tasks.values()], Path(name)
            hidden = hiding.plan(tasks, self._words, folder)
            trajectory.caveats = [*trajectory.caveats, *filter(None, [hidden.caveat])]
            with mcp.on_http(session) as address:
                process = self._start(hidden.launcher, prompt, address, folder)
                with _watched(process, address, output):
                    session.wait(lambda: process.poll() is not None)
                    if trajectory.status:
                        with contextlib.suppress(subprocess.TimeoutExpired):
                            process.wait(GRACE_SECONDS)
                    code = process.poll()
        if code and not trajectory.status and not trajectory.ending:  # its provider may have failed
            # Printed and never stored, since a program's complaint may quote its arguments.
            said = one_line(keys.scrub(output.take(), self._variables)) or "nothing"
            say(f"{context.task}: {self._program} exited with {code}, and said: {said}")
            raise HarnessError(f"{self._program} exited with {code} before its episode ended.")
        session.finish()

    def _start(
        self, launcher: Sequence[str], prompt: str, address: str, folder: Path
    ) -> "subprocess.Popen[bytes]":
        text, config = folder / "prompt.txt", folder / "mcp.json"
        text.write_text(prompt, encoding="utf-8", errors="replace")
        config.write_text(json.dumps({"mcpServers": {"harness": {"type": "http", "url": address}}}))

        def fill(word: str) -> str:
            if word == "{prompt}":
                return f" {prompt}" if prompt.startswith("-") else prompt  # lest it be an option
            return word.replace("{url}", address).replace("{config}", str(config))

        ours = {_ADDRESS: address, "HARNESS_MCP_CONFIG": str(config)}
        theirs = {name: fill(value) for name, value in self._variables.items()}
        try:
            with open(text, "rb") as given:
                return subprocess.Popen(
                    [*launcher, *map(fill, self._words)],
                    env=hiding.variables() | theirs | ours,
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise HarnessError(f"{self._program} cannot start: {cause}.") from None


@contextlib.contextmanager
def _watched(process: "subprocess.Popen[bytes]", address: str, output: Output) -> Iterator[None]:
    """Collects what the program prints, and at the end kills it and its children."""
    reader = threading.Thread(target=_drain, args=(process.stdout, output), daemon=True)
    reader.start()

    def end() -> None:
        _kill_all(process, address)

    atexit.register(end)  # after Ctrl-C, this thread never gets to its `finally`
    try:
        yield
    finally:
        end()
        atexit.unregister(end)
        reader.join(1)


def _drain(pipe: IO[bytes], output: Output) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            output.add(chunk)


def _kill_all(process: "subprocess.Popen[bytes]", address: str) -> None:
    """Its group, then children that left the group: they still carry this episode's address."""
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    mark = f"{_ADDRESS}={address}".encode()
    for _ in range(10):  # one may start another meanwhile
        found = False
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if mark in path.read_bytes().split(b"\0"):
                    os.kill(int(path.parent.name), signal.SIGKILL)
                    found = True
        if not found:
            return
