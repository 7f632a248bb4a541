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

from harness.messages import counted, one_line, say

T = TypeVar("T")


def show(document: Any, as_json: bool, draw: Callable[[Any], None]) -> None:
    """Prints the document as JSON, or has `draw` print it for people."""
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


def table(headings: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Prints a table in which only the last column wraps."""
    columns = [Column(name, no_wrap=True) for name in headings[:-1]]
    drawn = Table(
        *columns, Column(headings[-1], overflow="fold"), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        drawn.add_row(*map(_cell, row))
    console = Console(width=None if sys.stdout.isatty() else 300)
    with console.capture() as captured:
        console.print(drawn)
    print("\n".join(line.rstrip() for line in captured.get().strip("\n").splitlines()).rstrip())


def tasks(rows: list[dict[str, Any]]) -> None:
    """Prints what `harness list` found, a task a line."""
    table(
        ["id", "env", "image", "note"], ([r["id"], r["env"], r["image"], r["skip"]] for r in rows)
    )


def cells(document: dict[str, Any]) -> None:
    """Prints the cells that a sweep would run."""
    rows = document["cells"]
    axes = [*dict.fromkeys(axis for row in rows for axis in row["axes"])]
    size, left, others = (sum(row[key] for row in rows) for key in ("episodes", "left", "others"))
    keys = ["episodes", *["left"] * (left < size), *["others"] * bool(others)]
    table([*axes, *keys], ([*map(row["axes"].get, axes), *map(row.get, keys)] for row in rows))
    rest = f", {left} left to play" if left < size else ""
    print(f"{counted(len(rows), 'cell')}, {counted(size, 'episode')}{rest}.")
    if others:
        print(f"The report also covers {counted(others, 'other episode')} that these cells hold.")


def replays(document: dict[str, Any]) -> None:
    """Prints how each replayed episode differs, and the totals."""
    rows = []
    for episode in document["episodes"]:
        notes = [
            "{what}: was {stored}, is {replayed}".format(
                **{key: one_line(value, 60) or "empty" for key, value in one.items()}
            )
            for one in episode["differences"]
        ]
        notes += [note for note in (episode["reason"], episode["unseeded"]) if note]
        rows += [[episode["task"], episode["seed"], episode["trial"], note] for note in notes]
    if rows:
        table(["task", "seed", "trial", "difference"], rows)
    sums = document["summary"]
    print(
        f"{counted(sums['replayed'], 'episode')} replayed: {sums['same']} the same, "
        f"{sums['changed_scores']} with another score, {sums['unseeded']} with an unseeded setup; "
        f"{counted(sums['errors'], 'error')}."
    )
    for reason in document["summary"]["unofficial"]:
        print(f"Unofficial: {reason}")


def verdicts(document: dict[str, Any]) -> None:
    """Prints each task's verdict and problems, and how many tasks are ok."""
    rows = document["tasks"]
    seeds: dict[tuple[str, str, str], list[str]] = {}  # seeds that fare alike share a line
    for row in rows:
        for problem in row["problems"] or [""]:
            seeds.setdefault((row["task"], row["verdict"], problem), []).append(str(row["seed"]))
    lines = (
        [task, ",".join(some) if len(some) <= 5 else f"{len(some)} seeds", verdict, problem]
        for (task, verdict, problem), some in seeds.items()
    )
    table(["task", "seeds", "verdict", "problem"], lines)
    if any("gives away" in problem for row in rows for problem in row["problems"]):
        print("\nIs a value there on purpose? Set `given: true` on its reference.")
    names, failed = {row["task"] for row in rows}, {row["task"] for row in rows if not row["ok"]}
    print(f"\n{len(names - failed)} of {len(names)} tasks are ok.")
    for reason in sorted({row["unofficial"] for row in rows if row["unofficial"]}):
        print(f"Unofficial: {reason}")


def checks(document: dict[str, Any]) -> None:
    """Prints each of the doctor's checks, and its fix."""
    for check in document["checks"]:
        print(f"{'ok' if check['ok'] else 'no':<4}{check['name']:<20}{check['detail']}")
        if check["fix"]:
            print(f"{'':<24}fix: {check['fix']}")
