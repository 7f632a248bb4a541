"""`--agent 'sandbox:COMMAND'`: a program inside the sandbox plays the episode."""

import os
import re
from dataclasses import dataclass
from typing import Any

from harness import Context, HarnessError, Model, UsageError, keys
from harness.episodes.env import Env
from harness.episodes.program import Exit, Relay, sandbox_for
from harness.episodes.relay.policy import Settings
from harness.errors import Undecided
from harness.messages import one_line
from harness.models.provider import ContextOverflow, CutOff
from harness.models.quirks import without_thoughts
from harness.models.reading import after_thinking
from harness.sandbox.withholding import Mounts
from harness.tasks.task import Limits
from harness.trajectory import ModelCall, Trajectory

from ..replies import final_answer, unmarked
from ..settings import checked, prompt


@dataclass(frozen=True)
class Launch:
    """What a program's command may depend on."""

    model: str  # the run's model, without its provider
    address: str  # of the relay
    limits: Limits
    python: str  # the version of the sandbox's python3, such as 3.11


class ProgramAgent:
    """A program in the sandbox. `settings` go to the model with each call, over the program's own.

    `system_prompt` starts its system message. `vision` says whether the model takes images.
    """

    name: str
    version: str | None = None
    exit_code: re.Pattern[str] | None = None  # finds one in a result of its shell tool
    # A preset's settings for the model suit only its maker's models. And it is no run of a
    # contract's program, although it may be a script for one.
    is_preset = False
    prints_last_reply = False  # its output is meant to be the model's final message
    notices: re.Pattern[str] | None = None  # what it says on standard error in any run

    def __init__(
        self, *, system_prompt: str | None = None, vision: bool | None = None, **settings: Any
    ) -> None:
        if "max_iterations" in settings:
            raise UsageError("An agent in the sandbox has no max_iterations: the task has a limit.")
        self._settings = Settings(
            fixed=checked(settings),
            tuned=not self.is_preset,
            system_prompt=prompt(system_prompt),
            vision=vision,
        )

    def sandbox_mounts(self) -> Mounts:
        """The program's own files."""
        return ()

    def given(self, text: str) -> str:
        """Its standard input, for a task's prompt."""
        return text

    def command(self, launch: Launch) -> str:
        """The bash script that runs it."""
        raise NotImplementedError

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Run the program until it or the episode ends. Its final message is the answer."""
        if not isinstance(inner := getattr(env, "unwrapped", None), Env):
            raise UsageError(f"{self.name} needs a whole episode, in a sandbox on this machine.")
        if inner.options.protocol:
            raise UsageError("An agent in the sandbox has its own prompt: leave out --protocol.")
        inner.agent_mounts = mounts = self.sandbox_mounts()  # a run has set them already
        text, _ = env.reset()
        episode = inner.running()
        if episode.agent_mounts != mounts:
            raise UsageError(f"{self.name} is not in the sandbox, which another agent has started.")
        episode.trajectory.program = " ".join(filter(None, [self.name, self.version]))
        with sandbox_for(episode, mounts or tuple(inner.options.mounts.items())) as sandbox:
            relay = Relay(inner, sandbox, model, self._settings, self.exit_code)
            launch = Launch(
                model=(model.name or "").rpartition("/")[2],
                address=relay.address,
                limits=episode.task.limits,
                python=".".join(sandbox.facts["python"].split(".")[:2]),
            )
            try:
                ended = relay.run(self.command(launch), self.given(text), exempt=self.is_preset)
                while ended and not ended.code and episode.stages.remain:  # a new run for each
                    text, _, done, cut, _ = inner.step({"tool": "submit", "args": {}})
                    if done or cut:
                        return
                    ended = relay.run(self.command(launch), self.given(text), exempt=self.is_preset)
            finally:
                episode.journal.release_places()
        if ended:
            self._conclude(inner, ended)

    def _conclude(self, env: Env, ended: Exit) -> None:
        if isinstance(last := ended.last, ContextOverflow):
            raise last
        output = ended.output.strip()
        if last and last.cut == "length" and (self.is_preset or not output):
            raise CutOff("The last reply was cut off.")  # half a sentence is no answer
        if ended.code:
            env.running().journal.settle()
            raise self._crash(ended, env.trajectory)
        message = output or (last.text if last else "")
        if last and self.prints_last_reply:
            message = _final_message(message, last, env.trajectory)
        message = without_thoughts(message, env.trajectory.prompt)
        if message and env.task.submit:
            answer = final_answer(message) or unmarked(message)
            env.step({"tool": "submit", "args": {"answer": answer}})

    def _crash(self, ended: Exit, trajectory: Trajectory) -> HarnessError:
        errors = self.notices.sub("", ended.errors) if self.notices else ended.errors
        said = one_line(errors.strip() or ended.output.strip() or "nothing")
        when = " before its model had replied" if ended.gave_up else ""
        # Once it has a reply, the model's own commands may be what ended the program.
        replies = sum(call.role == "policy" for call in trajectory.model_calls) - ended.gave_up
        kind = Undecided if replies > 0 else HarnessError
        return kind(f"{self.name} exited with {ended.code}{when}, and said: {said}")


def _final_message(printed: str, last: ModelCall, trajectory: Trajectory) -> str:
    """One program prints an earlier remark in place of an empty reply. Another has the model go on
    with a reply that was cut, and prints only the rest."""
    if not last.text.strip():
        return ""
    if printed != last.text.strip() or final_answer(printed):
        return printed
    repeated = [one.get("content") for one in last.request["messages"]]
    earlier = [call for call in trajectory.model_calls if call.role == "policy"][:-1]
    whole = last.text
    for call in reversed(earlier):
        if call.cut == "content_filter":
            continue
        if not call.cut or call.message.get("tool_calls") or call.text not in repeated:
            break
        whole = after_thinking(call.text) + whole
    return whole


class SandboxAgent(ProgramAgent):
    """`command` is a line of bash, which runs in the workspace as the agent's user."""

    def __init__(self, command: str, /, **settings: Any) -> None:
        super().__init__(**settings)
        words = [word for word in command.split() if "=" not in word]
        if not words or "\0" in command:
            raise UsageError("sandbox: needs a command, as in --agent 'sandbox:python3 agent.py'.")
        if keys.any_in(os.fsencode(command)):
            raise UsageError("The command holds an API key. No key may enter a sandbox: drop it.")
        self.name = re.sub(r"[^\w.-]", "", os.path.basename(words[0]))[:40] or "bash"
        self._command = command

    def command(self, launch: Launch) -> str:
        """As it was given."""
        return self._command
