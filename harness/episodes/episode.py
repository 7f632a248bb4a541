"""One episode in one sandbox: start, step, fork, grade. env.py gives it Gymnasium's shape."""

import contextlib
import copy
import dataclasses
import platform
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import harness
from harness.episodes import observations, tool_sandboxes
from harness.episodes.calls import Calls
from harness.episodes.journal import Journal, Listener
from harness.episodes.stages import Graded, Stages
from harness.episodes.toolbox import Malformed, Toolbox, submit
from harness.errors import SandboxError, Skipped, Undecided, Unloadable
from harness.models import consult
from harness.models.model import Connection
from harness.models.settings import EnvironmentModel
from harness.sandbox import mounts, withholding
from harness.sandbox.base import ChannelLost, Message, Sandbox
from harness.sandbox.pool import Pool, machine_slots
from harness.sandbox.stopwatch import Stopwatch, waiting
from harness.scoring import contract, formula, grade, graders
from harness.tasks import chains, hosted, preparation
from harness.tasks.options import Options
from harness.tasks.task import Task, spec_of
from harness.tasks.tools import LiveTools, Tool
from harness.trajectory import ForkPoint, Step, Trajectory

_KILLED = (-9, 137)  # a program's exit code, or that of the shell around it
_UNCOUNTED = "The task's limit on tokens was not kept, because some were not counted."


