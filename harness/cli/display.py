"""Tables and progress bars."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from harness.messages import one_line, say

T = TypeVar("T")
_MAX_ROWS = 200


def show(document: Any, as_json: bool, draw: Callable[[Any], None]) -> None:
    if as_json:
        print(json.dumps(document, indent=2, default=str))
    else:
        draw(document)


def progress(items: Iterable[T], total: int) -> Iterator[T]:
    """A bar on a terminal, and a line at each tenth in a log."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns()[1:2], MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        handle = bar.add_task("", total=total)
        for count, item in enumerate(items, 1):
            bar.advance(handle)
            if not console.is_terminal and count * 10 // total > (count - 1) * 10 // total:
                say(f"{count}/{total}")
            yield item


def _cell(value: object) -> Text:
    """Text from a task or an agent stays text: no markup and no terminal escapes."""
    text = "" if value is None else one_line(value, 200)
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", text))


def _table(headings: list[str], rows: Iterable[Iterable[object]]) -> None:
    columns = [Column(name, no_wrap=True) for name in headings[:-1]]
    table = Table(
        *columns, Column(headings[-1], overflow="fold"), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(width=None if sys.stdout.isatty() else 300)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().strip("\n").splitlines()).rstrip())


def results(document: dict[str, Any]) -> None:
    for run in document["summary"]["runs"]:
        rows = [row for row in document["episodes"] if row["run"] == run["run"]]
        shown = rows if len(rows) <= _MAX_ROWS else [r for r in rows if r["score"] != 1][:_MAX_ROWS]
        _table(["task", "trial", "score", "steps", "seconds", "note"], map(_episode, shown))
        if len(shown) < len(rows):
            print(f"{len(rows) - len(shown)} more episodes are not shown; --json has all.")
        mean = (
            "no mean score" if run["mean_score"] is None else f"mean score {run['mean_score']:.3f}"
        )
        star = "*" * bool(run["unofficial"])
        print(
            f"\nPassed {run['passed']} of {run['scored']} scored, {mean}{star}; "
            f"{run['errors']} errors, {run['skipped']} skipped, {run['tokens']} tokens."
        )
        for reason in run["unofficial"]:
            print(f"* Unofficial: {reason}")
        for line in sorted({_sandbox(row["sandbox"]) for row in rows if row["sandbox"]}):
            print(f"Sandbox: {line}")
        print(f"Run: {run['run']}")
    if unfinished := document["summary"]["unfinished"]:
        print(f"{unfinished} episodes have not finished; the same eval command resumes.")


def _episode(row: dict[str, Any]) -> list[object]:
    score = (
        row["status"]
        if row["score"] is None
        else f"{row['score']:.2f}{'*' * bool(row['unofficial'])}"
    )
    return [row["task"], row["trial"], score, row["steps"], f"{row['seconds']:.1f}", row["reason"]]


def _sandbox(facts: dict[str, Any]) -> str:
    limits = ", ".join(name for name, value in sorted(facts["limits"].items()) if value)
    return f"{facts['sandbox']}, {facts['root']} root; limits in force: {limits}"


def tasks(rows: list[dict[str, Any]]) -> None:
    _table(
        ["id", "env", "image", "note"], ([r["id"], r["env"], r["image"], r["skip"]] for r in rows)
    )


def replays(document: dict[str, Any]) -> None:
    rows = []
    for episode in document["episodes"]:
        notes = [
            "{what}: was {stored}, is {replayed}".format(
                **{key: one_line(value, 60) or "empty" for key, value in one.items()}
            )
            for one in episode["differences"]
        ]
        notes += [note for note in (episode["reason"], episode["unseeded"]) if note]
        rows += [[episode["task"], episode["trial"], note] for note in notes]
    if rows:
        _table(["task", "trial", "difference"], rows)
    print(
        "{replayed} episodes replayed: {same} the same, {changed_scores} with another score, "
        "{unseeded} with an unseeded setup; {errors} errors.".format(**document["summary"])
    )
    for reason in document["summary"]["unofficial"]:
        print(f"Unofficial: {reason}")


def verdicts(document: dict[str, Any]) -> None:
    rows = document["tasks"]
    lines = ([r["task"], r["verdict"], problem] for r in rows for problem in r["problems"] or [""])
    _table(["task", "verdict", "problem"], lines)
    if any("gives away" in problem for row in rows for problem in row["problems"]):
        print("\nIs a value there on purpose? Set `given: true` on its reference.")
    print(f"\n{sum(row['ok'] for row in rows)} of {len(rows)} tasks are ok.")
    for reason in sorted({row["unofficial"] for row in rows if row["unofficial"]}):
        print(f"Unofficial: {reason}")


def checks(document: dict[str, Any]) -> None:
    for check in document["checks"]:
        print(f"{'ok' if check['ok'] else 'no':<4}{check['name']:<20}{check['detail']}")
        if check["fix"]:
            print(f"{'':<24}fix: {check['fix']}")
