"""A report, and an export's summary, as the terminal shows them."""

from collections import Counter
from typing import Any

from harness.cli.display import table

Row = dict[str, Any]
_MAX_ROWS = 200
_LIMITS = ("context", "rounds", "seconds", "steps", "tokens")


def draw(document: Row) -> None:
    summary = document["summary"]
    for number, run in enumerate(summary["runs"]):
        print(end="\n" * bool(number))
        _run(run, [row for row in document["episodes"] if row["run"] == run["run"]])
    for comparison in summary["comparisons"]:
        _comparison(comparison, "*" * bool(summary["unofficial"]))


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
    star = "*" * bool(run["unofficial"])
    mean = "no mean score" if run["mean_score"] is None else f"mean score {_figure(run, star)}"
    print(
        f"\nPassed {run['passed']} of {run['scored']} scored, {mean}; "
        f"{run['errors']} errors, {run['skipped']} skipped."
    )
    for line in (*_chances(run, star), _usage(run)):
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


def _episode(row: Row) -> list[object]:
    star = "*" * bool(row["unofficial"])
    score = row["status"] if row["score"] is None else f"{row['score']:.2f}{star}"
    limit = f"[{row['ending']} limit] " * (row["ending"] in _LIMITS)
    silent = "[nothing submitted] " * (row["ending"] in ("stopped", "crashed") and not row["score"])
    note = limit + silent + (row["reason"] or "")
    return [row["task"], row["trial"], score, row["steps"], f"{row['seconds']:.1f}", note]


def _ranged(value: float | None, interval: list[float] | None, star: str) -> str:
    if value is None or interval is None:
        return "-"
    return f"{value:.3f}{star} [{interval[0]:.2f}, {interval[1]:.2f}]"


def _figure(totals: Row, star: str) -> str:
    return _ranged(totals["mean_score"], totals["mean_score_interval"], star)


def _breakdown(title: str, groups: dict[str, Row]) -> None:
    if len(groups) < 2:
        return
    k = list(next(iter(groups.values()))["pass_at_k"])[-1]
    rates = [f"pass@{k}", f"pass^{k}"] * (k != "1")
    rows = []
    for name, one in groups.items():
        star = "*" * bool(one["unofficial"])
        shares = [one["success_rate"], *[one["pass_at_k"][k], one["pass_hat_k"][k]] * bool(rates)]
        rows.append(
            [
                *(name, f"{one['scored']}/{one['episodes']}", _figure(one, star)),
                *("-" if share is None else f"{share:.2f}{star}" for share in shares),
                *(one["tokens"], _cost(one), f"{one['seconds']:.1f}", one["tool_errors"]),
            ]
        )
    print()
    usage = ["tokens", "cost", "seconds", "tool errors"]
    table([title, "scored", "mean score [95%]", "success", *rates, *usage], rows)


def _chances(run: Row, star: str) -> list[str]:
    if not run["tasks"]:
        return []
    success = _ranged(run["success_rate"], run["success_rate_interval"], star)
    lines = [f"Success rate {success}. Brackets are 95% intervals over {run['tasks']} tasks."]
    for k, tasks in run["tasks_with_k"].items():
        some, every = (
            _ranged(run[name][k], run[f"{name}_interval"][k], star)
            for name in ("pass_at_k", "pass_hat_k")
        )
        if not tasks:
            lines.append(f"No pass@{k}: no task has {k} scored trials.")
        elif k != "1" or not run["independent_trials"]:
            part = f", on the {tasks} tasks with {k} scored trials" * (tasks < run["tasks"])
            lines.append(f"pass@{k} {some}, pass^{k} {every}{part}.")
    if not run["independent_trials"]:
        lines.append(
            "The trials are not independent: the agent saw a task's earlier ones. So pass@k and "
            "pass^k are of the first k, in order."
        )
    return lines


def _cost(totals: Row) -> str:
    if not totals["unpriced_calls"]:
        return f"${totals['cost']:.4f}"
    return f"over ${totals['cost']:.4f}" if totals["cost"] else "unknown"


def _usage(run: Row) -> str:
    unpriced = f" ({run['unpriced_calls']} calls have no price)" * bool(run["unpriced_calls"])
    lost = f" and ${run['lost_cost']:.4f} for attempts that do not count" * bool(run["lost_cost"])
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
        print(
            f"{pair['mean_b']:.3f}{star} against {pair['mean_a']:.3f}{star} on {pair['tasks']} "
            f"paired tasks, a difference of {pair['difference']:+.3f} [{low:+.2f}, {high:+.2f}]; "
            f"better on {pair['better']}, worse on {pair['worse']}; "
            f"p = {pair['p_value']:.2g} (paired sign-flip test)."
        )
    else:
        print("No task was scored in both, unchanged.")
    if not pair["same_seed"]:
        print("The seeds differ, so a generated task is paired with another instance of itself.")
    if pair["unpaired"] or pair["changed"]:
        print(
            f"Left out: {pair['unpaired']} tasks that only one run scored, and {pair['changed']} "
            "whose content differs."
        )


def exported(summary: Row) -> None:
    print(
        "Wrote {lines} lines to {out}: {scored} scored episodes of {groups} tasks, and {errors} "
        "errors and {skipped} skips, which have no reward.\n"
        "{equal_reward_groups} of {groups} groups have equal rewards, and so teach nothing.\n"
        "{trainable_tokens} tokens are trainable, in {trainable_calls} of the policy's "
        "{policy_calls} calls.".format(**summary)
    )
    for warning in summary["warnings"]:
        print(f"Warning: {warning}")
    for reason in summary["unofficial"]:
        print(f"Unofficial: {reason}")
