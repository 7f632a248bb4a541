"""The episodes that did not pass, grouped by why."""

import functools
import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field

from harness.reports.run_cache import RunState
from harness.runs.rows import Row
from harness.server.ui.explain import ENDINGS
from harness.server.ui.memo import remembered
from harness.server.ui.pages import Visitor

# What differs between two messages of one kind: quoted text, ids and numbers.
_PARTICULARS = re.compile(
    r"""(?<![\w(])(?:'[^']*'|"[^"]*")|\b(?=[a-f]*\d)[0-9a-f]{8,}\b"""
    r"|(?<![\w.])-?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?"
)
_READ_CHARACTERS = 200
_UNDECIDED = "Undecided, so it counts as 0."


@dataclass
class Cause:
    """An error, a skip, an early ending or a criterion, with the episodes that it stands for."""

    kind: str
    name: str
    attempts: set[int] = field(default_factory=set)
    tasks: set[str] = field(default_factory=set)
    messages: Counter[str] = field(default_factory=Counter)

    @property
    def summary(self) -> str:
        """The name, and for a criterion its commonest message, since an id says little."""
        if self.kind != "criterion" or not self.messages:
            return self.name
        return f"{self.name}: {self.messages.most_common(1)[0][0]}"

    @property
    def key(self) -> str:
        """Names it in an address."""
        named = f"{self.kind} {self.name}".encode(errors="replace")
        return hashlib.sha256(named).hexdigest()[:10]


def reason(row: Row, visitor: Visitor) -> str:
    """Why an episode did not pass, as far as this visitor may know."""
    said = _said(row, visitor)
    return f"{_UNDECIDED} {said}".strip() if row["undecided"] else said


def _said(row: Row, visitor: Visitor) -> str:
    hidden = row["undecided"] and not visitor.trusted
    return "" if hidden else visitor.reason(row["status"], row["reason"]) or ""


def grouped(state: RunState, visitor: Visitor) -> list[Cause]:
    """The commonest first. Each episode that did not pass is under exactly one."""
    return remembered(state, ("causes", visitor.trusted), lambda: _grouped(state, visitor))


def _grouped(state: RunState, visitor: Visitor) -> list[Cause]:
    found: dict[tuple[str, str], Cause] = {}
    for row in state.episodes:
        if row["status"] == "scored" and row["score"] == 1:
            continue
        said = _said(row, visitor)[:_READ_CHARACTERS]
        kind, name, message = _classified(row["status"], row["ending"], said)
        if row["undecided"]:
            name = f"{name} (undecided: counts as 0)" if said else _UNDECIDED
        cause = found.get((kind, name)) or found.setdefault((kind, name), Cause(kind, name))
        cause.attempts.add(row["attempt"])
        cause.tasks.add(row["task"])
        if message:
            cause.messages[message] += 1
    return sorted(found.values(), key=lambda cause: -len(cause.attempts))


@functools.lru_cache(maxsize=1 << 15)
def _classified(status: str, ending: str | None, said: str) -> tuple[str, str, str]:
    """Kind, name and message. An episode that was cut short fails its criteria for that reason."""
    line = said.strip().partition("\n")[0]
    if status != "scored":
        name = _general(line)
        return status, name or "No reason was recorded", "" if name == line else line
    if ending in ENDINGS:
        return "ending", ENDINGS[ending].name, _general(line)
    name, _, message = line.partition(": ")
    return "criterion", name or "No criterion gave credit", _general(message)


def _general(message: str) -> str:
    return _PARTICULARS.sub("…", message)
