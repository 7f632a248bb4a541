"""The options that choose tasks and say how they are graded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harness.errors import UsageError
from harness.messages import say
from harness.models.settings import Host

if TYPE_CHECKING:
    from harness.runs.outcomes import Earlier
    from harness.tasks.options import Options
    from harness.tasks.task import Task

Values = list[str] | None


def _filter(text: str, *names: str) -> Any:
    return Option(*names, metavar="A,B", help=text, show_default=False)


@dataclass(frozen=True)
class TaskOptions:
    """The filters and the choices that every command on tasks takes."""

    id: Annotated[Values, _filter("Only tasks whose id matches one of these globs.")] = None
    capability: Annotated[Values, _filter("Only tasks with one of these capabilities.")] = None
    task_type: Annotated[Values, _filter("Only tasks of one of these types.")] = None
    domain: Annotated[Values, _filter("Only tasks in one of these domains.")] = None
    tag: Annotated[Values, _filter("Only tasks with all these tags.", "--tag", "--tags")] = None
    exclude_id: Annotated[Values, _filter("No task whose id matches.")] = None
    exclude_capability: Annotated[Values, _filter("No task with such a capability.")] = None
    exclude_task_type: Annotated[Values, _filter("No task of such a type.")] = None
    exclude_domain: Annotated[Values, _filter("No task in such a domain.")] = None
    exclude_tag: Annotated[
        Values, _filter("No task with such a tag.", "--exclude-tag", "--exclude-tags")
    ] = None
    from_run: Annotated[
        Path | None, Option("--from", metavar="RUN_DIR", help="Only the tasks of this earlier run.")
    ] = None
    outcome: Annotated[
        Values, _filter("With --from: solved, unsolved, failed, mixed, varied or missing.")
    ] = None
    limit: Annotated[
        int | None, Option(min=1, help="Only the first N tasks of each environment.")
    ] = None
    llm_judge: Annotated[
        str | None, Option(metavar="MODEL", help="The judge, if not MAT_BENCH_LLM_MODEL.")
    ] = None
    skip_judged: Annotated[
        bool, Option("--skip-judged", help="Grade what needs no judge, for a partial score.")
    ] = False
    host_model: Annotated[
        str | None, Option(metavar="MODEL", help="The model that tools consult, as in a puzzle.")
    ] = None
    host_api_base: Annotated[
        str | None, Option(metavar="URL", help="That model's OpenAI-style server.")
    ] = None
    tool_verbosity: Annotated[
        str | None,
        Option(metavar="LEVEL", help="How much the tools say: none, minimal, brief, ... full."),
    ] = None
    mount: Annotated[
        Values,
        Option(
            metavar="HOST[:INSIDE]",
            help="Show a file or folder read-only in each sandbox, by default under /mnt.",
        ),
    ] = None
    gpus: Annotated[
        bool, Option("--gpus", help="Run potentials on a GPU, in tasks that have one.")
    ] = False

    @cached_property
    def _earlier(self) -> "Earlier | None":
        if not (self.from_run or self.outcome):
            return None
        from harness.runs import outcomes

        return outcomes.choose(self.from_run, self.outcome or ())

    def for_plan(
        self, selectors: Sequence[str], seed: int | None, seeds: Sequence[int] | None
    ) -> dict[str, Any]:
        """A `Plan`'s tasks and seeds. Unless seeds are given, --from gives its own instances."""
        if seed is not None and seeds is not None:
            raise UsageError("Pass --seed or --seeds, not both.")
        earlier = self._earlier
        found: dict[str, Any] = {"seed": seed or 0, "seeds": seeds or ()}
        exact = seed is None and seeds is None
        if seeds and len(seeds) == 1 and seeds[0] > 1:
            say(f"Seeds {seeds[0]} is that one seed. For so many, write 0-{seeds[0] - 1}.")
        if earlier and exact:
            found = {"seed": earlier.seed, "seeds": earlier.seeds}
        named = self.named(selectors)
        return found | {"tasks": self.select(named, exact), "selectors": named}

    def named(self, selectors: Sequence[str] | None) -> Sequence[str]:
        """The selectors, or else those of --from. Raises UsageError if there are none."""
        if found := selectors or (self._earlier and self._earlier.selectors):
            return found
        raise UsageError("Name the tasks with a selector: `harness list` shows what there is.")

    def select(self, selectors: Sequence[str], exact: bool = False) -> "list[Task]":
        """Without a selector, from the run of --from, or else every task whose data is here.

        A task that is another problem than in that run is named, or if `exact` refused.
        """
        from harness.tasks import catalog, chains, filters

        selectors = self.named(selectors) if self._earlier else selectors
        tasks = catalog.select(selectors) if selectors else catalog.everything()
        some = self._earlier.among(tasks) if self._earlier else tasks
        include, exclude = (
            {name: getattr(self, prefix + name) or () for name in filters.FIELDS}
            for prefix in ("", "exclude_")
        )
        some = filters.first(filters.apply(some, include, exclude), self.limit)
        if self._earlier:
            self._earlier.check(some, exact)
            if selectors == self._earlier.selectors:
                self._earlier.name_lost(tasks)
        return chains.completed(some, tasks)

    def options(self, sandbox: str = "auto", protocol: str | None = None) -> "Options":
        """The run's options, with these two that each command has flags of its own for."""
        from harness.tasks.options import Options

        if self.llm_judge and self.skip_judged:
            raise UsageError("Pass --llm-judge or --skip-judged, not both.")
        named = self.host_model or self.host_api_base
        return Options.resolve(
            sandbox=sandbox,
            protocol=protocol,
            judge="skip" if self.skip_judged else self.llm_judge,
            host=Host.configured(self.host_model, self.host_api_base) if named else None,
            tool_verbosity=self.tool_verbosity,
            mounts=self.mount or (),
            gpus=self.gpus,
        )
