"""A program's own tool calls, such as its commands, as the episode's steps.

The harness sees each call in the model's reply. Its result is the program's word, from the next
request. So no such step may pass for a call of one of the task's tools.
"""

import json
import re
import time
from typing import Any

from harness.episodes import observations
from harness.episodes.episode import Episode
from harness.episodes.relay import history, tools
from harness.trajectory import Step

Json = dict[str, Any]

UNREPORTED = "(The program reported no result.)"
_SHELLS = ("bash", "shell", "shell_command", "exec_command", "execute_bash", "run_shell_command")
_DELEGATES = ("Task", "Agent")  # they ask the model themselves, so their results come late


class Steps:
    """`exit_code` finds a command's exit code in its result, as its first group."""

    def __init__(self, episode: Episode, exit_code: re.Pattern[str] | None) -> None:
        self._episode, self._journal, self._exit_code = episode, episode.journal, exit_code
        self._names: dict[str, str] = {}  # of the tools, as the model called them
        self._latest: list[str] = []  # the ids of the last reply's calls

    def room(self) -> int:
        """How many more calls the program may be handed."""
        return self._episode.task.limits.steps - self._journal.steps - len(self._journal.unsettled)

    def expect(self, calls: list[Json]) -> None:
        """The program is about to be handed these calls."""
        episode = self._episode
        self._latest = [call["id"] for call in calls]
        # Beside a task with no shell, they do not touch the task, and its grader expects none.
        for call in () if episode.agent_sandbox else calls:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            self._names[call["id"]] = name
            self._journal.unsettled[call["id"]] = Step(
                action=self._action(name, arguments),
                observation=UNREPORTED,
                started=time.time(),
                seconds=0,
                elapsed=episode.clock.seconds,
            )

    def passed_on(self, tool: object) -> None:
        """The program calls one of the task's tools. That is a step, so the model's call is not."""
        for key in self._journal.unsettled:
            name = self._names[key]
            if name == tool or (tools.SERVER in name and name.endswith(f"_{tool}")):
                del self._journal.unsettled[key]
                before = self._latest[: self._latest.index(key)] if key in self._latest else []
                for other in filter(self._is_the_programs, before):
                    self._journal.hold_place(other)
                return

    def _is_the_programs(self, key: str) -> bool:
        """Whether a call is still open, and will have its result in the next request."""
        name = self._names[key]
        ours = tools.SERVER in name or (name in self._episode.toolbox.tools and name != "bash")
        return key in self._journal.unsettled and not ours and name not in _DELEGATES

    def hear(self, messages: list[Json]) -> None:
        """Record the steps whose results are in a request's messages."""
        journal, later = self._journal, []
        events = journal.trajectory.events
        for message in messages:
            key = message.get("tool_call_id", "")
            if key in journal.places and isinstance(step := events[journal.places[key]], Step):
                events[journal.places[key]] = self._with_result(step, message)
            elif unsettled := journal.unsettled.pop(key, None):
                later.append(self._with_result(unsettled, message))
        journal.release_places()
        for one in later:
            journal.record(one)

    def _with_result(self, step: Step, message: Json) -> Step:
        text = history.text_of(message)
        fields: Json = {"seconds": time.time() - step.started}
        fields["observation"] = observations.clip(text, self._episode.task.limits.output_bytes)
        if self._exit_code and (found := self._exit_code.search(text)):
            fields["exit_code"] = int(found[1])
        return step.model_copy(update=fields)

    def _action(self, name: str, arguments: Json) -> Json:
        command = arguments.get("command", arguments.get("cmd"))
        if name.lower() in _SHELLS and isinstance(command, str):  # as graders know a command
            return {"tool": "bash", "args": {"command": command}}
        taken = name in self._episode.toolbox.tools
        return {"tool": f"program:{name}" if taken else name, "args": arguments}
