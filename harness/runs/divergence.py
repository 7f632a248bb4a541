"""Whether a replay is still the stored episode, so that its grade may stand for that one's."""

import re
from pathlib import PurePosixPath

from harness.messages import one_line
from harness.scoring import evidence
from harness.tasks.task import Task
from harness.trajectory import Trajectory

# Dates and times of day, as `ls -l`, `date`, `stat` and logs write them.
_CLOCK = re.compile(
    rb"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
    rb" [ \d]?\d \d\d:\d\d(?::\d\d)?|\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?"
)


def other_course(stored: Trajectory, again: Trajectory) -> str | None:
    """What makes the replay another episode altogether."""
    pairs = {
        "the prompt": (stored.prompt, again.prompt),
        "the number of steps": (len(stored.steps), len(again.steps)),
        "the ending": (stored.ending, again.ending),
        "the answer": (stored.answer, again.answer),
    }
    return next((f"{what} differs" for what, (was, now) in pairs.items() if was != now), None)


def drift(stored: Trajectory, again: Trajectory) -> str | None:
    """The first output or file that differs in more than a date and a time of day."""
    for number, pair in enumerate(zip(stored.steps, again.steps, strict=False), 1):
        was, now = (_timeless(step.observation.encode(errors="replace")) for step in pair)
        if isinstance(pair[0].action, dict) and (was != now or pair[0].images != pair[1].images):
            return f"the output of step {number} differs"
    old, new = _files(stored), _files(again)
    differing = (path for path in old | new if old.get(path) != new.get(path))
    return next((f"the file {one_line(ascii(path), 100)} differs" for path in differing), None)


def _timeless(text: bytes) -> bytes:
    return _CLOCK.sub(b"<time>", text)


def _files(trajectory: Trajectory) -> dict[str, bytes | int]:
    """One too large to keep has only its size. Python's caches hold their sources' times."""
    return {
        file.path: file.size if file.content is None else _timeless(file.content)
        for file in trajectory.files
        if "__pycache__" not in PurePosixPath(file.path).parts
    }


def verdicts(trajectory: Trajectory) -> dict[str, float]:
    """The score of each clause and criterion, or nothing if it has no score."""
    score = trajectory.score
    return {one.name: one.score for one in (*score.contract, *score.criteria)} if score else {}


def unruled(task: Task, stored: Trajectory, again: Trajectory) -> str | None:
    """A judged criterion of the replay on which the stored judge was not asked in today's words."""
    calls = (call for call in stored.model_calls if call.role == "judge")
    asked = [str(call.request["messages"][0]["content"]) for call in calls]
    ruled = {one.name: one for one in stored.score.criteria} if stored.score else {}
    for item in (item for item in task.secret.judged if item.name in verdicts(again)):
        # Without our own instructions, which come first.
        words = evidence.messages(task, item, None, 0)[0]["content"].partition("\n# The task\n")[2]
        old = ruled.get(item.name)
        blank = old and old.evidence is None and not asked  # it failed without a judge's call
        if not (old and (blank or any(words in one for one in asked))):
            return item.name
    return None
