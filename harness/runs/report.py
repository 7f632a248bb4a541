"""What a run came to."""

import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.runs.store import Store


def report(folders: Sequence[Path]) -> dict[str, Any]:
    """The document that `--json` prints. Errors and skips are counted, and never averaged."""
    episodes, runs, planned = [], [], 0
    for folder in dict.fromkeys(folders):
        with Store(folder) as store:
            rows = [row | {"run": str(folder)} for row in store.episodes()]
            runs.append({"run": str(folder), **store.settings(), **_totals(rows)})
            episodes += rows
            planned += store.planned()
    summary = _totals(episodes) | {"unfinished": planned - len(episodes), "runs": runs}
    return {"summary": summary, "episodes": episodes}


def _totals(rows: list[dict[str, Any]]) -> dict[str, Any]:
    statuses = Counter(row["status"] for row in rows)
    scores = [row["score"] for row in rows if row["status"] == "scored"]
    return {
        "episodes": len(rows),
        "scored": statuses["scored"],
        "errors": statuses["error"],
        "skipped": statuses["skipped"],
        "passed": sum(score == 1 for score in scores),
        "mean_score": statistics.fmean(scores) if scores else None,
        "tokens": sum(row["tokens"] for row in rows),
        "unofficial": sorted({row["unofficial"] for row in rows if row["unofficial"]}),
    }


def exit_code(summary: dict[str, Any], strict: bool) -> int:
    return int(bool(summary["errors"] or not summary["scored"] or (strict and summary["skipped"])))
