"""A report, as the terminal shows it."""

from collections import Counter
from typing import Any

from harness.cli import comparisons
from harness.cli.display import table
from harness.cli.figures import bracket, cost, figure, share, star_of, warnings
from harness.messages import counted

Row = dict[str, Any]
_SHORT_ROWS, _MAX_ROWS = 20, 200  # of a table, without and with --detail
_SHORT_REASONS = 3
_RESCORED = ("raised", "lowered", "same", "newly_scored", "unscored", "flagged", "unchecked")
_LIMITS = (
    "context",
    "cpu_seconds",
    "expired",
    "max_tokens",
    "rounds",
    "seconds",
    "steps",
    "tokens",
)


def draw(document: Row, detail: bool = False) -> None:
    """Prints one run, or a table of several. With `detail`, each of those is printed too."""
    summary, alone = document["summary"], len(document["summary"]["runs"]) == 1
    for run in summary["runs"] if detail or (alone and "sweep" not in document) else ():
        _run(run, [row for row in document["episodes"] if row["run"] == run["run"]], detail)
        print(end="" if alone else "\n")
    if "sweep" in document:
        comparisons.sweep(document["sweep"])
    elif not alone:
        comparisons.runs(summary, detail)
    changes = [run["rescored"] for run in summary["runs"] if run["rescored"]]
    if changes and not detail and ("sweep" in document or not alone):
        sums = {key: sum(one[key] for one in changes) for key in _RESCORED}
        print(f"Rescored: {_changes(sums)}")


def _tables(run: Row, rows: list[Row], detail: bool) -> None:
    most = _MAX_ROWS if detail else _SHORT_ROWS
    shown = rows if len(rows) <= most else [r for r in rows if r["score"] != 1][: most * detail]
    if shown:
        seeded = any(row["instance"] for row in rows)
        headings = ["task", *["seed"] * seeded, "trial", "score", "steps", "seconds", "note"]
        table(headings, (_episode(row, seeded) for row in shown))
    if detail and len(shown) < len(rows):
        more = counted(len(rows) - len(shown), "more episode is", "more episodes are")
        print(f"{more} not shown; --json has all.")
    _breakdown("environment", run["by_env"])
    if detail:
        _breakdown("capability", run["by_capability"])
    if len(run["by_task"]) <= most and (len(run["by_task"]) < len(rows) if detail else not shown):
        _breakdown("task", run["by_task"])
    if not shown:
        reasons = Counter((r["status"], r["reason"]) for r in rows if r["status"] != "scored")
        if lines := [[n, *why] for why, n in reasons.most_common(_SHORT_REASONS)]:
            print()
            table(["episodes", "status", "commonest reasons"], lines)


def _measures(means: list[Row]) -> None:
    if rows := [
        [one["criterion"], f"{one['mean']:.4g}", one["unit"], one["episodes"], one["unmeasured"]]
        for one in means
    ]:
        print()
        table(["measure", "mean", "unit", "episodes", "unmeasured"], rows)


def _run(run: Row, rows: list[Row], detail: bool) -> None:
    _tables(run, rows, detail)
    _measures(run["mean_measures"][: _MAX_ROWS if detail else _SHORT_ROWS])
    for section in run["sections"].values():
        print(f"\n{section['title']}")
        table(section["headings"], section["rows"])
        print(*section["notes"], sep="\n")
    star = star_of(run)
    for line in (*_headline(run, star), *_chances(run, star), *warnings(run), _usage(run)):
        print(line)
    if cut := [f"{count} on {name}" for name, count in run["endings"].items() if name in _LIMITS]:
        print(f"Episodes that reached a limit, and were graded as they stood: {', '.join(cut)}.")
    if run["rescored"]:
        _rescored(run["rescored"], run["rescored_from"], detail)
    if run["cut_replies"]:
        replies = counted(run["cut_replies"], "reply was", "replies were")
        print(f"{replies} cut off by max_tokens or a content filter.")
    if run["dropped_history"]:
        episodes = counted(run["dropped_history"], "episode")
        print(f"In {episodes} the context overflowed, and the agent dropped history to go on.")
    for reason in run["unofficial"]:
        print(f"* Unofficial: {reason}")
    if formulas := Counter(row["formula"] for row in rows if row["formula"]):
        uses = (f"{name} in {counted(n, 'episode')}" for name, n in formulas.items())
        print("Formula:", ", ".join(uses))
    for line in sorted({_sandbox(row["sandbox"]) for row in rows if row["sandbox"]}):
        print(f"Sandbox: {line}")
    judge = run["judge"]["model"] if isinstance(run.get("judge"), dict) else None
    models = {"policy": run.get("model"), "host": run.get("host_model"), "judge": judge}
    if named := [f"{role} {name}" for role, name in models.items() if name]:
        print(f"Models: {', '.join(named)}")
    more = " (--detail shows each episode)" if len(rows) > _SHORT_ROWS and not detail else ""
    print(f"Run: {run['run']}{more}")
    if run["unfinished"]:
        hint = "" if run.get("api") else "; the same command resumes"
        print(f"{counted(run['unfinished'], 'episode has', 'episodes have')} not finished{hint}.")


