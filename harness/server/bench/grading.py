"""Grade an upload as an episode: in a fresh sandbox, with the task's own grader and contract."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.episodes.env import Env
from harness.errors import HarnessError, SandboxError, Skipped
from harness.scoring.contract import UNOBSERVED
from harness.scoring.grade import Wrecked
from harness.server.bench.meta import Meta
from harness.tasks.task import Task
from harness.trajectory import Criterion, Trajectory

SELF_REPORTED = "Self-reported: the agent ran elsewhere, so its calls and tokens were not observed."
_IN_THE_WAY = ("Is a directory", "Not a directory", "File exists", "levels of symbolic links")


@dataclass(frozen=True)
class Upload:
    """What a client handed in. `files` maps a path in the workspace to one on our disk."""

    meta: Meta
    files: Mapping[str, Path]
    seconds: float  # from the fetch of the prompt, by the server's clock


def grade(env: Env, task: Task, upload: Upload) -> Trajectory:
    """Its status is `error` or `skipped` if the fault was ours."""
    label = " ".join(filter(None, (task.unofficial, SELF_REPORTED)))
    env.tasks[task.id] = dataclasses.replace(task, unofficial=label)
    earlier = env.episode
    try:
        env.reset(seed=0, options={"task": task.id})
        _hand_in(env, upload)
    except HarnessError as error:
        blank = Trajectory(task=task.id, env=task.env, task_hash="", seed=0)
        failed = blank if env.episode is earlier else env.trajectory
        failed.status = "skipped" if isinstance(error, Skipped) else "error"
        failed.reason = str(error)
        return failed
    finally:
        env.release()
    trajectory = env.trajectory
    assert trajectory.score
    clauses = [_as_far_as_seen(clause) for clause in trajectory.score.contract]
    trajectory.score = trajectory.score.model_copy(update={"contract": clauses})
    return trajectory


def _hand_in(env: Env, upload: Upload) -> None:
    """The calls are only recorded. Nothing of the client's is run."""
    episode, trajectory, meta = env.running(), env.trajectory, upload.meta
    trajectory.answer, trajectory.reported = meta.answer, meta.reported()
    trajectory.events += meta.steps(trajectory.started)
    wreck = None
    for path, source in upload.files.items():
        try:
            episode.live_sandbox().write(path, source.read_bytes())
        except SandboxError as error:
            if not any(cause in str(error).partition(f": '{os.sep}")[0] for cause in _IN_THE_WAY):
                raise
            wreck = Wrecked(f"{path} clashes with a file or folder that the task has")
    episode.set_clock(upload.seconds)
    episode.finish({"timeout": "seconds", "error": "stopped"}.get(meta.status, "submitted"), wreck)


def _as_far_as_seen(clause: Criterion) -> Criterion:
    if clause.name.startswith("ran:"):
        reason = "an upload cannot show that a program was launched"
    elif clause.passed and clause.name.startswith(("unchanged:", "no_stray_files")):
        reason = "it holds of the uploaded files, and the agent's folder was not seen"
    else:
        return clause
    return clause.model_copy(update={"reason": f"{UNOBSERVED}: {reason}"})
