"""A report, and an export's summary, as the terminal shows them."""

from collections import Counter
from typing import Any

from harness.cli.display import table

Row = dict[str, Any]
_MAX_ROWS = 200
_MAX_VERSIONS = 5
_LIMITS = ("context", "cpu_seconds", "expired", "rounds", "seconds", "steps", "tokens")


def draw(document: Row) -> None:
    """Prints each run of a report, and then the comparisons."""
    summary = document["summary"]
    for number, run in enumerate(summary["runs"]):
        print(end="\n" if number else "")
        _run(run, [row for row in document["episodes"] if row["run"] == run["run"]])
    for comparison in summary["comparisons"]:
        _comparison(comparison, _star(summary))


def _star(figures: Row) -> str:
    return "*" if figures["unofficial"] else ""


def _run(run: Row, rows: list[Row]) -> None:
    shown = rows if len(rows) <= _MAX_ROWS else [r for r in rows if r["score"] != 1][:_MAX_ROWS]
    if shown:
        table(["task", "trial", "score", "steps", "seconds", "note"], map(_episode, shown))
    if len(shown) < len(rows):
        print(f"{len(rows) - len(shown)} more episodes are not shown; --json has all.")
    _breakdown("environment", run["by_env"])
    _breakdown("capability", run["by_capability"])
    if len(run["by_task"]) < len(rows) and len(run["by_task"]) <= _MAX_ROWS:
        _breakdown("task", run["by_task"])
    for section in run["sections"].values():
        print(f"\n{section['title']}")
        table(section["headings"], section["rows"])
        print(*section["notes"], sep="\n")
    star = _star(run)
    for line in (*_headline(run, star), *_chances(run, star), *_changes(run), _usage(run)):
        print(line)
    if cut := [f"{count} on {name}" for name, count in run["endings"].items() if name in _LIMITS]:
        print(f"Episodes that reached a limit, and were graded as they stood: {', '.join(cut)}.")
    for reason in run["unofficial"]:
        print(f"* Unofficial: {reason}")
    if formulas := Counter(row["formula"] for row in rows if row["formula"]):
        print("Formula:", ", ".join(f"{name} in {n} episodes" for name, n in formulas.items()))
    for line in sorted({_sandbox(row["sandbox"]) for row in rows if row["sandbox"]}):
        print(f"Sandbox: {line}")
    judge = run["judge"]["model"] if isinstance(run.get("judge"), dict) else None
    models = {"policy": run.get("model"), "host": run.get("host_model"), "judge": judge}
    if named := [f"{role} {name}" for role, name in models.items() if name]:
        print(f"Models: {', '.join(named)}")
    print(f"Run: {run['run']}")
    if run["unfinished"]:
        hint = "" if run.get("api") else "; the same command resumes"
        print(f"{run['unfinished']} episodes have not finished{hint}.")


def _headline(run: Row, star: str) -> list[str]:
    mean = "no mean score" if run["mean_score"] is None else f"mean score {_figure(run, star)}"
    total = run["scored"] + run["undecided"] + run["missing"]
    of = f"{total} scored" if total == run["scored"] else f"{total} episodes"
    others = f"{run['errors']} errors, {run['skipped']} skipped"
    lines = [f"\nPassed {run['passed']} of {of}, {mean}; {others}."]
    if run["missing"]:
        lines.append(
            f"{run['missing']} episodes have no score, through an error or because they have not "
            "finished. A range runs from all of them scoring 0 to all of them scoring 1."
        )
    if run["undecided"]:
        lines.append(
            f"{run['undecided']} errors are undecided: the agent may have caused them, so each "
            "counts as 0 and is not played again."
        )
    return lines


def _changes(run: Row) -> list[str]:
    lines = []
    for change in run["agent_changes"]:
        versions = [
            f"{one['digest']} in {one['episodes']} episodes (invocation "
            f"{', '.join(map(str, one['invocations']))}; mean {one['mean_score']:.3f})"
            for one in change["versions"]
        ]
        listed = "; ".join(versions[:_MAX_VERSIONS] + ["..."] * (len(versions) > _MAX_VERSIONS))
        what = ascii(change["what"])[1:-1]
        lines.append(f"Warning: the agent's {what} changed during this run: {listed}.")
    return lines


def _episode(row: Row) -> list[object]:
    star = _star(row)
    score = row["status"] if row["score"] is None else f"{row['score']:.2f}{star}"
    limit = f"[{row['ending']} limit] " * (row["ending"] in _LIMITS)
    silent = "[nothing submitted] " * (row["ending"] in ("stopped", "crashed") and not row["score"])
    undecided = "[undecided, counts as 0] " if row["undecided"] else ""
    measures = "".join(f"[{m['value']:.3g} {m['unit']}] " for m in row["measures"].values())
    note = undecided + limit + silent + measures + (row["reason"] or "")
    return [row["task"], row["trial"], score, row["steps"], f"{row['seconds']:.1f}", note]


def _span(ends: list[float], form: str) -> str:
    """One number, unless missing episodes leave a range open."""
    low, high = (format(end, form) for end in ends)
    return low if ends[0] == ends[1] else f"{low} to {high}"


