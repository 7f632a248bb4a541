"""The options that choose tasks and say how they are graded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harness.errors import UsageError
from harness.models.settings import Host, Judge

if TYPE_CHECKING:
    from harness.scoring.judge import Choice
    from harness.tasks.task import Task

Values = list[str] | None


def _filter(text: str, *names: str) -> Any:
    return Option(*names, metavar="A,B", help=text, show_default=False)


@dataclass(frozen=True)
class TaskOptions:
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

    def select(self, selectors: Sequence[str]) -> "list[Task]":
        """Without a selector, from every task whose data is here."""
        from harness.sandbox import mounts
        from harness.scoring import judge
        from harness.tasks import catalog, chains, filters, hosted, preparation
        from harness.tasks.task import with_verbosity

        tasks = catalog.select(selectors) if selectors else catalog.everything()
        include, exclude = (
            {name: getattr(self, prefix + name) or () for name in filters.FIELDS}
            for prefix in ("", "exclude_")
        )
        extra = mounts.parse(self.mount or ())
        kept = filters.first(filters.apply(tasks, include, exclude), self.limit)
        tasks = with_verbosity(chains.completed(kept, tasks), self.tool_verbosity)
        tasks = hosted.attach(tasks, Host.configured(self.host_model, self.host_api_base))
        return judge.attach((preparation.with_mounts(extra, task) for task in tasks), self._judge())

    def fixed(self) -> dict[str, Any]:
        """What a run stores of these, and must be resumed with. Filters may change."""
        from harness.runs.plan import grading
        from harness.sandbox import mounts

        host = Host.configured(self.host_model, self.host_api_base)
        extra = sorted(mounts.parse(self.mount or ()).items())
        shown = [f"{source}:{inside}" for inside, source in extra] or None
        return grading(self._judge(), host, self.tool_verbosity) | {"mount": shown}

    def _judge(self) -> "Choice":
        if self.llm_judge and self.skip_judged:
            raise UsageError("Pass --llm-judge or --skip-judged, not both.")
        return "skip" if self.skip_judged else Judge.configured(self.llm_judge)
