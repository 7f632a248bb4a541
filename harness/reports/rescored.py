"""What rescoring changed, from the marks that it left in the episodes' labels."""

from collections import Counter

from harness.reports import totals
from harness.runs.rows import Row, reward


def changes(rows: list[Row]) -> Row | None:
    """None for a run that was not rescored. The means are of episodes with both scores."""
    marked = [(row, row["labels"]["rescored"]) for row in rows if "rescored" in row["labels"]]
    if not marked:
        return None
    graded = [(row, mark) for row, mark in marked if not mark["flag"]]
    both = [row for row, mark in graded if None not in (mark["was"], reward(row))]
    old = totals.by_task(both, lambda row: row["labels"]["rescored"]["was"])
    steps = [(reward(row) or 0) - row["labels"]["rescored"]["was"] for row in both]
    listed = [
        {key: row[key] for key in ("task", "seed", "trial")} | {"score": reward(row)} | mark
        for row, mark in marked
        if mark["flag"] or mark["criteria"] or mark["was"] != reward(row)
    ]
    return {
        "raised": sum(step > 1e-12 for step in steps),
        "lowered": sum(step < -1e-12 for step in steps),
        "same": sum(abs(step) <= 1e-12 for step in steps),
        "newly_scored": sum(m["was"] is None and reward(row) is not None for row, m in graded),
        "unscored": sum(reward(row) is None for row, _ in graded),
        "unchecked": sum(bool(mark.get("unchecked")) for _, mark in graded),
        "flagged": sum(bool(mark["flag"]) for _, mark in marked),
        "mean_before": totals.mean(old.values())["mean_score"],
        "mean_after": totals.mean(totals.by_task(both).values())["mean_score"],
        "criteria": dict(Counter(name for _, mark in marked for name in mark["criteria"])),
        "episodes": listed,
    }
