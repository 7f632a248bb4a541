"""A written task's test: the contract, the task's own grader, and Harbor's reward file.

Where the harness would record an error, this writes no reward, which is an error to Harbor.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import traceback
from pathlib import Path
from typing import Any

from harness.convert.inside import score, state, stop, view
from harness.errors import HarnessError
from harness.guest import files, values
from harness.tasks.grading import verdicts_of

_MAX_ANSWER_BYTES = 1 << 20


def main(folder: Path) -> None:
    """`folder` has task.json, and the grader with its reference in grader.pickle."""
    begun = state.begun()
    stop.end_agent(begun["processes"])
    stop.clear()
    task = json.loads((folder / "task.json").read_text())
    pickled = (folder / "grader.pickle").read_bytes()
    # A grader may run the agent's code. A folder that is mounted from the host is left alone.
    if folder.stat().st_dev == os.stat("/").st_dev:
        shutil.rmtree(folder)
    workdir, before = task["workdir"], begun["listing"]
    after = {} if workdir == "/" else files.listing(workdir, before)
    verdicts, broken = [], score.broken(task["contract"], before, after)
    if not broken:
        programs = bool(task["contract"]["programs"])
        seen = view.View(_answer(), workdir, files.changed(before, after), programs)
        verdicts = _verdicts(pickled, seen, task["oracle"])
    reward = score.combine(verdicts, task["formula"])
    stop.end_agent(begun["processes"])
    stop.clear()
    details = json.dumps({"score": reward, "broken": broken, "criteria": verdicts}, indent=1)
    (state.LOGS / "score.json").write_text(details)
    (state.LOGS / "reward.txt").write_text(f"{reward}\n")


def _answer() -> str | None:
    try:
        data = files.read(state.ANSWER, 0, _MAX_ANSWER_BYTES + 1)  # it follows no link
    except OSError:
        return None
    text = data.decode(errors="replace").removesuffix("\n")
    return text if len(data) <= _MAX_ANSWER_BYTES else None


def _verdicts(pickled: bytes, seen: view.View, oracle: bool) -> list[dict[str, Any]]:
    """With an `oracle`, the grader is known to work, so a failure is the agent's and scores 0."""
    grader, reference = values.load(pickled)
    try:
        found = verdicts_of(grader(seen, reference))
    except view.Unseen:
        found = []
    except (HarnessError, ImportError):
        raise
    except (Exception, SystemExit):
        if not oracle:
            raise
        traceback.print_exc()
        return []
    if unseen := sorted(seen.asked.intersection(view.UNSEEN)):
        sys.exit(f"The grader asked for the episode's {unseen[0]}, which Harbor does not record.")
    if not oracle and any(one["raised"] for one in found):
        sys.exit("A check failed, and the task has no oracle to show whose fault that is.")
    return found
