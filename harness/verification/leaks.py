"""Find reference values that the prompt, the inputs or the image give away."""

import hashlib
import inspect
import json
import re
import shlex
from collections.abc import Sequence

from harness.episodes.env import Env
from harness.errors import SandboxError
from harness.messages import one_line
from harness.tasks.task import Task
from harness.trajectory import Trajectory
from harness.verification.inside import search

Answer = str | tuple[float, float]

_ORDER = re.compile(
    r"\b(answer|reply|respond|submit|say|write|print|output|use|set|put|name|call)\b"
    r"(?! (is|was|should|will|must)\b| ?[:=])(?:[^.?!\n]|\.\d){0,60}$",
    re.IGNORECASE,
)
_CHOICE_BEFORE, _CHOICE_AFTER = r"(\bor|/)\W{0,3}$", r"\W{0,2}(/|(, ?\S+)*,? or\b)"
_MIN_FILE_BYTES = 12


def answers_of(task: Task, oracle: Trajectory | None) -> Sequence[Answer]:
    """The answers that the task states, or else the oracle's."""
    if task.secret.answers is not None:
        return task.secret.answers
    return [oracle.answer] if oracle and oracle.answer else []


def in_prompt(prompt: str, answers: Sequence[Answer]) -> list[str]:
    """A value that the prompt prescribes, or offers among others, is no leak."""
    leaks = []
    for answer in answers:
        for found in search.find(prompt, answer):
            before, after = prompt[: found.start()][-200:], prompt[found.end() :][:200]
            labelled = search.LABEL.search(re.split(r"[.?!]\s|\n", before)[-1][-40:])
            offered = re.search(_CHOICE_BEFORE, before) or re.match(_CHOICE_AFTER, after)
            by_chance = re.fullmatch(r"\d", found[0]) and not labelled
            if not (_ORDER.search(before) or offered or by_chance):
                leaks.append(f"the prompt gives away {found[0][:60]!r}")
                break
    return leaks


def in_sandbox(env: Env, oracle: Trajectory | None) -> list[str]:
    """Search as the agent would, in an episode that has just started."""
    task = env.task
    contents = (
        {one.path: one.content.strip() for one in oracle.files if one.content} if oracle else {}
    )
    job = {
        "workdir": task.workdir,
        "skip": ["/usr"] if env.trajectory.sandbox["root"] == "host" else [],  # not the author's
        "prompt": task.prompt[:20_000],
        "answers": answers_of(task, oracle)[:50],
        "files": {
            hashlib.sha256(data).hexdigest(): path
            for path, data in contents.items()
            if len(data) >= _MIN_FILE_BYTES
        },
    }
    script = shlex.quote(inspect.getsource(search))
    command = f"python3 -I - {shlex.quote(json.dumps(job))} <<<{script}"
    # Straight to the shell: the search may take longer than the task allows one command.
    sandbox = env.running().live_sandbox()
    output = sandbox.call("bash", command=command, seconds=300)[0]["output"]
    try:
        return list(json.loads(output.rstrip().rpartition("\n")[2]))
    except ValueError:
        raise SandboxError(one_line(f"The search for leaks failed: {output}")) from None
