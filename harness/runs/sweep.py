"""A sweep's folder: a run for each cell of a grid, and a file that lists the cells."""

import contextlib
import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pydantic

from harness import files
from harness.errors import UsageError
from harness.runs.budget import Budget
from harness.runs.cluster import Cluster
from harness.runs.database import FILE, SWEEP_FILE
from harness.runs.plan import Plan
from harness.runs.run import Run, spent
from harness.runs.store import Store

MANIFEST = SWEEP_FILE
FORMAT = 1
Cell = tuple[Mapping[str, str], Plan]  # its value on each axis, and what it runs


class Entry(pydantic.BaseModel):
    """A cell. `name` is that of its run's folder."""

    name: str = pydantic.Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.=-]*$")
    axes: dict[str, str]


class Manifest(pydantic.BaseModel):
    """The cells of the grid that was run last. The first is the baseline."""

    version: int = FORMAT
    max_cost: float | None = None
    cells: list[Entry] = pydantic.Field(min_length=1)


def read(folder: Path) -> Manifest:
    """Raises UsageError if the folder's list of cells is absent or damaged."""
    file = folder / MANIFEST
    try:
        found = json.loads(file.read_bytes())
        if (version := found["version"]) > FORMAT:
            raise UsageError(f"{file} has sweep format {version}: upgrade mat-harness to read it.")
        return Manifest.model_validate(found)
    except (OSError, ValueError, LookupError, TypeError):
        raise UsageError(f"{file} is absent or damaged: `harness sweep` writes it again.") from None


def write(folder: Path, manifest: Manifest) -> None:
    """Replaces the folder's list of cells."""
    with files.replacing(folder / MANIFEST) as file:
        file.write(manifest.model_dump_json(indent=2))


def runs_in(folders: Sequence[Path]) -> list[Path]:
    """A sweep stands for its cells. Its file, which `SWEEP/*` names beside them, is passed over."""
    found: list[Path] = []
    for one in folders:
        if (one / MANIFEST).is_file():
            found += (one / cell.name for cell in read(one).cells)
        elif one.name != MANIFEST or not any(o.parent == one.parent and o != one for o in folders):
            found.append(one)
    return found


def preview(
    cells: Sequence[Cell], out: Path | None, max_cost: float | None
) -> list[dict[str, object]]:
    """Each cell's `name`, `axes` and `Plan.preview`. Nothing is written."""
    if out:
        _refuse_run(out)
    found: list[dict[str, object]] = []
    for axes, plan in cells:
        name = cell_name(axes)
        counts = dataclasses.replace(plan, out=out and out / name, max_cost=max_cost).preview()
        found.append({"name": name, "axes": axes, **counts})
    return found


def _refuse_run(out: Path) -> None:
    if (out / FILE).exists():
        raise UsageError(f"{out} holds a run, and a sweep needs a folder of its own.")


def cell_name(axes: Mapping[str, str]) -> str:
    """It depends on nothing but the cell, so that a grid can grow and still resume."""
    named = ("model", "agent", "prompt")
    words = [axes[axis] for axis in named if axis in axes]
    words += [f"{axis}={axes[axis]}" for axis in sorted(axes) if axis not in named]
    readable = re.sub(r"[^A-Za-z0-9_.=-]+", "_", "-".join(words))[:60].lstrip(".=-")
    digest = hashlib.sha256(json.dumps(sorted(axes.items())).encode()).hexdigest()[:6]
    return f"{readable or 'cell'}-{digest}"


@contextlib.contextmanager
def opened(
    cells: Sequence[Cell], out: Path, max_cost: float | None, ray: str | None
) -> Iterator[list[Run]]:
    """Every cell's run, so that a fault in the last shows before the first is paid for.

    They share one budget, which also counts the cells that have since left the grid.
    """
    _refuse_run(out)
    entries = [Entry(name=cell_name(axes), axes=dict(axes)) for axes, _ in cells]
    with contextlib.ExitStack() as held:
        cluster = held.enter_context(Cluster(ray)) if ray else None
        runs = []
        for entry, (_, plan) in zip(entries, cells, strict=True):
            plan = dataclasses.replace(plan, out=out / entry.name, max_cost=max_cost, ray=cluster)
            runs.append(held.enter_context(plan.open()))
        budget = Budget(max_cost, sum(run.budget.spent for run in runs))
        for folder in sorted(file.parent for file in out.glob(f"*/{FILE}")):
            if folder.name not in {entry.name for entry in entries}:
                with Store(folder) as store:
                    budget.spent += spent(store)
        for run in runs:
            run.budget = budget
        write(out, Manifest(max_cost=max_cost, cells=entries))
        yield runs
