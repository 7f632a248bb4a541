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

_MLIP = re.compile(
    r"(?i)(?<![a-z])(?:(?P<named>mace|chgnet|m3gnet|mattersim|dpa-?\d?|orb-v\d)|u?mlips?|sevennet"
    r"|machine[- ]learn\w+[- ](?:\w+ )?(?:potential|force[- ]field)s?)(?![a-z])"
    r"|\u673a\u5668\u5b66\u4e60(?:\u52bf|\u529b\u573a)"
)
_PHONOPY = "phonopy==4.8.6"
_SEVENNET = (
    "\n\nThe sandbox has Python with pymatgen and ASE. Its one trained potential is SevenNet: "
    '`sevenn.calculator.SevenNetCalculator("7net-0")` is an ASE calculator.'
)
_RUN_NOTHING = ("input_generation", "safety_refusal")  # these only write or talk about such codes


@dataclass
class Needs:
    """What to add to a task's `requires`, and to its image and prompt, and any reasons to skip it
    or call it unofficial."""

    requires: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    unofficial: str | None = None
    image: str | None = None
    pip: list[str] = field(default_factory=list)
    note: str = ""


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
    if question.capability not in _RUN_NOTHING and not question.id.startswith("IG_"):
        _add_programs(question, needs)
    return needs


def _add_programs(question: Question, needs: Needs) -> None:
    """A potential or phonopy, if the question speaks of one."""
    prompt = question.human_prompt_seed
    words = " ".join([prompt, question.intent, *question.tags])
    if _MLIP.search(words):
        needs.image, needs.note = "mlip", _SEVENNET
        if name := next((one["named"] for one in _MLIP.finditer(prompt) if one["named"]), None):
            reason = f"It names the potential {name}, and ran with SevenNet."
            needs.unofficial = " ".join(filter(None, (needs.unofficial, reason)))
    if "phonopy" in words.lower() or (needs.image and "phonon" in words.lower()):
        needs.pip.append(_PHONOPY)