def _changes(counts: Row) -> str:
    """Every episode is in just one of the first line's counts."""
    text = (
        f"{counted(counts['raised'], 'score')} rose, {counts['lowered']} fell and "
        f"{counted(counts['same'], 'is', 'are')} the same; "
        f"{counted(counts['newly_scored'], 'episode')} got a first score, "
        f"{counted(counts['unscored'], 'still has', 'still have')} none, and "
        f"{counted(counts['flagged'], 'is', 'are')} flagged."
    )
    if counts["unchecked"]:
        text += (
            f"\nWarning: for {counted(counts['unchecked'], 'episode')}, the old run did not record "
            "the input files, setup, tools and hidden state. The new scores hold only if those "
            "are unchanged."
        )
    return text


def _rescored(changes: Row, source: str, detail: bool) -> None:
    print(f"\nRescored from {source}: {_changes(changes)}")
    if changes["raised"] or changes["lowered"]:
        before, after = changes["mean_before"], changes["mean_after"]
        print(f"Where both have a score, the mean went from {before:.3f} to {after:.3f}.")
    rows = [
        [
            *(one[key] for key in ("task", "seed", "trial")),
            *("-" if one[key] is None else f"{one[key]:.2f}" for key in ("was", "score")),
            one["flag"] or ", ".join(one["criteria"]),
        ]
        for one in changes["episodes"][: _MAX_ROWS if detail else _SHORT_ROWS // 2]
    ]
    if rows:
        table(["task", "seed", "trial", "was", "is", "what changed"], rows)
    if left := len(changes["episodes"]) - len(rows):
        print(f"{counted(left, 'more is', 'more are')} not shown; --json has all.")
    print()


def _headline(run: Row, star: str) -> list[str]:
    mean = "no mean score" if run["mean_score"] is None else f"mean score {figure(run, star)}"
    total = run["scored"] + run["undecided"] + run["missing"]
    of = f"{total} scored" if total == run["scored"] else counted(total, "episode")
    others = f"{counted(run['errors'], 'error')}, {run['skipped']} skipped"
    lines = [f"\nPassed {run['passed']} of {of}, {mean}; {others}."]
    if run["missing"]:
        lines.append(
            f"{counted(run['missing'], 'episode has', 'episodes have')} no score, through an error "
            "or an unfinished run. A range runs from all of them scoring 0 to all scoring 1."
        )
    if run["undecided"]:
        lines.append(
            f"{counted(run['undecided'], 'error is', 'errors are')} undecided: the agent may be "
            "the cause, so each counts as 0 and is not played again."
        )
    return lines


def _episode(row: Row, seeded: bool) -> list[object]:
    star = star_of(row)
    score = row["status"] if row["score"] is None else f"{row['score']:.2f}{star}"
    limit = f"[{row['ending']} limit] " * (row["ending"] in _LIMITS)
    stopped = row["ending"] in ("stopped", "crashed") and row["env"] != "harbor"  # takes no answer
    silent = "[nothing submitted] " * (stopped and not row["score"])
    undecided = "[undecided, counts as 0] " if row["undecided"] else ""
    measures = "".join(
        f"[{m['value']:.3g} {m['unit']}".rstrip() + "] " for m in row["measures"].values()
    )
    note = undecided + limit + silent + measures + (row["reason"] or "")
    which = [row["task"], row["seed"]] if seeded else [row["task"]]
    return [*which, row["trial"], score, row["steps"], f"{row['seconds']:.1f}", note]


def _breakdown(title: str, groups: dict[str, Row]) -> None:
    if len(groups) < 2:
        return
    k = list(next(iter(groups.values()))["pass_at_k"])[-1]
    rates = [f"pass@{k}", f"pass^{k}"] * (k != "1")
    rows = []
    for name, one in groups.items():
        star = star_of(one)
        shares = [share(one, star, key, k) for key in ("pass_at_k", "pass_hat_k") if rates]
        rows.append(
            [
                *(name, f"{one['scored']}/{one['episodes'] + one['unfinished']}"),
                *(figure(one, star), share(one, star, "success_rate"), *shares),
                *(_tokens(one), cost(one), f"{one['seconds']:.1f}", one["tool_errors"]),
            ]
        )
    print()
    usage = ["tokens", "cost", "seconds", "tool errors"]
    table([title, "scored", "mean score [95%]", "success", *rates, *usage], rows)


def _chances(run: Row, star: str) -> list[str]:
    if not run["tasks"]:
        return []
    success, count = figure(run, star, "success_rate"), run["tasks"]
    unit = run["unit"]
    over = f"the {unit}" if run["missing"] else counted(run[unit], unit[:-1])
    lines = [f"Success rate {success}. Brackets are 95% intervals over {over}."]
    if run["envs"] > 1:
        lines.append(f"Mean over {run['envs']} environments {figure(run, star, 'mean_over_envs')}.")
    if interval := run["seeds_interval"]:
        lines.append(
            f"On fresh seeds of these same tasks the mean score is in {bracket(interval)}, going "
            f"by {run['instances']} instances."
        )
    for k, tasks in run["tasks_with_k"].items():
        some, every = (figure(run, star, name, k) for name in ("pass_at_k", "pass_hat_k"))
        if not tasks:
            lines.append(f"No pass@{k}: no task has {k} scored trials.")
        elif k != "1" or not (run["independent_trials"] or run["forked"]):
            part = (
                f", on the {counted(tasks, 'task')} with {k} scored trials" if tasks < count else ""
            )
            if part and run["missing"]:
                part = f"; {run['pass_at_k'][k]:.3f} and {run['pass_hat_k'][k]:.3f}{part[1:]}"
            lines.append(f"pass@{k} {some}, pass^{k} {every}{part}.")
    if run["forked"]:
        lines.append(
            f"The trials are not independent: {counted(run['forked'], 'is a fork', 'are forks')}, "
            "with first steps in common. pass@k and pass^k are of k drawn from those stored."
        )
    elif not run["independent_trials"]:
        lines.append(
            "The trials are not independent: the agent saw a task's earlier ones. So pass@k and "
            "pass^k are of the first k, in order."
        )
    return lines


def _tokens(totals: Row) -> object:
    return "unknown" if totals["tokens"] is None else totals["tokens"]


def _usage(run: Row) -> str:
    calls = counted(run["unpriced_calls"], "call has", "calls have")
    unpriced = f" ({calls} no price)" if run["unpriced_calls"] else ""
    tokens = "Tokens unknown" if run["tokens"] is None else f"{run['tokens']} tokens"
    lost_cost = run["lost_cost"]
    lost = f" and ${lost_cost:.4f} for attempts that do not count" if lost_cost else ""
    return (
        f"{tokens}, cost {cost(run)}{unpriced}{lost}; {run['seconds']:.1f} s in "
        f"episodes; {counted(run['tool_errors'], 'tool error')} in {counted(run['steps'], 'step')}."
    )


def _sandbox(facts: Row) -> str:
    limits = ", ".join(name for name, value in sorted(facts["limits"].items()) if value)
    return f"{facts['sandbox']}, {facts['root']} root; limits in force: {limits}"
