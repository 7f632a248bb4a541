"""A sweep's table, for the terminal and for the pages."""

from collections.abc import Sequence
from pathlib import Path

from harness.reports import comparison, report, run_cache
from harness.runs import sweep
from harness.runs.rows import Row
from harness.runs.store import Store


def is_sweep(folder: Path) -> bool:
    """Whether `harness sweep` has written to this folder."""
    return (folder / sweep.MANIFEST).is_file()


def report_on(folders: Sequence[Path], ks: Sequence[int] = ()) -> Row:
    """`report.report`, where a sweep stands for its cells. One alone also gives its `table`."""
    runs = sweep.runs_in(folders)
    if len(folders) > 1 or not is_sweep(folders[0]):
        return report.report(runs, ks)
    return report.report(runs, ks, baseline=runs[0]) | {"sweep": table(folders[0])}


def table(folder: Path) -> Row:
    """{"folder", "axes", "baseline", "max_cost", "cells"}. It works while the sweep is going.

    `axes` are those on which the cells differ. A cell has its `name`, its `run` folder, its `axes`,
    its `totals`, its `lost_cost` and `agent_changes`, and its `comparison` with the baseline, which
    is the first cell and has None.
    """
    manifest = sweep.read(folder)
    states = [run_cache.current(folder / cell.name) for cell in manifest.cells]
    first = states[0]
    cells: list[Row] = []
    for cell, state in zip(manifest.cells, states, strict=True):
        pair = None
        if cells:
            hashes = comparison.versions(first.identities, state.identities)
            pair = comparison.compare(first.everything, state.everything, *hashes, len(states) - 1)
        with Store(folder / cell.name) as store:
            lost = store.lost_cost()
        own: Row = {"name": cell.name, "run": str(folder / cell.name), "axes": cell.axes}
        own |= {"totals": state.totals, "lost_cost": lost, "agent_changes": state.agent_changes}
        cells.append(own | {"comparison": pair})
    axes = dict.fromkeys(axis for cell in manifest.cells for axis in cell.axes)
    varied = [axis for axis in axes if len({cell.axes.get(axis) for cell in manifest.cells}) > 1]
    return {
        "folder": str(folder),
        "axes": varied or ["agent"],
        "baseline": manifest.cells[0].name,
        "max_cost": manifest.max_cost,
        "cells": cells,
    }
