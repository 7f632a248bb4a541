"""The export formats: what lines each makes of a group, and its columns in Parquet."""

import base64
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.errors import UsageError
from harness.training import art, atif, grpo, sft
from harness.training.forks import Group, shared_events
from harness.training.instances import rewards
from harness.training.writers import Columns, Row
from harness.trajectory import ForkPoint, ModelCall, Trajectory

VERSION = 1  # of `grpo`, `jsonl` and `sft`, whose layouts are ours
NAMES = ("art", "grpo", "sft", "atif", "jsonl")
GROUPED = ("art", "grpo")  # a line is a group, whose rewards a trainer compares


@dataclass(frozen=True)
class Format:
    """`lines` is given each group. Unless the format is GROUPED, that is a whole instance."""

    lines: Callable[[Group], Iterator[Row]]
    columns: Columns


def named(name: str, style: sft.Style, counts: Counter[str]) -> Format:
    """Raises UsageError for an unknown name. `sft` adds to `counts` what it leaves out."""
    if name not in NAMES:
        raise UsageError(f"Unknown format {name!r}: choose from {', '.join(NAMES)}.")
    if name == "sft":
        return _sft(style, counts)
    if style != sft.Style():
        raise UsageError(
            "--prompt-completion, --demonstrate-as and --system-prompt are for --format sft."
        )
    return _FIXED[name]


def _sft(style: sft.Style, counts: Counter[str]) -> Format:
    writer = sft.Writer(style, counts)
    parts = ("prompt", "completion") if style.prompt_completion else ("messages",)
    columns: Columns = {"version": int} | {part: [object] for part in (*parts, "tools")}
    columns |= {"task": str, "env": str, "seed": int, "trial": int, "reward": float, "run": str}
    return Format(
        lambda group: ({"version": VERSION, **row} for row in writer.rows(group.trials)), columns
    )


def _art(group: Group) -> Iterator[Row]:
    if rewards(group.trials):
        line = art.group([episode for episode, _ in group.trials], group.trials[0].run["model"])
        line["metadata"] |= {"fork": group.fork.id} if group.fork else {}
        yield line


def _grpo(group: Group) -> Iterator[Row]:
    if rewards(group.trials):
        yield {"version": VERSION, **grpo.line(group)}


def _atif(group: Group) -> Iterator[Row]:
    passed: set[ForkPoint] = set()
    for episode, run in group.trials:
        if episode.prompt:
            yield atif.document(episode, run, shared_events(episode, passed))


def _jsonl(group: Group) -> Iterator[Row]:
    for episode, run in group.trials:
        kept = [
            file.model_dump()
            | {"content": None if file.content is None else base64.b64encode(file.content).decode()}
            for file in episode.files
        ]
        more = {"reward": episode.reward, "files": kept, "run": run["id"]}
        fields = episode.model_copy(update={"events": []}).model_dump(exclude={"files"})
        fields["events"] = [
            one.dump_packed if isinstance(one, ModelCall) else one.model_dump
            for one in episode.events
        ]
        yield {"version": VERSION, **fields, **more}


def _trajectory_columns() -> Columns:
    simple: dict[object, type] = {str | None: str} | {one: one for one in (str, int, float, bool)}
    fields = Trajectory.model_fields.items()
    columns: Columns = {name: simple.get(field.annotation, object) for name, field in fields}
    lists = {name: [object] for name in ("tools", "events", "files")}
    return {"version": int, **columns, **lists, "status": str, "reward": float, "run": str}


_ART: Columns = {name: [object] for name in ("trajectories", "exceptions", "logs")}
_FIXED = {
    "art": Format(_art, _ART | {"metadata": object, "metrics": object}),
    "grpo": Format(_grpo, grpo.COLUMNS),
    "atif": Format(_atif, atif.COLUMNS),
    "jsonl": Format(_jsonl, _trajectory_columns()),
}
