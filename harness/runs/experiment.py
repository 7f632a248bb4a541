"""What a run is to play and under which conditions, and the refusal to mix in anything else."""

import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from harness.errors import UsageError
from harness.runs import rows, schema
from harness.runs.database import Database
from harness.runs.layout import Layout

_REQUIRED = ("agent", "model", "protocol", "seed")
_COUNTS = "(status = 'scored' OR (status = 'error' AND json_extract(summary, '$.undecided')))"


class Experiment(Database):
    """The part of a `Store` that has the run's settings, tasks, instances and conditions."""

    def _check(self) -> None:
        super()._check()
        planned, settings = self.hashes(), self.settings()
        named = settings.get("fixed", _REQUIRED if settings.keys() & _REQUIRED else ())
        if planned and (lacking := {"selectors", *named} - settings.keys()):
            raise self._damaged(f"the setting {min(lacking)} is missing")
        if self.topics().keys() - self.hashes().keys():
            raise self._damaged("a task is missing")
        self.conditions()

    def settings(self) -> dict[str, Any]:
        """What the run was started with."""
        with self._parsing():
            return {
                key: json.loads(text) for key, text in self._query("SELECT key, value FROM run")
            }

    def plan(
        self,
        fixed: Mapping[str, Any],
        selectors: list[str],
        hashes: Mapping[str, str],
        trials: int,
        conditions: Mapping[str, Mapping[str, str]] | None = None,
        topics: Mapping[str, rows.Row] | None = None,
        seeds: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        """Record what is to be run, unless the folder has scores of another kind.

        `conditions`, `topics` and `seeds` are by task. The conditions of the whole run are under
        "". A task without `seeds` is played at the run's own.
        """
        stored, conditions = self.settings(), conditions or {}
        self.refuse_other(fixed, hashes, conditions)
        values = {
            **fixed,
            "id": stored.get("id") or uuid.uuid4().hex,
            "selectors": list(dict.fromkeys(stored.get("selectors", []) + selectors)),
        }
        if fixed:
            values |= {"invocations": stored.get("invocations", 0) + 1, "fixed": [*fixed]}
        sql, own = "SELECT 1 FROM instances WHERE task = ? LIMIT 1", (stored | values).get("seed")
        again = {task: [own] for task in hashes if own is not None and self._query(sql, task)}
        with self._transaction() as db:
            schema.add_instances(db, {**again, **(seeds or {})}, trials)
            db.executemany(
                "REPLACE INTO run VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()]
            )
            db.executemany(
                "INSERT INTO tasks VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE"
                " SET hash = excluded.hash, trials = max(trials, excluded.trials)",
                [(task, digest, trials) for task, digest in hashes.items()],
            )
            db.executemany(
                "REPLACE INTO conditions VALUES (?, ?, ?)",
                [(name, task, one[name]) for task, one in conditions.items() for name in one],
            )
            db.executemany(
                "REPLACE INTO topics VALUES (?, ?)",
                [(task, json.dumps(one, default=str)) for task, one in (topics or {}).items()],
            )

    def refuse_other(
        self,
        fixed: Mapping[str, Any],
        hashes: Mapping[str, str],
        conditions: Mapping[str, Mapping[str, str]],
    ) -> None:
        """Raises the UsageError that `plan` would, and writes nothing."""
        stored = self.settings()
        if fixed and "rescored_from" in stored.keys() - fixed.keys():
            raise UsageError(
                f"{self.folder} is a rescoring, and takes no new episodes: use another --out. "
                "With --from and --outcome missing, that plays the instances that were flagged."
            )
        resumed = bool(fixed and self._query(f"SELECT 1 FROM attempts WHERE {_COUNTS} LIMIT 1"))
        if resumed and conditions and "invocations" not in stored:
            raise UsageError(
                f"{self.folder} was run by an earlier mat-harness, which did not record enough to "
                "show that this is the same experiment: use another --out. The run still opens."
            )
        for key, value in json.loads(json.dumps(fixed if resumed else {})).items():
            if stored.get(key) != value:
                was, now = json.dumps(stored.get(key)), json.dumps(value)
                raise UsageError(
                    f"{self.folder} has the {key} {was}, not {now}: use another --out."
                )
        self._refuse_changes(hashes, conditions if self._has_added_tables() else {})

    def _refuse_changes(
        self, hashes: Mapping[str, str], conditions: Mapping[str, Mapping[str, str]]
    ) -> None:
        changed = f"""SELECT 1 FROM tasks WHERE id = ?1 AND hash != ?2 AND EXISTS
            (SELECT 1 FROM attempts WHERE task = ?1 AND {_COUNTS})"""
        for task, digest in hashes.items():
            if self._query(changed, task, digest):
                raise UsageError(
                    f"{task} or its grader has changed since {self.folder} ran: restore the "
                    "variables and data that it ran with, or use another --out. If only the "
                    "grader has, `harness rescore` applies it to the stored episodes."
                )
        other = f"""SELECT value FROM conditions AS this WHERE name = ? AND value != ? AND CASE
            WHEN task = '' THEN EXISTS (SELECT 1 FROM attempts WHERE {_COUNTS})
            ELSE EXISTS (SELECT 1 FROM attempts WHERE task = this.task AND {_COUNTS}) END LIMIT 1"""
        for name, now in dict.fromkeys(one for own in conditions.values() for one in own.items()):
            if was := self._query(other, name, now):
                raise UsageError(
                    f"{self.folder} ran with another {name}. It has changed from {was[0][0]} to "
                    f"{now}: restore it, or use another --out."
                )

    def conditions(self, task: str | None = None) -> dict[str, dict[str, str]]:
        """By task, as `plan` took them."""
        found: dict[str, dict[str, str]] = {}
        sql = "SELECT task, name, value FROM conditions WHERE task = coalesce(?, task)"
        for owner, name, value in self._query(sql, task) if self._has_added_tables() else ():
            found.setdefault(owner, {})[name] = value
        return found

    def topics(self) -> dict[str, rows.Row]:
        """The labels that reports group by, for each task. An older run has none."""
        found = self._query("SELECT task, body FROM topics") if self._has_added_tables() else ()
        with self._parsing():
            return {task: json.loads(body) for task, body in found}

    def _has_added_tables(self) -> bool:
        """Whether it has them, or should have."""
        sql = """SELECT 1 FROM run WHERE key = 'invocations'
            UNION SELECT 1 FROM sqlite_master WHERE name = 'topics'"""
        return bool(self._query(sql))

    def layout(self) -> Layout:
        """The episodes that the run is to have."""
        seeds: dict[str, dict[int, int]] = {}
        for task, seed, trials in self._query("SELECT * FROM instances ORDER BY task, seed"):
            seeds.setdefault(task, {})[seed] = trials
        by_task = dict(self._query("SELECT id, trials FROM tasks ORDER BY rowid"))
        return Layout(by_task, seeds, self.topics(), self.settings().get("seed"))

    def follow(self, layout: Layout) -> None:
        """Gives its tasks the seeds and trials that they have in another run."""
        with self._transaction() as db:
            for task, own in layout.seeds.items():
                for trials in set(own.values()):
                    schema.add_instances(db, {task: [s for s in own if own[s] == trials]}, trials)
            sql = "UPDATE tasks SET trials = max(trials, ?2) WHERE id = ?1"
            db.executemany(sql, layout.trials.items())

    def planned(self) -> int:
        """How many episodes the whole run is to have."""
        sql = """SELECT total(trials) + (SELECT total(trials) FROM instances) FROM tasks
            WHERE NOT EXISTS (SELECT 1 FROM instances WHERE task = id)"""
        return int(self._query(sql)[0][0])

    def scored(self) -> set[tuple[str, int, int]]:
        """(task, seed, trial) of each episode that is never played again: undecided ones too."""
        own: int = self.settings().get("seed", 0)
        found = self._query(f"SELECT task, seed, trial FROM attempts WHERE {_COUNTS}")
        return {(task, own if seed is None else seed, trial) for task, seed, trial in found}

    def note(self, task: str, conditions: Mapping[str, str]) -> None:
        """Records conditions that become known only as the task is played."""
        for name, value in conditions.items():
            self._query("REPLACE INTO conditions VALUES (?, ?, ?)", name, task, value)

    def hashes(self) -> dict[str, str]:
        """Each task's content hash, in the run's order."""
        return dict(self._query("SELECT id, hash FROM tasks ORDER BY rowid"))
