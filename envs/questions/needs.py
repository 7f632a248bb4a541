"""What a question needs beyond its sandbox. Upstream's format has no field for it."""

import os
import re
from dataclasses import dataclass, field

from . import checkcif
from .criteria import Check
from .inside.calls import tool_names
from .schema import Question

ONLINE = "HARNESS_QUESTIONS_ONLINE"
_FILE_URL = re.compile(r"https?://[^\s/]+/\S+\.[A-Za-z]\w{0,5}\b", re.ASCII)
_OFFLINE = "It was written for online databases, and ran with an offline collection of structures."


@dataclass
class Needs:
    """What to add to a task's `requires`, and any reasons to skip it or call it unofficial."""

    requires: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    unofficial: str | None = None


def needs_of(question: Question, checks: list[Check], imports: list[str], foreign: bool) -> Needs:
    """`foreign`: it was written for mat-agent-bench, so its needs have to be inferred."""
    libraries = dict.fromkeys(f"python:{name.partition('.')[0]}" for name in imports)
    needs = Needs([*question.requires, *libraries])
    if any(c["verify"] == checkcif.NAME for c in checks) and not os.environ.get(checkcif.VARIABLE):
        needs.skip.append(f"It needs a service for {checkcif.NAME}: set {checkcif.VARIABLE}.")
    if not foreign:
        return needs
    for check in checks:
        given = check["parameters"]
        names = tool_names(given.get("value" if check["verify"] == "tool_called" else "tool_name"))
        if names and names.isdisjoint(("bash", "submit")):
            needs.skip.append(f"It needs the tool {min(names)} ({check['verify']}).")
    downloads = not question.data_files and _FILE_URL.search(question.human_prompt_seed)
    retrieves = question.capability == "structure_retrieval" or "meta_database" in question.tags
    if os.environ.get(ONLINE) == "1":
        needs.requires += ["network"] if downloads or retrieves else []
    elif downloads:
        needs.skip.append(f"It needs the network, as its inputs are URLs: set {ONLINE}=1.")
    elif retrieves:
        needs.unofficial = _OFFLINE
    return needs