def _parts(totals: Row, name: str, k: str | None) -> list[Any]:
    found = [totals[name + suffix] for suffix in ("", "_range", "_interval")]
    return found if k is None else [one[k] for one in found]


def _figure(totals: Row, star: str, name: str = "mean_score", k: str | None = None) -> str:
    value, ends, interval = _parts(totals, name, k)
    if value is None:
        return "-"
    return f"{_span(ends, '.3f')}{star} [{interval[0]:.2f}, {interval[1]:.2f}]"


def _share(totals: Row, star: str, name: str, k: str | None = None) -> str:
    value, ends, _ = _parts(totals, name, k)
    return "-" if value is None else f"{_span(ends, '.2f')}{star}"


def _breakdown(title: str, groups: dict[str, Row]) -> None:
    if len(groups) < 2:
        return
    k = list(next(iter(groups.values()))["pass_at_k"])[-1]
    rates = [f"pass@{k}", f"pass^{k}"] * (k != "1")
    rows = []
    for name, one in groups.items():
        star = _star(one)
        shares = [_share(one, star, key, k) for key in ("pass_at_k", "pass_hat_k") if rates]
        rows.append(
            [
                *(name, f"{one['scored']}/{one['episodes'] + one['unfinished']}"),
                *(_figure(one, star), _share(one, star, "success_rate"), *shares),
                *(one["tokens"], _cost(one), f"{one['seconds']:.1f}", one["tool_errors"]),
            ]
        )
    print()
    usage = ["tokens", "cost", "seconds", "tool errors"]
    table([title, "scored", "mean score [95%]", "success", *rates, *usage], rows)


def _chances(run: Row, star: str) -> list[str]:
    if not run["tasks"]:
        return []
    success, count = _figure(run, star, "success_rate"), run["tasks"]
    over = "the tasks" if run["missing"] else f"{count} tasks"
    lines = [f"Success rate {success}. Brackets are 95% intervals over {over}."]
    for k, tasks in run["tasks_with_k"].items():
        some, every = (_figure(run, star, name, k) for name in ("pass_at_k", "pass_hat_k"))
        if not tasks:
            lines.append(f"No pass@{k}: no task has {k} scored trials.")
        elif k != "1" or not run["independent_trials"]:
            part = f", on the {tasks} tasks with {k} scored trials" if tasks < count else ""
            if part and run["missing"]:
                part = f"; {run['pass_at_k'][k]:.3f} and {run['pass_hat_k'][k]:.3f}{part[1:]}"
            lines.append(f"pass@{k} {some}, pass^{k} {every}{part}.")
    if not run["independent_trials"]:
        lines.append(
            "The trials are not independent: the agent saw a task's earlier ones. So pass@k and "
            "pass^k are of the first k, in order."
        )
    return lines


def _cost(totals: Row) -> str:
    if not (totals["unpriced_calls"] or totals["unseen_usage"]):
        return f"${totals['cost']:.4f}"
    return f"over ${totals['cost']:.4f}" if totals["cost"] else "unknown"


def _usage(run: Row) -> str:
    unpriced = f" ({run['unpriced_calls']} calls have no price)" if run["unpriced_calls"] else ""
    lost_cost = run["lost_cost"]
    lost = f" and ${lost_cost:.4f} for attempts that do not count" if lost_cost else ""
    return (
        f"{run['tokens']} tokens, cost {_cost(run)}{unpriced}{lost}; {run['seconds']:.1f} s in "
        f"episodes; {run['tool_errors']} tool errors in {run['steps']} steps."
    )


def _sandbox(facts: Row) -> str:
    limits = ", ".join(name for name, value in sorted(facts["limits"].items()) if value)
    return f"{facts['sandbox']}, {facts['root']} root; limits in force: {limits}"


def _comparison(pair: Row, star: str) -> None:
    print(f"\n{pair['b']} against {pair['a']}:")
    if pair["tasks"]:
        low, high = pair["interval"]
        a, b = (_span(pair[f"mean_{side}_range"], ".3f") + star for side in "ab")
        tasks = "the shared tasks" if pair["missing"] else f"{pair['tasks']} paired tasks"
        print(
            f"{b} against {a} on {tasks}, a difference of "
            f"{_span(pair['difference_range'], '+.3f')} [{low:+.2f}, {high:+.2f}]; "
            f"better on {pair['better']}, worse on {pair['worse']}; "
            f"p = {pair['p_value']:.2g} (paired sign-flip test)."
        )
    else:
        print("No task was scored in both, unchanged.")
    if pair["missing"]:
        print(
            f"{pair['missing']} episodes have no score. The ranges allow for any score of theirs, "
            f"and the scores that bring the runs closest give p = {pair['closest_p_value']:.2g}."
        )
    if not pair["same_seed"]:
        print("The seeds differ, so a generated task is paired with another instance of itself.")
    if pair["unpaired"] or pair["changed"]:
        print(
            f"Not paired: {pair['unpaired']} tasks that only one run scored, and {pair['changed']} "
            "whose content differs."
        )
