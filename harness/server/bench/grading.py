"""Grade an upload as an episode: in a fresh sandbox, with the task's own grader and contract."""

import dataclasses
import errno
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.episodes.env import Env
from harness.errors import HarnessError, SandboxError, Skipped
from harness.scoring.contract import UNOBSERVED
from harness.scoring.grade import Wrecked
from harness.server import admission
from harness.server.bench.meta import Meta
from harness.tasks.task import Task
from harness.trajectory import Criterion, Trajectory

SELF_REPORTED = "Self-reported: the agent ran elsewhere, so its calls and tokens were not observed."
_LINUX_ELOOP = 40  # the guest's number, which a host with macOS does not share
_IN_THE_WAY = errno.EISDIR, errno.ENOTDIR, errno.EEXIST, _LINUX_ELOOP


@dataclass(frozen=True)
class Upload:
    """What a client handed in. `files` maps a path in the workspace to one on our disk."""

    meta: Meta
    files: Mapping[str, Path]
    seconds: float  # from the fetch of the prompt, by the server's clock


def grade(env: Env, task: Task, upload: Upload) -> Trajectory:
    """Its status is `error` or `skipped` if the fault was ours."""
    label = " ".join(filter(None, (task.unofficial, SELF_REPORTED)))
    env.tasks[task.id] = dataclasses.replace(admission.for_grading(task), unofficial=label)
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
            if error.errno not in _IN_THE_WAY:
                raise
            wreck = Wrecked(f"{path} clashes with a file or folder that the task has")
    episode.set_clock(upload.seconds)
    episode.finish({"timeout": "seconds", "error": "stopped"}.get(meta.status, "submitted"), wreck)


def _as_far_as_seen(clause: Criterion) -> Criterion:
    if clause.clause == "ran":
        reason = "an upload cannot show that a program was launched"
    elif clause.passed and clause.clause in ("unchanged", "no_stray_files"):
        reason = "it holds of the uploaded files, and the agent's folder was not seen"
    else:
        return clause
    return clause.model_copy(update={"observed": False, "reason": f"{UNOBSERVED}: {reason}"})
