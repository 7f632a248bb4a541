"""Grade a stored run's episodes again, into a run of their own. The policy is never called."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.episodes.env import Env
from harness.errors import ModelError, SandboxError, Skipped, UsageError
from harness.models import consult
from harness.models.model import Connection
from harness.models.settings import Judge
from harness.models.stored import StoredVerdicts
from harness.runs import conditions, divergence, replay, rows, runner, sweep
from harness.runs.database import FILE, SWEEP_FILE
from harness.runs.problems import Change, Played
from harness.runs.store import Store
from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from harness.tasks.options import JudgeChoice, Options
from harness.tasks.task import Task
from harness.trajectory import ModelCall, Step, Trajectory

DRIFTED = "It was rescored, although its replay had other outputs, files or tools."
# A change in these may leave the problem as it was, which the replay's outputs then bear out.
_MAY_DRIFT = {"tools", "image", "mounted files"}
_KEPT = ("agent", "model", "protocol", "seed", "judge", "host_model", "tool_verbosity", "mount")


@dataclass(frozen=True, kw_only=True)
class Rescoring:
    """Without a `judge`, the stored rulings stand. Without `selectors`, the run's own are used."""

    source: Path
    out: Path
    selectors: Sequence[str] = ()
    judge: JudgeChoice = None
    sandbox: str | None = None
    allow_drift: bool = False

    def run(self, workers: int | None, progress: runner.Progress) -> None:
        """Writes the new run. If `out` has part of it, only the rest is graded."""
        if self.out.resolve() == self.source.resolve():
            raise UsageError("A rescored run needs a folder of its own: use another --out.")
        if (self.source / SWEEP_FILE).is_file():
            return self._sweep(workers, progress)
        with Store(self.source) as old:
            if not old.episodes():
                raise UsageError(f"{self.source} has no finished episode to rescore.")
        if (self.out / SWEEP_FILE).exists():
            raise UsageError(f"{self.out} holds a sweep: use another --out.")
        return self.one_run(workers, progress)

    def _sweep(self, workers: int | None, progress: runner.Progress) -> None:
        """Each cell under its own name, so that `out` is a sweep too."""
        manifest = sweep.read(self.source)
        if (self.out / FILE).exists():
            raise UsageError(f"{self.out} holds a run, and a sweep needs a folder of its own.")
        for file in self.out.glob(f"*/{FILE}"):
            with Store(file.parent) as cell:
                own = str((self.source / file.parent.name).resolve())
                if (stored := cell.settings()) and stored.get("rescored_from") != own:
                    raise UsageError(f"{self.out} holds another sweep: use another --out.")
        for name in (one.name for one in manifest.cells):
            replace(self, source=self.source / name, out=self.out / name).one_run(workers, progress)
        sweep.write(self.out, manifest)

    def one_run(self, workers: int | None, progress: runner.Progress) -> None:
        """As `run`, for a folder that is no sweep. It may have no finished episode."""
        with Store(self.source, check=True) as old:
            settings, episodes, hashes = old.settings(), old.episodes(), old.hashes()
            played = Played(old)
            tasks = self._tasks(settings, hashes)
            if settings.get("saved") and not self.allow_drift:
                self._check_recorded(tasks, episodes, played)
            options = replay.options_of(settings, episodes, self.sandbox)
            options = runner.prepare(tasks, replace(options, judge=self.judge or options.judge))
            if isinstance(self.judge, Judge):
                consult.check(self.judge, Connection())
            with Store(self.out, write=True, check=True) as new:
                self._plan(old, new, tasks, options, played)
                known = {_key(row): row for row in new.episodes()}
                done = {key for key, row in known.items() if rows.reward(row) is not None}
                jobs = (t for t in old.trajectories() if (t.task, t.seed, t.trial) not in done)

                def work(env: Env, stored: Trajectory) -> None:
                    found = self._regraded(env, options, stored, played)
                    last = known.get((found.task, found.seed, found.trial))
                    if not last or (last["status"], last["reason"]) != (found.status, found.reason):
                        _save(new, env, found)

                results = runner.in_parallel(tasks, options, workers, jobs, work)
                with contextlib.closing(results):
                    for _ in progress(results, len({*map(_key, episodes)} - done)):
                        pass

    def _check_recorded(self, tasks: list[Task], episodes: list[rows.Row], played: Played) -> None:
        """Without `tasks`, save_run records too little to tell a new problem from a new grader."""
        known = {task.id: task for task in tasks}
        for name, seed, _ in map(_key, episodes):
            if name in known and not played.change(known[name], seed).known:
                raise UsageError(
                    f"{name} may be another problem now: save_run wrote {self.source} without "
                    "`tasks`. Save it with the tasks that were played, or pass --allow-drift."
                )

    def _selectors(self, settings: rows.Row) -> list[str]:
        return [catalog.portable(one) for one in self.selectors] or settings["selectors"]

    def _tasks(self, settings: rows.Row, names: Mapping[str, str]) -> list[Task]:
        hint = "Say with --tasks where the run's tasks are now."
        if not self._selectors(settings):
            raise UsageError(f"{self.source} does not record where its tasks came from. {hint}")
        try:
            found = catalog.select(self._selectors(settings))
        except UsageError as error:
            raise UsageError(f"{error} {hint}") from None
        if not (tasks := [task for task in found if task.id in names]):
            raise UsageError(f"None of the tasks of {self.source} was found. {hint}")
        return tasks

    def _plan(
        self, old: Store, new: Store, tasks: Sequence[Task], options: Options, played: Played
    ) -> None:
        """The old run's episodes and the problems that they were given, under today's hashes."""
        settings, layout = old.settings(), old.layout()
        origin = settings.get("origin") or settings.get("id") or str(self.source.resolve())
        stored = new.settings()
        if stored and "rescored_from" not in stored:
            raise UsageError(f"{self.out} holds another run: use another --out.")
        fixed = {key: settings.get(key) for key in _KEPT}
        fixed |= {"judge": options.stored()["judge"]} if self.judge else {}
        fixed |= {"origin": origin, "rescored_from": str(self.source.resolve())}
        hashes = old.hashes() | {task.id: content_hash(task) for task in tasks}
        given = old.conditions("") | conditions.of_tasks(
            tasks, layout.seed or 0, options, new.folder
        )
        conditions.add_played(given, tasks, new.scored())
        given = {task: _grading(own) for task, own in given.items()}
        for task, own in played.recorded().items():
            given[task] = given.get(task, {}) | own
        seeds = {task: [*own] for task, own in layout.seeds.items()}
        new.plan(fixed, self._selectors(settings), hashes, 1, given, layout.topics, seeds)
        new.follow(layout)

    def _regraded(
        self, env: Env, options: Options, stored: Trajectory, played: Played
    ) -> Trajectory:
        """The stored episode with a new grade, or with the reason why it can have none."""
        if not (stored.ending and stored.status in ("scored", "error")):  # it never got to grading
            return _marked(stored, stored, None)
        task = env.tasks.get(stored.task)
        change = played.change(task, stored.seed, options.mounts) if task else Change()
        if change.parts and not (self.allow_drift and _MAY_DRIFT.issuperset(change.parts)):
            parts = " and ".join(change.parts)
            return _flagged(stored, f"The task is another problem now: it differs in its {parts}.")
        before, failure = env.episode, None
        try:
            if stored.reported:
                raise Skipped("It was uploaded, and its steps are only its own word.")
            replay.act(env, options, stored, self.judge)
        except (SandboxError, ModelError, Skipped) as error:
            failure = str(error)
        if env.episode is before or env.trajectory.reward is None:
            return _flagged(stored, f"It cannot be graded again: {failure}")
        again, drift = env.trajectory, divergence.drift(stored, env.trajectory)
        flag = divergence.other_course(stored, again) or (None if self.allow_drift else drift)
        if flag:
            return _flagged(stored, f"It no longer replays the same way: {flag}.")
        if isinstance(env.options.judge, StoredVerdicts) and (
            name := divergence.unruled(env.task, stored, again)
        ):
            return _flagged(stored, f"No judge has ruled on {name} as it is now: pass --llm-judge.")
        found = _merged(stored, again, bool(drift or change.parts), self.judge)
        return _marked(stored, found, None, unchecked=not (change.known and played.covers(stored)))


