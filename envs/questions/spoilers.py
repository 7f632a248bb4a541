"""Ways to ruin a right file and leave it looking right, which `harness verify` tries.

Each takes the task, and the path and bytes of a file that the oracle wrote. It returns the ruined
file, or None where it does not apply. Files that the question does not ask for are left alone.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from harness import Task
from harness.images.mattools.inside import incar
from harness.tasks.task import Spoiler

from . import distortions, mirror

Tags = dict[str, str]


def _asked_for(task: Task, path: str) -> bool:
    name = re.escape(PurePosixPath(path).name)
    named = re.search(rf"(?<![\w.-]){name}(?![\w-]|\.\w)", task.prompt)
    return bool(named) or path in task.contract.files or path in task.files


def _spoil(
    edit: Callable[[Task, str, str], str | None], task: Task, path: str, data: bytes
) -> bytes | None:
    text = _asked_for(task, path) and edit(task, path, data.decode("latin-1"))
    return text.encode("latin-1") if text else None


def _incar(choose: Callable[[Tags], Tags], task: Task, path: str, text: str) -> str | None:
    """Set the tags that `choose` returns, given those that are there."""
    if "INCAR" not in PurePosixPath(path).name.upper():
        return None
    tags = {tag: given[0] for tag, given in incar.parse(text).items()}
    changes = choose(tags)
    return "".join(f"{k} = {v}\n" for k, v in (tags | changes).items()) if changes else None


def _frozen_ions(tags: Tags) -> Tags:
    moving = tags.get("NSW", "0") != "0" and tags.get("IBRION", "0") in ("0", "1", "2", "3")
    return {"POTIM": "0"} if moving else {}


def _loose_forces(tags: Tags) -> Tags:
    relaxing = tags.get("NSW", "0") != "0" and tags.get("IBRION") in ("1", "2", "3")
    return {"EDIFFG": "-100"} if relaxing else {}


def _cancelled_u(tags: Tags) -> Tags:
    dudarev = incar.logical(tags.get("LDAU", "")) and "LDAUU" in tags
    return {"LDAUJ": tags["LDAUU"]} if dudarev and tags.get("LDAUTYPE", "2") == "2" else {}


def _namelist(group: str, settings: Tags, task: Task, path: str, text: str) -> str | None:
    """Set variables in one namelist of a pw.x input."""
    if not re.search(r"(?i)&system\b", text) or not re.search(rf"(?i)&{group}\b", text):
        return None
    for name in settings:
        text = re.sub(rf"(?i)\b{name}\s*=\s*[^,\s/]+[ \t]*,?", "", text)
    lines = "".join(f"\n  {name} = {value}" for name, value in settings.items())
    return re.sub(rf"(?i)&{group}\b", lambda found: f"{found[0]}{lines}\n", text, count=1)


def _no_pair_forces(task: Task, path: str, text: str) -> str | None:
    script = re.search(r"(?m)^\s*pair_style\s", text) and not text.startswith("LAMMPS (")
    start = re.search(r"(?m)^[ \t]*(run|minimize)\s", text)
    if not (script and start):
        return None
    return f"{text[: start.start()]}neigh_modify exclude group all all\n{text[start.start() :]}"


def _set(tags: Tags, given: Tags) -> Tags:
    return tags


_EDITS: dict[str, Callable[[Task, str, str], str | None]] = {
    "incar_one_scf_step": partial(_incar, partial(_set, {"NELM": "1"})),
    "incar_loose_scf": partial(_incar, partial(_set, {"EDIFF": "10"})),
    "incar_wide_smearing": partial(_incar, partial(_set, {"ISMEAR": "0", "SIGMA": "5"})),
    "incar_low_cutoff": partial(_incar, partial(_set, {"ENCUT": "30"})),
    "incar_frozen_ions": partial(_incar, _frozen_ions),
    "incar_loose_forces": partial(_incar, _loose_forces),
    "incar_cancelled_u": partial(_incar, _cancelled_u),
    "pw_one_scf_step": partial(
        _namelist, "electrons", {"electron_maxstep": "1", "scf_must_converge": ".false."}
    ),
    "pw_loose_scf": partial(_namelist, "electrons", {"conv_thr": "10"}),
    "pw_charged_cell": partial(_namelist, "system", {"tot_charge": "-6"}),
    "lammps_no_pair_forces": _no_pair_forces,
    "mirror_image": mirror.other_hand,
    "strained_cell": distortions.strained_cell,
    "moved_atom": distortions.moved_atom,
    "coarse_mesh": distortions.coarse_mesh,
    "scaled_numbers": distortions.scaled_numbers,
}
SPOILERS: dict[str, Spoiler] = {name: partial(_spoil, edit) for name, edit in _EDITS.items()}
SPOILERS["answer_scaled"] = distortions.scaled_answer
