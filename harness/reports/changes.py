"""What an agent changed between a run's episodes, where no check before the run could see it."""

from collections import defaultdict
from statistics import fmean

from harness.runs.rows import Row, reward

_FIRST_REQUEST = "first request to the model (its prompt or settings)"


def agent_changes(rows: list[Row]) -> list[Row]:
    """[{"what", "versions": [{"digest", "invocations", "episodes", "mean_score"}]}]"""
    inputs: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    openings: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if reward(row) is not None:
            for name, digest in row["agent_inputs"].items():
                inputs[name][digest].append(row)
            if row["opening"]:
                openings[row["opening"][0]][row["opening"][1]].append(row)
    found = {what: versions for what, versions in inputs.items() if len(versions) > 1}
    changed: dict[str, list[Row]] = defaultdict(list)
    for versions in filter(_differs_by_invocation, openings.values()):
        for digest, some in versions.items():
            changed[digest] += some
    if changed:
        found[_FIRST_REQUEST] = changed
    return [
        {"what": what, "versions": sorted(map(_version, versions.items()), key=_first)}
        for what, versions in found.items()
    ]


def _differs_by_invocation(versions: dict[str, list[Row]]) -> bool:
    """An agent whose requests differ within an invocation, by a date say, has not changed."""
    pairs = {(row["invocation"], digest) for digest, rows in versions.items() for row in rows}
    return len(versions) > 1 and len(pairs) == len({invocation for invocation, _ in pairs})


def _version(item: tuple[str, list[Row]]) -> Row:
    digest, rows = item
    return {
        "digest": digest,
        "invocations": sorted({row["invocation"] for row in rows}),
        "episodes": len(rows),
        "mean_score": fmean(reward(row) or 0 for row in rows),
    }


def _first(version: Row) -> list[int]:
    return list(version["invocations"])
