"""A Harbor task's folder as a Task. One that cannot be played is a Task that says why."""

import functools
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.harbor import builds, compose, config, files, machines, oracle, variables
from harness.harbor.builds import Script
from harness.harbor.config import Config, Step, Unsupported
from harness.harbor.inside import grader, toolkits
from harness.harbor.machines import Machine
from harness.messages import one_line, say
from harness.tasks.task import Carried, Collect, Handover, Secret, Stage, Task

MAX_DEPTH = 3  # of a task's folder below the selector
AGENT_SECONDS = 3600.0  # where the task sets no limit

_CANARY = re.compile(r"(?i)(?:[ \t]*(?:<!--.*canary.*-->[ \t]*|#.*canary.*)(?:\n|$))*(?:[ \t]*\n)*")
_OFFLINE = "It ran without the network that Harbor would give it."
_NOTE = "\n\nThere is no network. Only a few prepared packages can be installed."


def load(path: Path) -> list[Task]:
    """The task in this folder, or those beneath it. Given a task.toml, its task."""
    top = path.parent if path.name == "task.toml" else path
    found = list(_folders(top, MAX_DEPTH)) if top.is_dir() else []
    return [] if any(map(_is_question, found)) else [_task(folder) for folder in found]


def _is_question(folder: Path) -> bool:
    """A bank of questions is not ours, even if one has a task.toml among its inputs."""
    return any((folder / name).is_file() for name in ("question.yaml", "question.yml"))


def _is_task(folder: Path) -> bool:
    """One that lacks only its task.toml counts too, so that it is listed as skipped."""
    signs = ("instruction.md", "steps", "tests/test.sh", "environment/Dockerfile")
    return (folder / "task.toml").is_file() or sum(os.path.exists(folder / n) for n in signs) > 1


def _folders(top: Path, depth: int) -> Iterator[Path]:
    if _is_task(top) or _is_question(top):
        yield top
    elif depth:
        for path in sorted(top.iterdir()):
            if path.is_dir() and not path.name.startswith(".") and os.access(path, os.R_OK):
                yield from _folders(path, depth - 1)


def _task(folder: Path) -> Task:
    name, labels = folder.name, {}
    try:
        table = config.table_in(files.within(folder / "task.toml", folder))
        name = config.name_in(table).replace("/", "-") or name
        settings = config.read(table)
        labels = _labels(settings)
        for key, known in config.misspelt(table, settings):
            _warn(f"{folder / 'task.toml'}: the key {key} is ignored. Did you mean {known!r}?")
        return replace(_Reader(folder, settings, name).task(), labels=labels)
    except (Unsupported, OSError) as reason:
        return Task(id=name, prompt="", labels=labels, skip=one_line(reason))


@functools.cache
def _warn(text: str) -> None:
    """Once, however often the task is loaded."""
    say(text)


def _labels(settings: Config) -> dict[str, Any]:
    """Only what sorts tasks. Other metadata can describe the solution, and agents see labels."""
    given = json.loads(json.dumps(settings.metadata, default=str))
    tags = given.get("tags") if isinstance(given.get("tags"), list) else []
    labels = {"difficulty": given.get("difficulty"), "domain": given.get("category")}
    labels["tags"] = list(dict.fromkeys([*map(str, tags), *settings.task.keywords]))
    return {name: value for name, value in labels.items() if value}


@dataclass(frozen=True)
class _Grading:
    """Of one step."""

    tests: Script
    reference: dict[str, Any]
    handover: Handover
    wants_network: bool

    @property
    def seconds(self) -> float:
        """Guarded tests may run a second time."""
        return float(self.reference["seconds"]) * (2 if self.reference["guard_pytest"] else 1)


