"""Convert many tasks: name their folders, play each oracle, and write those that carry over."""

import collections
import contextlib
import hashlib
import re
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness import sandbox
from harness.convert import dockerfile, fit, folder, oracle
from harness.errors import HarnessError, Skipped, UsageError
from harness.messages import one_line
from harness.runs import runner
from harness.runs import seeds as seeding
from harness.sandbox import engine
from harness.sandbox.images import builder, recipes
from harness.sandbox.pool import machine_slots
from harness.tasks.options import Options
from harness.tasks.task import Task, spec_of

FORMATS = ("harbor",)


@dataclass(frozen=True, kw_only=True)
class Target:
    """Where the tasks go, and what their images start from."""

    out: Path
    base_image: str | None = None  # in place of Debian's
    prebuilt: bool = False  # start from the images that the harness has built in this engine
    network: bool = False  # for every task, and not only those that require it


class _Job(NamedTuple):
    task: Task
    seed: int
    name: str


def convert(
    tasks: Sequence[Task],
    options: Options,
    target: Target,
    seeds: Sequence[int] | None = None,
    workers: int | None = None,
    progress: runner.Progress = lambda items, count: items,
) -> dict[str, Any]:
    """Writes a folder for each instance that carries over, and says what became of each.

    Raises UsageError if `target.out` holds anything: old tasks would be run with the new.
    """
    _check(target)
    jobs = _jobs(tasks, seeds or [0])
    sandbox.backend(options.sandbox)  # a missing one is no fault of any task's
    results = runner.in_threads(
        contextlib.nullcontext,
        workers or machine_slots(),
        jobs,
        lambda _, job: _outcome(job, options, target),
        threading.Event(),
    )
    found = {(row["task"], row["seed"]): row for row in progress(results, len(jobs))}
    rows = [found[job.task.id, job.seed] for job in jobs]
    counts = collections.Counter(row["status"] for row in rows)
    summary = {name: counts[name] for name in ("written", "refused", "error")}
    summary["could_score_higher"] = sum(bool(row["could_score_higher"]) for row in rows)
    return {"out": str(target.out), "summary": summary, "tasks": rows}


def _check(target: Target) -> None:
    if target.base_image is not None and target.prebuilt:
        raise UsageError("Pass --base-image or --prebuilt, not both.")
    if target.base_image is not None and not re.fullmatch(r"\w[\w./:@-]*", target.base_image):
        raise UsageError(f"--base-image takes an image's name, not {target.base_image!r}.")
    if target.prebuilt:
        engine.connect().close()
    try:
        target.out.mkdir(parents=True, exist_ok=True)
        if any(target.out.iterdir()):
            raise UsageError(f"{target.out} is not empty: name a new folder.")
    except OSError as error:
        raise UsageError(f"Cannot write to {target.out}: {error.strerror}.") from None


def _jobs(tasks: Sequence[Task], seeds: Sequence[int]) -> list[_Job]:
    generated, jobs = seeding.by_task(tasks, seeds), []
    for task in tasks:
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", task.id).strip("-_")[:100] or "task"
        if task.id in generated:
            jobs += [_Job(task, seed, f"{stem}-seed{seed}") for seed in generated[task.id]]
        else:
            jobs.append(_Job(task, 0, stem))
    taken = collections.Counter(job.name.lower() for job in jobs)
    return [
        job._replace(
            name=f"{job.name}-{hashlib.sha256(ascii(job.task.id).encode()).hexdigest()[:8]}"
        )
        if taken[job.name.lower()] > 1
        else job
        for job in jobs
    ]


def _outcome(job: _Job, options: Options, target: Target) -> dict[str, Any]:
    row = {"task": job.task.id, "seed": job.seed, "folder": None, "reason": None}
    lost: dict[str, Any] = {"could_score_higher": []}
    draft = target.out / f".{job.name}"
    try:
        files, losses = _files(job, options, target)
        folder.save(files, draft)
        draft.rename(target.out / job.name)
    except Skipped as reason:
        return row | lost | {"status": "refused", "reason": str(reason)}
    except Exception as error:  # a task's own code too: one task must not stop the rest
        said = error if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}"
        return row | lost | {"status": "error", "reason": one_line(said)}
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return row | {"could_score_higher": losses, "status": "written", "folder": job.name}


def _files(job: _Job, options: Options, target: Target) -> tuple[dockerfile.Files, list[str]]:
    task = options.instance(job.task, job.seed)
    if reason := fit.obstacle(task, options.judge == "skip"):
        raise Skipped(reason)
    played = oracle.play(task, job.seed, Options(sandbox=options.sandbox))
    if reason := fit.unseen(asked := oracle.asked(played)):
        raise Skipped(reason)
    files, losses = _image(task, target), fit.losses(task, asked, target.network)
    if task.secret.solution:
        if (score := played.score.score if played.score else 0) < task.secret.floor:
            raise HarnessError(f"Its oracle scores {score:g}: `harness verify` says why.")
        files["solution/solve.sh"] = folder.text(oracle.script(played, task.workdir), 0o755)
    files["instruction.md"] = folder.text(folder.instruction(task))
    settings = folder.settings(task, job.name, job.seed, losses, target.network)
    files["task.toml"] = folder.text(settings)
    return files | folder.start(task, job.seed) | folder.tests(task), losses


def _image(task: Task, target: Target) -> dockerfile.Files:
    recipe = recipes.recipe(task.image, task.dockerfile, spec_of(task).packages)
    files: dockerfile.Files = {}
    if target.prebuilt:
        with engine.connect() as api:
            builder.ensure(api, recipe)
        steps = f"FROM {recipe.tag}\n"
    else:
        steps, files = dockerfile.flatten(recipe, target.base_image or recipes.DEBIAN)
    files["Dockerfile"] = folder.text(steps + dockerfile.last_steps(task))
    return {f"environment/{path}": entry for path, entry in files.items()}
