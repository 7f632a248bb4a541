"""Several runs side by side, as the terminal shows them."""

from typing import Any

from harness.cli.display import table
from harness.cli.figures import bracket, cost, figure, share, span, star_of, warnings
from harness.messages import counted, one_line

Row = dict[str, Any]
Line = tuple[list[str], Row, Row | None]  # a run's names, totals, and comparison with the first
_NAME_WIDTH = 36
_OTHER_SEEDS = "The seeds differ, so a generated task is paired with another instance of itself."


def sweep(document: Row) -> None:
    """Prints a row for each cell."""
    cells, axes = document["cells"], document["axes"]
    lines = [
        ([cell["axes"].get(axis, "-") for axis in axes], cell["totals"], cell["comparison"])
        for cell in cells
    ]
    _table(axes, lines)
    _notes(lines, [{"run": cell["name"]} | cell for cell in cells])
    totals = [cell["totals"] for cell in cells]
    whole = {
        key: sum(one[key] or 0 for one in totals) for key in ("unpriced_calls", "unseen_usage")
    }
    whole["cost"] = sum((cell["totals"]["cost"] or 0) + cell["lost_cost"] for cell in cells)
    limit = f" of ${document['max_cost']:g}" if document["max_cost"] else ""
    print(f"Sweep: {document['folder']}; cost {cost(whole)}{limit}.")


def runs(summary: Row, detail: bool) -> None:
    """Prints a row for each run. Two runs, or with `detail` every pair, are compared in words."""
    each, pairs = summary["runs"], summary["comparisons"]
    worded = detail or len(pairs) == 1
    first = {one["b"]: one for one in pairs if one["a"] == each[0]["run"] and not worded}
    lines: list[Line] = [
        ([run["run"], run["agent"]["name"], run["model"] or "-"], run, first.get(run["run"]))
        for run in each
    ]
    _table(["run", "agent", "model"], lines)
    _notes(lines, each)
    for pair in pairs if worded else ():
        _pair(pair, star_of(summary))
    if not worded:
        print("--detail shows each run, and compares every pair.")


def _table(names: list[str], lines: list[Line]) -> None:
    pairs = [pair for *_, pair in lines if pair]
    envs = any(totals["envs"] > 1 for _, totals, _ in lines)
    fresh = any(pair["seeds_interval"] for pair in pairs)
    rows = []
    for own, totals, pair in lines:
        star, planned = star_of(totals), totals["episodes"] + totals["unfinished"]
        row = [one_line(name, _NAME_WIDTH) for name in own]
        row += [f"{totals['scored']}/{planned}", figure(totals, star)]
        row += [share(totals, star, "mean_over_envs")] if envs else []
        row.append(cost(totals))
        if pair and pair["tasks"]:
            row.append(f"{_difference(pair)} {bracket(pair['adjusted_interval'], '+')}")
            row.append(f"{pair['adjusted_p_value']:.2g}")
            if pair["seeds_interval"]:
                row.append(bracket(pair["seeds_interval"], "+"))
        elif pair:
            row.append("-")
        rows.append(row)
    headings = [*names, "scored", "mean score [95%]", *(["over envs"] if envs else []), "cost"]
    headings += ["against the first", "p"] if pairs else []
    table([*headings, *(["on fresh seeds"] if fresh else [])], rows)


def _notes(lines: list[Line], each: list[Row]) -> None:
    pairs, totals = [pair for *_, pair in lines if pair], [one for _, one, _ in lines]
    unit = "instances" if all(one["unit"] == "instances" for one in totals) else "tasks"
    notes = [f"\nBrackets are 95% intervals over {unit}."]
    if pairs:
        notes[0] += f" Differences are paired{_corrected(pairs[0])}."
    if any(pair["seeds_interval"] for pair in pairs):
        notes.append("The last column holds for these same tasks alone.")
    if any(pair["unpaired"] or pair["changed"] for pair in pairs):
        notes.append(
            "A difference leaves out the tasks that one run lacks, or whose content differs."
        )
    if not all(pair["same_seed"] for pair in pairs):
        notes.append(_OTHER_SEEDS)
    counts = {
        k: sum(one[k] for one in totals) for k in ("errors", "undecided", "skipped", "unfinished")
    }
    if any(counts.values()):
        notes.append(
            f"{counted(counts['errors'], 'error')} ({counts['undecided']} undecided, which count "
            f"as 0), {counts['skipped']} skipped, {counts['unfinished']} unfinished. A range "
            "allows for any score of a missing episode."
        )
    notes += [f"{run['run']}: {line}" for run in each for line in warnings(run)]
    notes += sorted({f"* Unofficial: {why}" for one in totals for why in one["unofficial"]})
    print(*notes, sep="\n")


def _difference(pair: Row) -> str:
    return span(pair["difference_range"], "+.3f")


def _corrected(pair: Row) -> str:
    return f", and corrected for {pair['family']} comparisons" if pair["family"] > 1 else ""


def _pair(pair: Row, star: str) -> None:
    print(f"\n{pair['b']} against {pair['a']}:")
    if pair["tasks"]:
        a, b = (span(pair[f"mean_{side}_range"], ".3f") + star for side in "ab")
        unit = pair["unit"]
        paired = counted(pair[unit], f"paired {unit[:-1]}")
        shared = f"the shared {unit}" if pair["missing"] else paired
        print(
            f"{b} against {a} on {shared}, a difference of {_difference(pair)} "
            f"{bracket(pair['adjusted_interval'], '+')}; "
            f"better on {pair['better']}, worse on {pair['worse']}; "
            f"p = {pair['adjusted_p_value']:.2g} (paired sign-flip test{_corrected(pair)})."
        )
    else:
        print("No task was scored in both, unchanged.")
    if pair["seeds_interval"]:
        print(
            f"On fresh seeds of these same tasks it is in {bracket(pair['seeds_interval'], '+')}; "
            f"p = {pair['seeds_p_value']:.2g}, going by {pair['instances']} paired instances."
        )
    if pair["missing"] and pair["tasks"]:
        print(
            f"{counted(pair['missing'], 'episode has', 'episodes have')} no score. The ranges, the "
            "counts and p allow for any score there; the scored episodes alone give "
            f"p = {pair['p_value']:.2g}."
        )
    if not pair["same_seed"]:
        print(_OTHER_SEEDS)
    if pair["unpaired"] or pair["changed"]:
        print(
            f"Not paired: {counted(pair['unpaired'], 'task')} that only one run scored, and "
            f"{pair['changed']} whose content differs."
        )