def _grading(given: conditions.Conditions) -> conditions.Conditions:
    return {name: value for name, value in given.items() if not conditions.is_problem(name)}


def _key(row: rows.Row) -> tuple[str, int, int]:
    return row["task"], row["seed"], row["trial"]


def _merged(stored: Trajectory, again: Trajectory, drifted: bool, judge: JudgeChoice) -> Trajectory:
    """What the agent saw and did stays as it was. What it is paid is today's."""
    rewards = iter([step.reward for step in again.steps])
    events: list[ModelCall | Step] = [
        event.model_copy(update={"reward": next(rewards)}) if isinstance(event, Step) else event
        for event in stored.events
        if isinstance(event, Step) or event.role != "judge" or not judge
    ]
    events += [call for call in again.model_calls if call.role == "judge"]
    names = ("task_hash", "status", "reason", "undecided", "score", "labels")
    found = stored.model_copy(update={name: getattr(again, name) for name in names})
    found.events = events
    if drifted and found.score:
        reasons = " ".join(filter(None, [found.score.unofficial, DRIFTED]))
        found.score = found.score.model_copy(update={"unofficial": reasons})
    return found


def _flagged(stored: Trajectory, reason: str) -> Trajectory:
    """An undecided episode stays so, as nothing has been learnt in its favour."""
    found = stored.model_copy(update={"status": "error", "score": None, "reason": reason})
    return _marked(stored, found, reason)


def _marked(
    stored: Trajectory, found: Trajectory, flag: str | None, unchecked: bool = False
) -> Trajectory:
    old, new = (divergence.verdicts(one) for one in (stored, found))
    changed = {k: [old.get(k), new.get(k)] for k in old | new if new and old.get(k) != new.get(k)}
    mark = {"was": stored.reward, "criteria": changed, "flag": flag, "unchecked": unchecked}
    return found.model_copy(update={"labels": found.labels | {"rescored": mark}})


def _save(store: Store, env: Env, trajectory: Trajectory) -> None:
    if (task := env.tasks.get(trajectory.task)) and task.instance:
        store.note(task.id, _grading(conditions.instance(task, trajectory.seed)[1]))
    attempt = store.begin(trajectory)
    for event in trajectory.events:
        store.append(attempt, event)
    store.finish(attempt, trajectory)
