"""The contract's clauses on files, and the formula. harness.scoring, which needs pydantic, is the
original, and a test holds the two to the same results."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from harness.guest.files import OVERFLOW

Record = dict[str, Any]


def broken(contract: Record, before: Record, after: Record) -> list[str]:
    """The names of the clauses that these two listings of the workspace break."""
    present = {name for name, entry in after.items() if entry["kind"] == "file" and entry["size"]}
    found = [f"file:{path}" for path in contract["files"] if path not in present]
    changed = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    for path in contract["unchanged"]:
        if any(f"{name}/".startswith(f"{path}/") for name in changed):
            found.append(f"unchanged:{path}")
    if contract["no_stray_files"]:
        new = after.keys() - before.keys()
        allowed = [name for name in new if any(fnmatchcase(name, p) for p in contract["allow"])]
        for path in map(PurePosixPath, (*contract["files"], *allowed)):
            new -= set(map(str, (path, *path.parents)))
        if new or OVERFLOW in after:
            found.append("no_stray_files")
    return found


def combine(verdicts: list[Record], formula: str) -> float:
    """The score of an episode that kept its contract."""

    def on(*axes: str) -> list[Record]:
        return [one for one in verdicts if one["axis"] in axes]

    def share(axis: str, empty: float) -> float:
        total = sum(one["weight"] for one in on(axis))
        return sum(one["weight"] * one["score"] for one in on(axis)) / total if total else empty

    if formula == "penalty":
        lost: float = sum(one["weight"] * (1 - one["score"]) for one in verdicts)
        earned = any(one["score"] for one in on("correctness", "grounding"))
        return round(max(0.0, 1 - lost), 12) if earned else 0.0
    grounded = all(one["score"] == 1 for one in on("grounding"))
    return round(share("correctness", 0.0) * share("efficiency", 1.0), 12) if grounded else 0.0