class _Reader:
    """Reads one folder. A task without steps is read as one step, whose folder is the task's."""

    def __init__(self, folder: Path, settings: Config, name: str) -> None:
        self._folder, self._settings, self._name = folder, settings, name
        self._steps = settings.steps or [Step(name="task")]
        self._machine = Machine.read(folder / "environment", folder, settings.environment)
        self._stand_ins = self._machine.stand_ins()
        users = {step.agent.user or settings.agent.user for step in self._steps}
        if len(users) > 1:
            raise Unsupported("Its steps have different users, which is not supported.")
        self._user = users.pop()

    def task(self) -> Task:
        settings, machine = self._settings, self._machine
        gradings = [self._grading(step) for step in self._steps]
        shared = [one for one in gradings if not one.handover.apart]
        phases = [step.agent if step.agent.network_mode else settings.agent for step in self._steps]
        wanted = machines.wants_network(settings.environment, phases)
        online = machines.is_online([*wanted, *(one.wants_network for one in shared)])
        solutions, stages = self._solutions(), [self._stage(step) for step in self._steps]
        # What the solution installs, any agent may install, or the task could not be done offline.
        offline = any(wanted) and not online
        scripts = [Script(one, machine.variables) for one in solutions] if offline else []
        waits = [step.healthcheck.seconds for step in self._steps if step.healthcheck]
        task = machine.task(
            self._name,
            user=self._user,
            online=online,
            tests=[one.tests for one in shared],
            solutions=scripts,
            steps=machines.STEPS * len(stages),
            seconds=sum(one.seconds or 0 for one in stages),
            command_seconds=max(one.seconds or 0 for one in stages),
            grading_seconds=max(one.seconds for one in gradings) + 60,
            setup_seconds=max(waits, default=0) + 300,
        )
        state: dict[str, Any] = {"skills": settings.environment.skills_dir}
        state["servers"] = machine.servers(self._user, online)
        kits = {"skills": toolkits.Skills, "servers": toolkits.Servers}
        solve = functools.partial(oracle.solve, solutions, settings.solution.env)
        first, stages[0] = stages[0], replace(stages[0], prompt="", files={}, setup=())
        return replace(
            task,
            prompt=first.prompt + (_NOTE if any(one.installers() for one in scripts) else ""),
            files={**self._uploaded(settings.environment), **first.files},
            setup=[*task.setup, *first.setup],
            tools=[kit for key, kit in kits.items() if state[key]],
            stages=stages if settings.steps else (),
            stage_score=settings.multi_step_reward_strategy,
            background=True,
            unofficial=self._unofficial(offline),
            secret=Secret(
                grader=grader.grade,
                reference=[one.reference for one in gradings],
                state=state if any(state.values()) else None,
                solution=solve if solutions else None,
                folders=[self._folder],
                handovers=[one.handover for one in gradings],
            ),
        )

    def _home(self, step: Step) -> Path:
        home = self._folder / "steps" / step.name if self._settings.steps else self._folder
        if not home.is_dir():
            raise Unsupported(f"It has no folder steps/{step.name}.")
        return files.within(home, self._folder)

    def _stage(self, step: Step) -> Stage:
        home, machine = self._home(step), self._machine
        text = config.text_of(files.within(home / "instruction.md", self._folder))
        inputs = files.listed(home / "workdir", self._folder) if self._settings.steps else {}
        setup = [machine.script("bash ./setup.sh", self._user)] if "setup.sh" in inputs else []
        if step.healthcheck:
            setup.append(machine.awaited(step.healthcheck, self._user))
        least = step.min_reward
        return Stage(
            name=step.name,
            prompt=_CANARY.sub("", text, count=1).rstrip(),
            files=inputs,
            setup=setup,
            seconds=step.agent.timeout_sec or self._settings.agent.timeout_sec or AGENT_SECONDS,
            least={"reward": least} if isinstance(least, float) else least or {},
        )

    def _uploaded(self, environment: config.Environment) -> dict[str, Path]:
        """Beside a ready image, environment/ holds inputs."""
        folder = self._folder / "environment"
        defines = any((folder / name).exists() for name in ("Dockerfile", compose.NAME))
        return {} if defines or not environment.docker_image else files.listed(folder, self._folder)

    def _solutions(self) -> list[files.Files]:
        """One for each step, or none at all."""
        own = (self._home(step) / "solution" for step in self._steps)
        folders = [one if one.is_dir() else self._folder / "solution" for one in own]
        found = [files.read(one, self._folder) for one in folders]
        return found if all("solve.sh" in one for one in found) else []

    def _grading(self, step: Step) -> _Grading:
        own, common = step.verifier, self._settings.verifier
        separate = common.separate if own.separate is None else own.separate
        machine, bundled = self._verifier(step) if separate else (self._machine, None)
        folders = dict.fromkeys([self._folder / "tests", self._home(step) / "tests"])
        tests: files.Files = {}
        for folder in [bundled] if bundled else folders:
            tests |= files.read(folder, self._folder)
        if "test.sh" not in tests and not bundled:
            raise Unsupported("It has no tests/test.sh.")
        files.check_line_ends(tests, "test.sh")
        scale = self._settings.scale
        values = machine.variables | variables.resolved(common.env | own.env)
        script = Script(tests, values, in_image=bool(bundled))
        reference = {
            "files": {} if bundled else tests,
            "variables": values | builds.for_installers(script.installers(), builds.FOR_TESTS),
            "user": machine.user(own.user or common.user),
            "seconds": (own if "timeout_sec" in own.model_fields_set else common).timeout_sec,
            "shared": not separate,
            "scale": {"names": scale.reward, "span": scale.reward_range},
            "guard_pytest": scale.guard_pytest and script.uses_pytest() and not separate,
        }
        [wanted] = machines.wants_network(machine.config, [own if own.network_mode else common])
        handover = Handover(collect=[self._collect(one) for one in (*common.collect, *own.collect)])
        if separate:
            online = machines.is_online([wanted])
            apart = machine.task(self._name, user="root", online=online, tests=[script])
            apart = replace(apart, files={} if bundled else self._uploaded(machine.config))
            handover = replace(handover, apart=apart, carry=self._carried(step))
        return _Grading(script, reference, handover, wanted)

    def _verifier(self, step: Step) -> tuple[Machine, Path | None]:
        """A separate verifier's environment, and the folder of the tests that its image holds."""
        agents, common = self._settings.environment, self._settings.verifier.environment
        table = step.verifier.environment or common or agents
        places = [(common, self._folder / "tests")]
        if self._settings.steps:
            places.insert(0, (step.verifier.environment, self._home(step) / "tests"))
        image, folder, bundled = agents.docker_image, self._folder / "environment", None
        for environment, tests in places:
            named = environment.docker_image if environment else None
            if named or any((tests / name).exists() for name in ("Dockerfile", compose.NAME)):
                image, folder, bundled = named, tests, tests
                break
        table = table.model_copy(update={"docker_image": image})
        machine = Machine.read(folder, self._folder, table)
        self._stand_ins |= machine.stand_ins()
        return machine, bundled

    def _collect(self, one: config.Collect) -> Collect:
        if not (name := self._container(one.service)):
            script = self._machine.script(one.command, one.user)
            return Collect(script=script, seconds=one.timeout_sec)
        return Collect(script=one.command, container=name, user=one.user, seconds=one.timeout_sec)

    def _carried(self, step: Step) -> list[Carried]:
        found = [Carried(path="/logs/artifacts")]
        for one in (*self._settings.artifacts, *step.artifacts):
            container = self._container(one.service)
            if ".." in one.source.split("/") or (container and not one.source.startswith("/")):
                raise Unsupported(f"Its artifact {one.source} is not a plain absolute path.")
            path = one.source.rstrip("/") or "/"
            found.append(Carried(path=path, container=container, exclude=one.exclude))
        return found

    def _container(self, service: str) -> str:
        if service not in ("main", *(one.name for one in self._machine.containers.others)):
            raise Unsupported(f"It names the service {service}, which it does not have.")
        return "" if service == "main" else service

    def _unofficial(self, offline: bool) -> str | None:
        reasons = [f"It ran on {new} in place of {old}." for old, new in self._stand_ins.items()]
        return " ".join([_OFFLINE] * offline + reasons) or None