class Episode:
    """One play of `task`, which is written into `trajectory`. Drivers get it from their `Env`.

    `oracle` plays the task's solution in an episode of its own, should the grader fail on this one.
    """

    def __init__(
        self,
        task: Task,
        options: Options,
        trajectory: Trajectory,
        pool: Pool,
        listener: Listener | None,
        oracle: graders.Oracle,
    ) -> None:
        self.task, self.trajectory, self._oracle = task, trajectory, oracle
        self.options = options.for_task(task)
        self.toolbox = Toolbox(task, self.options.verbosity)
        self.sandbox: Sandbox | None = None
        self.paid = 0.0  # reward that the env has handed out
        self.connection = Connection()  # of the judge and the tool model
        self.pool = pool
        # For an agent that runs in a sandbox (program.py): its own files, and its sandbox if that
        # is not the task's.
        self.agent_mounts: withholding.Mounts = ()
        self.agent_sandbox: Sandbox | None = None
        self.clock = Stopwatch()
        self.journal = Journal(trajectory, self.clock, listener)
        self._began = 0.0
        self._cpu_left = task.limits.cpu_seconds
        self.stages = Stages(task)

    def start(self) -> None:
        """Take a sandbox, set the task up in it, write the prompt and start the clock."""
        task, trajectory, spec = self.task, self.trajectory, spec_of(self.task)
        trajectory.started = time.time()
        trajectory.prompt = (
            task.prompt + preparation.describe(task) + contract.describe(task.contract)
        )
        trajectory.prompt += chains.describe(trajectory.inputs)
        trajectory.tools = self.toolbox.schemas()
        trajectory.limits = dataclasses.asdict(task.limits)
        trajectory.labels = dict(task.labels)
        trajectory.versions = {"harness": harness.__version__, "python": platform.python_version()}
        if self.options.host:
            trajectory.labels["host_model"] = self.options.host.model
        check_models(task, self.options, self.connection)  # a wrong call, and no fault
        with waiting(), self._recording_faults():
            if reason := self.options.skip(task):
                raise Skipped(reason)
            needs = preparation.check(task, self.pool.backend)
            tool_sandboxes.require(task, self.pool)
            if self.agent_mounts:
                spec = dataclasses.replace(spec, mounts=spec.mounts + self.agent_mounts)
                mounts.check(spec)
            self.sandbox = self.pool.take(spec)
            trajectory.sandbox = dict(self.sandbox.facts)
            self.task = task = preparation.settled(task, self.sandbox)
            preparation.set_up(self.sandbox, task, trajectory.seed, needs, trajectory.protocol)
            self._load_tools(b"")
            trajectory.prompt += self._calls.opening(self.sandbox)
            graders.try_loading(task, self.live_sandbox(), self.control)
            self._meter()
        self.pool.order(spec)
        trajectory.timings["reset"] = time.time() - trajectory.started
        self._began = time.monotonic()
        self.journal.tell(None)
        self.clock.start()

    def step(self, action: object) -> Message:
        """Run one action, and grade the episode if that ends it. Returns the tool's result."""
        with self.clock.stopped():
            return self._step(action)

    def _step(self, action: object) -> Message:
        if ending := self.limit_reached():
            self.finish(ending)
            return {"text": f"The episode had reached its limit on {ending}."}
        started, ending, wreck = time.time(), None, None
        elapsed = self.clock.seconds
        shown: Message | str
        with self._recording_faults():
            try:
                chosen, arguments = self.toolbox.parse(action)
                shown = {"tool": chosen.__name__, "args": arguments}
                with self._blaming_memory():
                    result = self._call(chosen, arguments)
                ending = (
                    "submitted" if chosen is submit else "ended" if result.get("done") else None
                )
                if self.stages.remain and (chosen is submit or self.seconds_left() <= 0):
                    result, ending = self._next_stage(result, ending)
            except Malformed as problem:
                shown, result = observations.text_of(action), {"text": str(problem), "failed": True}
            except grade.Wrecked as error:
                result, wreck = {"text": f"The episode is over: {error.clause.reason}."}, error
            fields = {
                k: result[k] for k in ("reward", "exit_code", "failed", "images") if k in result
            }
            seconds = time.time() - started
            self.journal.record(
                Step(
                    action=shown,
                    observation=result["text"],
                    started=started,
                    seconds=seconds,
                    elapsed=elapsed,
                    **fields,
                )
            )
        if ending := "wrecked" if wreck else ending or self.limit_reached():
            self.finish(ending, wreck)
        return result

    def _next_stage(self, result: Message, ending: str | None) -> tuple[Message, str | None]:
        """The result with the next stage's prompt, or else the episode's ending."""
        if self.limit_reached() or (prompt := self._advance()) is None:
            return result, ending or self.limit_reached() or "seconds"
        how = "" if ending else "\n\nThe time for this part is over."
        return result | {"text": f"{result['text']}{how}\n\nThe next part:\n\n{prompt}"}, None

    def _advance(self) -> str | None:
        with self._blaming_memory():
            sandbox = self.live_sandbox()
            return self.stages.advance(self.task, sandbox, self._grade, self.clock.seconds)

    def _grade(self, stage: int) -> Graded:
        self.trajectory.timings["agent"] = self.clock.seconds
        return grade.grade(
            self.task,
            self.options.judge,
            self.live_sandbox(),
            self.trajectory,
            self.control,
            self._oracle,
            self._recorded(),
            stage,
        )

    def seconds_left(self) -> float:
        """Of the agent's time, for the task or for this stage of it."""
        return min(self.task.limits.seconds, self.stages.deadline) - self.clock.seconds

    def attend(self, to: int, answer: bytes, wait: bool) -> tuple[Message, bytes] | None:
        """The guest's reply to `relay`, whose time is the agent's. None if the episode is over."""
        sandbox, wreck = self.agent_sandbox or self.live_sandbox(), None
        seconds = max(0, self.seconds_left()) if wait else 0
        with self.clock.stopped():
            with self._recording_faults():
                try:
                    with self._blaming_memory(sandbox):
                        heard = sandbox.call("relay", answer, to=to, seconds=seconds)
                    self.clock.seconds += heard[0]["spent"]
                    grade.check_disk(self.task, heard[0])
                    if (heard[0].get("exit") or {}).get("code") in _KILLED:
                        self._check_memory(sandbox)
                except grade.Wrecked as error:
                    wreck = error
            if ending := "wrecked" if wreck else self.limit_reached():
                self.finish(ending, wreck)
                return None
        return heard

    def finish(self, ending: str, wreck: grade.Wrecked | None = None) -> None:
        """Grade the episode. With a `wreck`, no grader runs and the score is 0."""
        with self.clock.stopped():
            self._finish(ending, wreck)

    def _finish(self, ending: str, wreck: grade.Wrecked | None) -> None:
        self.journal.settle()
        trajectory, now = self.trajectory, time.monotonic()
        trajectory.ending, trajectory.timings["agent"] = ending, self.clock.seconds
        trajectory.timings["waiting"] = max(0, now - self._began - self.clock.seconds)
        with self._recording_faults():
            try:
                if wreck:
                    raise wreck
                if ending == "surrendered":
                    raise grade.Wrecked("the agent surrendered", name="attempted")
                while not self.stages.over:  # those that the agent never reached get no work
                    self._advance()
                found = self.stages.result()
            except grade.Wrecked as error:
                found = [], [error.clause]
            reasons = [self.options.unofficial(self.task), *trajectory.caveats]
            if self.task.limits.tokens and trajectory.unseen_usage:
                reasons.append(_UNCOUNTED)
            label = " ".join(filter(None, reasons)) or None
            trajectory.score = formula.combine(*found, self.task.formula, label)
        trajectory.status, trajectory.timings["grading"] = "scored", time.monotonic() - now

    def fail(self, error: BaseException) -> None:
        """Record that `error` has ended the episode without a score."""
        self.trajectory.status = "skipped" if isinstance(error, Skipped) else "error"
        self.trajectory.reason = str(error) or repr(error)
        self.trajectory.undecided = isinstance(error, Undecided)

    def interrupt(self) -> None:
        """Hang up on the sandbox, so that a step that another thread is in raises at once."""
        for sandbox in filter(None, (self.sandbox, self.agent_sandbox)):
            sandbox.hang_up()

    def fork(self, count: int) -> list["Episode"]:
        """`count` copies in the present state, each with its own sandbox and no listener."""
        if self.stages.index:
            raise preparation.Unforkable("An episode can be forked only in its first stage.")
        with self.clock.stopped():
            branches = self._fork(count)
        passed, here = self.trajectory.forks, len(self.trajectory.events)
        if not passed or passed[-1].events < here:  # else it is that state again
            passed = [*passed, ForkPoint(id=uuid.uuid4().hex, events=here)]
        for one in (self, *branches):
            one.trajectory.forks = passed
        for branch in branches:
            branch.clock.start()
        return branches

    def _fork(self, count: int) -> list["Episode"]:
        try:
            saved = preparation.checkpoint(self.live_sandbox(), self.task)
        except BaseException as error:
            if type(error) in (SandboxError, preparation.Unforkable):
                raise  # only the copy failed, so this episode goes on
            with self._recording_faults():
                raise
        self._meter()
        branches = [self._branch() for _ in range(count)]

        def resume(branch: Episode) -> None:
            branch.sandbox = self.pool.backend.start(spec_of(self.task), saved.files)
            preparation.resume(
                branch.sandbox, self.task, self.trajectory.seed, saved, self.trajectory.protocol
            )
            branch._meter()

        try:
            with ThreadPoolExecutor(machine_slots()) as threads:
                list(threads.map(resume, branches))
        except BaseException:
            for branch in branches:
                if branch.sandbox:
                    branch.sandbox.close()
            raise
        finally:
            saved.files.release()
        return branches

    def time_steps_only(self) -> None:
        """For an agent in another process, whose waits for its model cannot be seen: do not count
        the time between steps. A silence as long as the whole limit still ends the episode."""
        self.clock.least_pause = self.task.limits.seconds

    def set_clock(self, elapsed: float) -> None:
        """Go on as if the agent had used `elapsed` seconds so far."""
        self.clock.seconds = elapsed
        self.clock.start()

    def _branch(self) -> "Episode":
        branch: Episode = copy.copy(self)
        own = {"events": list(self.trajectory.events), "timings": dict(self.trajectory.timings)}
        branch.trajectory = self.trajectory.model_copy(update=own)
        branch.sandbox = None
        branch.clock, branch.stages = copy.copy(self.clock), copy.copy(self.stages)
        counts = self.journal.steps, self.journal.tokens
        branch.journal = Journal(branch.trajectory, branch.clock, None, *counts)
        branch._load_tools(self._calls.host_tools.snapshot())
        return branch

    @contextlib.contextmanager
    def control(self, task: Task | None = None) -> Iterator[Sandbox]:
        """A second sandbox that no agent touches, in the starting state of this task or another."""
        task, played = task or self.task, self.trajectory
        with contextlib.closing(self.pool.take(spec_of(task))) as sandbox:
            try:
                task = preparation.settled(task, sandbox)
                preparation.set_up(sandbox, task, played.seed, [], played.protocol)
                yield sandbox
            except ChannelLost as error:  # this one's loss says nothing about the agent's
                raise SandboxError(str(error)) from None

    def live_sandbox(self) -> Sandbox:
        """The agent's sandbox, while the episode runs. A driver's use of it is not recorded."""
        assert self.sandbox
        return self.sandbox

    def _load_tools(self, state: bytes) -> None:
        task, played = self.task, self.trajectory
        items = [item for item in task.tools if item.host]
        live = LiveTools(items, task.secret.state, played.seed, state, played.protocol)
        live = hosted.connect(live, self.options.host, self._recorded())
        self._calls = Calls(task, played, self.clock, self.pool, self.toolbox.on_host, live)

    def _recorded(self) -> Connection:
        return dataclasses.replace(self.connection, record=self.journal.record)

    def _meter(self) -> float | None:
        """The processor seconds that are left. A sandbox starts counting when it is first asked."""
        if self._cpu_left is not None:
            try:
                reply, _ = self.live_sandbox().call("cpu_left", budget=self._cpu_left)
                self._cpu_left = reply["seconds"]
            except ChannelLost:  # the next step or the grading meets it too, and says whose fault
                self.live_sandbox().hang_up()
        return self._cpu_left

    def limit_reached(self) -> str | None:
        """The name of a limit that is used up, if any is."""
        limits = self.task.limits
        if self.clock.seconds >= limits.seconds or (
            self.seconds_left() <= 0 and not self.stages.remain
        ):
            return "seconds"
        if limits.tokens and self.journal.tokens > limits.tokens:
            return "tokens"
        if self._cpu_left is not None:
            with self._recording_faults():
                if self._meter() == 0:
                    return "cpu_seconds"
        return "steps" if self.journal.steps >= limits.steps else None

    def _call(self, chosen: Tool, arguments: dict[str, Any]) -> Message:
        if chosen is not submit:
            return self._calls.run(self.live_sandbox(), chosen, arguments, self.seconds_left())
        self.journal.settle()  # so that this is the last step
        self.trajectory.answer = arguments.get("answer")
        return {"text": "Submitted."}

    @contextlib.contextmanager
    def _blaming_memory(self, sandbox: Sandbox | None = None) -> Iterator[None]:
        """An agent can get its own guest killed for memory, and must not gain by it."""
        try:
            yield
        except ChannelLost:
            self._check_memory(sandbox or self.live_sandbox())
            raise

    def _check_memory(self, sandbox: Sandbox) -> None:
        if sandbox.ran_out_of_memory():
            limit = self.task.limits.memory_mb
            raise grade.Wrecked(f"the agent used up the sandbox's {limit} MiB of memory") from None

    @contextlib.contextmanager
    def _recording_faults(self) -> Iterator[None]:
        try:
            yield
        except Unloadable as error:  # a wrong call, which every episode would meet
            if self.sandbox:
                self.sandbox.close()
            self.sandbox = None
            raise Unloadable(f"{self.task.id}: {error}") from None
        except BaseException as error:  # after Ctrl-C too, the channel is out of step
            self.fail(error)
            raise


def check_models(task: Task, options: Options, connection: Connection) -> None:
    """Raise UsageError if the task's judge or tool model lacks a key, before an agent is paid."""
    own = options.for_task(task)
    for model in (own.judge, own.host):
        if isinstance(model, EnvironmentModel):
            consult.check(model, connection)
