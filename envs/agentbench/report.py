"""The suite's section of a report: each headline metric beside the paper's."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from harness.reports import totals
from harness.runs.rows import is_missing, reward

Row = dict[str, Any]


class Member(NamedTuple):
    """An environment's headline metric, its splits' sizes, and the paper's figures."""

    metric: str
    sizes: dict[str, int]
    divisor: float | None = None
    gpt_4: float | None = None
    gpt_35: float | None = None


# Tables 2 and 3 of the paper: gpt-4-0613 and gpt-3.5-turbo-0613 on the test splits.
MEMBERS = {
    "os": Member("success rate", {"dev": 26, "test": 144}, 10.8, 42.4, 32.6),
    "db": Member("success rate, by category", {"dev": 60, "test": 300}, 13.0, 32.0, 36.7),
    "kg": Member("answer F1", {"dev": 20, "test": 150}, 13.9, 58.8, 25.9),
    "card_game": Member("wins and damage", {"dev": 12, "test": 20}, 12.0, 74.5, 33.7),
    "ltp": Member("game progress", {"dev": 20, "test": 50}, 3.5, 16.6, 10.5),
    "alfworld": Member("success rate", {"dev": 20, "test": 50}, 13.0, 78.0, 16.0),
    "webshop": Member("reward", {"dev": 80, "test": 200}, 30.7, 61.1, 64.1),
    "mind2web": Member("step success rate", {"dev": 100, "test": 100}, 11.6, 29.0, 20.0),
    "avalon": Member("win rate", {"dev": 20}),
}
DIVISORS = {name: member.divisor for name, member in MEMBERS.items() if member.divisor}
_HEADINGS = ["Environment", "Metric", "Scored", "This run", "GPT-4", "GPT-3.5", "Not comparable"]


def overall(headlines: Mapping[str, float]) -> float:
    """From the eight headline metrics, each on a scale of 0 to 100."""
    return fmean(headlines[name] / divisor for name, divisor in DIVISORS.items())


def section(run: Row, episodes: list[Row]) -> Row | None:
    """The section for this run, or None if it has no episode of the suite's splits."""
    found = {}
    for name, member in MEMBERS.items():
        own = [
            row for row in (*episodes, *run.get("unfinished_episodes", ())) if row["env"] == name
        ]
        for split, rows in sorted(totals.grouped(own, lambda row: [_split(row)]).items()):
            if split in (*member.sizes, "demo"):
                found[f"{name}:{split}"] = _result(name, split, rows, run)
    if not found:
        return None
    tests = {name: found.get(f"{name}:test") for name in DIVISORS}
    official = {name: one["headline"] for name, one in tests.items() if one and not one["gaps"]}
    lacking = [name for name in DIVISORS if name not in official]
    score = None if lacking else overall(official)
    broken = {row["task"]: why for row in episodes if (why := row["labels"].get("broken"))}
    table = [_line(key, one) for key, one in found.items()]
    if score is not None:
        table.append(["overall", "weighted mean", "", f"{score:.2f}", "4.01", "2.32", ""])
    return {
        "title": "AgentBench v0.2",
        "headings": _HEADINGS,
        "rows": table,
        "notes": _notes(found, lacking, broken),
        "environments": found,
        "overall": score,
        "broken": broken,
    }


def _split(row: Row) -> str:
    """An episode that never started has no labels, and only its id can tell."""
    words = row["task"].replace("std", "test").split("-")
    guess = next((word for word in words if word in ("dev", "test", "demo")), "")
    return str(row["labels"].get("split", guess))


def _percent(rows: list[Row], value: Callable[[Row], float]) -> float:
    return 100 * float(totals.mean(totals.by_task(rows, value).values())["mean_score"])


def _rates(name: str, rows: list[Row], missing: float) -> dict[str, float]:
    """Only the database has categories, and each counts the same."""
    parts = totals.grouped(
        rows, lambda r: [r["labels"].get("category", "") if name == "db" else ""]
    )
    if len(parts) > 1 and all(map(is_missing, unknown := parts.get("", []))):  # it could be in any
        parts = {part: some + unknown for part, some in parts.items() if part}
    return {
        part: _percent(some, lambda row: missing if is_missing(row) else reward(row) or 0)
        for part, some in parts.items()
    }


def _result(name: str, split: str, rows: list[Row], run: Row) -> Row:
    """An undecided episode counts as 0 in every metric."""
    scored = [row for row in rows if reward(row) is not None]
    rates, ranged = _rates(name, scored, 0), [r for r in rows if r["status"] != "skipped"]
    metrics = {part: rate for part, rate in rates.items() if part}
    for metric in dict.fromkeys(key for row in scored for key in row["criteria"]):
        some = [row for row in scored if metric in row["criteria"] or row["score"] is None]
        some = [row | {"it": row["criteria"].get(metric, 0)} for row in some]
        metrics[metric] = _percent(some, lambda row: row["it"])
    tasks, size = len({row["task"] for row in scored}), MEMBERS[name].sizes.get(split)
    errors = sum(row["status"] == "error" for row in rows)
    gaps = {
        f"{split} split": split != "test",
        "incomplete": bool(size) and (tasks != size or len(scored) < len(rows)),
        "tool calls": run.get("protocol") != "agentbench",
        "temperature": bool(run.get("model"))
        and run["agent"].get("arguments", {}).get("temperature") != 0,
        "stand-in": any(row["labels"].get("stand_in") for row in scored),
        "heuristic host": name == "ltp" and any("host_model" not in r["labels"] for r in scored),
        "dependent trials": any(row["dependent"] for row in scored),
    }
    return {
        "headline": fmean(rates.values()) if rates else None,
        "range": [fmean(_rates(name, ranged, end).values()) for end in (0, 1)] if rates else None,
        "metrics": metrics,
        "tasks": tasks,
        "size": size,
        "errors": errors,
        "skipped": len(rows) - len(ranged),
        "unfinished": sum(row["status"] == "unfinished" for row in rows),
        "gaps": [gap for gap, holds in gaps.items() if holds],
    }


def _line(key: str, result: Row) -> list[str]:
    member = MEMBERS[key.partition(":")[0]]
    figures = (result["headline"], member.gpt_4, member.gpt_35)
    count = f"{result['tasks']} of {result['size']}" if result["size"] else str(result["tasks"])
    count += "".join(f", {result[k]} {k}" for k in ("errors", "skipped", "unfinished") if result[k])
    shown = ["-" if figure is None else f"{figure:.1f}" for figure in figures]
    if result["range"] and result["range"][0] != result["range"][1]:
        shown[0] = "{:.1f} to {:.1f}".format(*result["range"])
    return [key, member.metric, count, *shown, ", ".join(result["gaps"])]


def _notes(found: dict[str, Row], lacking: list[str], broken: dict[str, str]) -> list[str]:
    notes = ["The paper's figures are for the test splits, with its own prompts and images."]
    if lacking:
        notes.append(
            "No overall score: it needs each whole test split, on official data and with "
            f"--protocol agentbench. That is lacking for {', '.join(lacking)}."
        )
    for key, result in found.items():
        if len(result["metrics"]) > 1:
            figures = (f"{name} {value:.1f}" for name, value in result["metrics"].items())
            part = ", of the scored episodes alone" if len(set(result["range"])) > 1 else ""
            notes.append(f"{key}{part}: {', '.join(figures)}.")
    tasks = defaultdict(list)
    for task, why in broken.items():
        tasks[why].append(task)
    return notes + [f"Broken, and counted: {', '.join(ids)}. {why}" for why, ids in tasks.items()]
