"""A report's figures as text."""

from typing import Any

from harness.messages import counted

Row = dict[str, Any]
_MAX_VERSIONS = 5


def star_of(figures: Row) -> str:
    """The mark of an unofficial score, or nothing."""
    return "*" if figures["unofficial"] else ""


def span(ends: list[float], form: str) -> str:
    """One number, unless missing episodes leave a range open."""
    low, high = (format(end, form) for end in ends)
    return low if ends[0] == ends[1] else f"{low} to {high}"


def _parts(totals: Row, name: str, k: str | None) -> list[Any]:
    found = [totals[name + suffix] for suffix in ("", "_range", "_interval")]
    return found if k is None else [one[k] for one in found]


def figure(totals: Row, star: str, name: str = "mean_score", k: str | None = None) -> str:
    """A mean or its range, with its interval."""
    value, ends, interval = _parts(totals, name, k)
    if value is None:
        return "-"
    return f"{span(ends, '.3f')}{star} {bracket(interval)}"


def bracket(interval: list[float], sign: str = "") -> str:
    """With more digits if two would make it a point, or hide on which side of 0 it ends."""
    fine = interval[1] - interval[0] < 0.02 or any(
        sign and 0 < abs(one) < 0.005 for one in interval
    )
    low, high = (
        format(one, f"{sign}.0e" if sign and 0 < abs(one) < 5e-4 else f"{sign}.{2 + fine}f")
        for one in interval
    )
    return f"[{low}, {high}]"


def share(totals: Row, star: str, name: str, k: str | None = None) -> str:
    """A rate or its range."""
    value, ends, _ = _parts(totals, name, k)
    return "-" if value is None else f"{span(ends, '.2f')}{star}"


def cost(totals: Row) -> str:
    """In dollars, as far as it is known."""
    if not (totals["unpriced_calls"] or totals["unseen_usage"]):
        return f"${totals['cost']:.4f}"
    return f"over ${totals['cost']:.4f}" if totals["cost"] else "unknown"


def warnings(run: Row) -> list[str]:
    """A line for each way in which the agent changed during the run."""
    lines = []
    for change in run["agent_changes"]:
        versions = [
            f"{one['digest']} in {counted(one['episodes'], 'episode')} (invocation "
            f"{', '.join(map(str, one['invocations']))}; mean {one['mean_score']:.3f})"
            for one in change["versions"]
        ]
        listed = "; ".join(versions[:_MAX_VERSIONS] + ["..."] * (len(versions) > _MAX_VERSIONS))
        what = ascii(change["what"])[1:-1]
        lines.append(f"Warning: the agent's {what} changed during this run: {listed}.")
    return lines
