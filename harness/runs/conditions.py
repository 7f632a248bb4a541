"""What else makes a run one experiment, beside its settings and its tasks' content hashes.

A condition is a name and a value. A run is refused if a name has another value than it had for an
episode that counts. The name says what changed, so it completes "ran with another ...".
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from harness.models.address import address, from_variables
from harness.models.model import Model
from harness.models.settings import Judge
from harness.runs import agent_inputs, fingerprint
from harness.runs.agent import AgentSource
from harness.sandbox.images import recipes
from harness.tasks.hashing import content_hash, problem_hashes
from harness.tasks.options import Options
from harness.tasks.task import Task, tool_tasks

Conditions = dict[str, str]

_MAX_HASHED_BYTES = 256 << 20  # of one mount


def of_player(agent: AgentSource, model: Model) -> Conditions:
    """The code of the agent and the model, and the addresses of the servers that they ask."""
    found = {f"{name}, which the agent uses": value for name, value in agent.code().items()}
    if type(model) is not Model:
        code = fingerprint.of_object(type(model))
        found |= {f"{name}, which the model uses": value for name, value in code.items()}
    if model.name:
        found["api_base for the model"] = address(model.name, model.api_base)
    elif agent.identity.keys() & {"source", "command"}:  # it may well bring a client of its own
        found["api_base in the environment"] = from_variables("(OPENAI|ANTHROPIC)") or "none"
    arguments = agent.make.keywords
    for key, name in arguments.items():
        if key.endswith("_model") and isinstance(name, str):
            base = arguments.get(key.removesuffix("model") + "api_base")
            found[f"api_base for {key}"] = address(name, model.api_base if base is None else base)
    return found


def of_tasks(
    tasks: Sequence[Task], seed: int, options: Options, folder: Path
) -> dict[str, Conditions]:
    """By task. `folder` is the run's, which a mount may hold."""
    # Many tasks share these.
    code, image = functools.cache(fingerprint.of_object), functools.cache(_image)
    held = functools.cache(functools.partial(contents, folder.resolve()))
    where = functools.cache(address)
    found: dict[str, Conditions] = {}
    for task in (task for task in tasks if not options.skip(task)):
        played, own = instance(task, seed)
        played, chosen = options.instance(played), options.for_task(task)
        found[task.id] = own
        own[f"tool verbosity for {task.id}"] = str(chosen.verbosity)
        own |= _models(task, chosen, where)
        own |= _mounts(played, held)
        for one in (played, *tool_tasks(played).values()):
            own[f"build of the image {one.image}"] = image(one.image)
        if protocol := options.protocol:
            for name, value in code(task.protocols[protocol]).items():
                own[f"{name}, which the protocol {protocol} uses"] = value
            own[f"class for the protocol of {task.id}"] = task.protocols[protocol].__qualname__
    return found


def instance(task: Task, seed: int) -> tuple[Task, Conditions]:
    """What is played with this seed. A task's own hash is only that of seed 0's instance."""
    played, found = task, {}
    with contextlib.suppress(Exception):  # the episode will meet that, and report it
        if task.instance:
            played = task.instance(seed)
            found[_instance_name(task.id, seed)] = content_hash(played)[:12]
        parts = (f"{name} {digest[:12]}" for name, digest in problem_hashes(played).items())
        found[problem_name(task.id, seed if task.instance else None)] = ", ".join(parts)
    return played, found


def problem_name(task: str, seed: int | None) -> str:
    """Of the condition that holds the `problem_hashes` of an instance, or of a fixed task."""
    return f"problem in {task}" + ("" if seed is None else f", for seed {seed}")


def mounts_name(task: str) -> str:
    """Of the condition that lists the task's mounts, each with the digest of what it holds."""
    return f"set of mounts for {task}"


def is_problem(name: str) -> bool:
    """Whether this condition says what the agent was given, and nothing of how it is graded."""
    return name.startswith(("problem in ", mounts_name("")))


def add_played(
    given: dict[str, Conditions], tasks: Sequence[Task], scored: Iterable[tuple[str, int, int]]
) -> None:
    """Adds today's instance for each (task, seed, trial) that a run has scored."""
    known = {task.id: task for task in tasks if task.id in given and task.instance}
    for name, seed in sorted({key[:2] for key in scored if key[0] in known}):
        given[name] |= instance(known[name], seed)[1]


def _instance_name(task: str, seed: int) -> str:
    return f"instance of {task} from its generator, for seed {seed}"


def seeds_in(names: Iterable[str]) -> list[int]:
    """The seeds for which these conditions name a generator's instance."""
    return [int(name.rpartition(" ")[2]) for name in names if name.startswith("instance of ")]


def _image(name: str) -> str:
    return recipes.recipe(name).tag


def _models(task: Task, options: Options, where: Callable[[str, str | None], str]) -> Conditions:
    found = {}
    if isinstance(judge := options.judge, Judge):
        settings = f"temperature {judge.temperature:g}, max_tokens {judge.max_tokens}"
        found[f"judge for {task.id}"] = f"{judge.model}, {settings}"
        found[f"api_base for the judge {judge.model}"] = where(judge.model, judge.api_base)
    if host := options.host:
        found[f"host for {task.id}"] = host.model
        found[f"api_base for the host {host.model}"] = where(host.model, host.api_base)
    return found


def _mounts(task: Task, digest_of: Callable[[Path], str]) -> Conditions:
    """By what they hold, so that a data folder may move."""
    held = {inside: digest_of(Path(source)) for inside, source in sorted(task.mounts.items())}
    listed = ", ".join(f"{inside} holding {digest}" for inside, digest in held.items())
    return {mounts_name(task.id): listed or "none"} | {
        f"content in the mount {task.mounts[inside]}": digest for inside, digest in held.items()
    }


def contents(run: Path, top: Path) -> str:
    """A digest of what a mount holds, apart from the folder of the run."""
    top = top.resolve()
    paths = [top] if top.is_file() else []
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(n for n in inner if n != "__pycache__" and Path(folder, n) != run)
        paths += (Path(folder, name) for name in sorted(names))
    digest, left = hashlib.sha256(), _MAX_HASHED_BYTES
    for path in paths:
        with contextlib.suppress(OSError):  # then no sandbox can read it either
            status = path.stat()
            left -= status.st_size
            quick = left < 0 or not path.is_file()
            mark = (status.st_size, status.st_mtime_ns) if quick else agent_inputs.digest(path)
            digest.update(repr((str(path.relative_to(top)), mark)).encode(errors="replace"))
    return digest.hexdigest()[:12]
