"""Which of a run's episodes a reader asked for, and in what order. It travels in the address."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Query
from pydantic import BaseModel, Field

from harness.reports.run_cache import RunState
from harness.runs.rows import Row, reward
from harness.server.ui import causes, charts, formats, instances, passages, search
from harness.server.ui.instances import Instance
from harness.server.ui.pages import Visitor

Order = Literal[
    "", "lowest_score", "highest_score", "most_steps", "most_tokens", "most_cost", "most_seconds"
]


class Selection(BaseModel):
    """The parameters of a run's page, which its links to episodes carry along."""

    view: Literal["", "episodes", "tasks", "failures", "groups"] = ""
    q: str = ""  # part of a task's id
    task: str = ""  # a whole id
    seed: int | None = None
    text: str = Field("", max_length=200)
    within: Literal[""] | passages.Kind = ""
    words: bool = False
    outcome: Literal["", "passed", "partial", "failed", "error", "skipped"] = ""
    cause: str = ""
    band: int | None = Field(None, ge=0, lt=charts.BANDS)
    spread: Literal["", "equal", "different"] = ""
    order: Order | Literal["widest_gap"] = ""
    against: Literal["", "cost", "tokens", "steps", "seconds"] = ""
    page: int = Field(1, ge=1, le=10**9)  # of the page that is shown, so it is never carried

    @property
    def query(self) -> search.Query | None:
        """What to search for, if anything."""
        text = formats.storable(self.text.strip())
        return search.Query(text, self.within, self.words) if text else None

    def address(self, **changes: object) -> str:
        """A query string that makes this selection, with these changes. None takes one away."""
        kept = self.model_dump(exclude_defaults=True, exclude={"page"})
        kept = {"view": "episodes"} | kept | changes
        given = {name: value for name, value in kept.items() if value is not None}
        return "?" + urlencode(given, errors="replace")


Chosen = Annotated[Selection, Query()]


@dataclass(frozen=True)
class Selected:
    """A selection, applied to a run as one visitor sees it."""

    chosen: Selection
    folder: Path
    state: RunState
    visitor: Visitor

    @cached_property
    def index(self) -> search.Index:
        """The run's passages."""
        return search.index(self.folder, self.state, self.visitor)

    @cached_property
    def matches(self) -> dict[int, int]:
        """How many passages hold the text, by attempt."""
        return self.index.counts(query) if (query := self.chosen.query) else {}

    @cached_property
    def cause(self) -> causes.Cause | None:
        """The cause that the list is narrowed to."""
        known = causes.grouped(self.state, self.visitor) if self.chosen.cause else []
        return next((one for one in known if one.key == self.chosen.cause), None)

    @cached_property
    def instances(self) -> list[Instance]:
        """The rows of the table of tasks."""
        spread, order = self.chosen.spread, self.chosen.order
        found = [one for one in instances.of(self.state) if self._is_named(one.rows[0])]
        found = [one for one in found if one.spread == spread] if spread else found
        if order.endswith("_score"):
            return sorted(found, key=lambda one: _by_score(one.mean, order))
        if order == "widest_gap":
            return sorted(found, key=lambda one: -one.gap)
        measure = order.removeprefix("most_")
        return sorted(found, key=lambda one: -(one.total(measure) or 0)) if order else found

    @cached_property
    def searched(self) -> list[Row]:
        """The episodes that pass every filter but the search."""
        chosen, rows = self.chosen, self.state.episodes
        if chosen.q or chosen.task or chosen.seed is not None:
            rows = [row for row in rows if self._is_named(row)]
        if chosen.outcome:
            rows = [r for r in rows if formats.outcome(r["status"], r["score"]) == chosen.outcome]
        if chosen.cause:
            rows = [row for row in rows if self.cause and row["attempt"] in self.cause.attempts]
        if chosen.band is not None:
            scores = ((row, reward(row)) for row in rows)
            rows = [r for r, one in scores if one is not None and charts.band(one) == chosen.band]
        return rows

    @cached_property
    def episodes(self) -> list[Row]:
        """As the list has them, and so as Next and Previous go through them."""
        if self.chosen.view == "tasks":
            return [row for one in self.instances for row in one.rows if "attempt" in row]
        rows, order = self.searched, self.chosen.order
        if self.chosen.query:
            rows = [row for row in rows if row["attempt"] in self.matches]
        if order.endswith("_score"):
            return sorted(rows, key=lambda row: _by_score(reward(row), order))
        if order.startswith("most_"):
            return sorted(rows, key=lambda row: -(row[order.removeprefix("most_")] or 0))
        return rows

    def hits(self, attempt: int, limit: int) -> list[search.Hit]:
        """Where in an episode the text is."""
        query = self.chosen.query
        return self.index.hits(query, attempt, limit) if query else []

    def _is_named(self, row: Row) -> bool:
        chosen = self.chosen
        whole = chosen.task in ("", row["task"]) and chosen.seed in (None, row["instance"])
        return whole and chosen.q.strip().lower() in row["task"].lower()


def _by_score(score: float | None, order: str) -> tuple[bool, float]:
    """What has no score comes last either way."""
    return score is None, (score or 0) * (1 if order == "lowest_score" else -1)
