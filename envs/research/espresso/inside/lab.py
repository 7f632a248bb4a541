"""The structures that the agent starts with, and the error of the labels that it hands in."""

import functools
import json
import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from harness import Submission

from ...inside.lab import Lab, Unusable
from ...inside.scale import Regret

if TYPE_CHECKING:
    from .pw import Label

_FORCE_UNIT = 25711.03  # meV/Å in a Ry/bohr
STRESS_WEIGHT = 5  # meV/Å for each kbar
MAX_OUTPUT_BYTES = 32 << 20  # of all the outputs, since links make huge ones free to hand in


class DataSet(Lab):
    """Has no tool and no ledger: the agent runs pw.x itself, and pays in processor seconds."""

    def begin(self) -> Mapping[str, bytes]:
        """Write the structures, and the reference input of each."""
        files = {f"inputs/{name}.in": self.input(name) for name in self.structures()}
        given = {key: self.settings[key] for key in ("cutoff", "spacing", "cpu_seconds")}
        files["structures.json"] = json.dumps(given | {"structures": self.structures()})
        return {path: content.encode() for path, content in files.items()}

    def structures(self) -> Mapping[str, Any]:
        """The structures, by name."""
        from . import world

        sizes, counts = (tuple(self.settings[key]) for key in ("sizes", "counts"))
        return world.structures(self.entropy, sizes, counts)

    def input(self, name: str) -> str:
        """The input whose result is the true label."""
        from . import pw

        cutoff, spacing = self.settings["cutoff"], self.settings["spacing"]
        return pw.reference(self.structures()[name], cutoff, spacing)


def regret(lab: DataSet, submission: Submission) -> Regret:
    """The mean label error in meV/Å, over one secretly chosen structure of each formula."""
    from . import world

    labels = handed_in(lab.structures(), submission)
    if not labels:
        raise Unusable(f"no structure has a usable label: labels.json {_fault(submission)}")
    errors, idle = {}, []
    for queue in world.queues(lab.entropy, [*lab.structures()], lab.settings["counts"]):
        for name in queue:
            if true := _calculated(lab.input(name)):
                errors[name] = error(labels.get(name), true)
                idle.append(error(None, true))
                break
        else:
            raise RuntimeError(f"pw.x gave no reference for any of {', '.join(queue)}")
    return Regret(
        sum(errors.values()) / len(errors),
        sum(idle) / len(idle),
        f"{len(labels)} of {len(lab.structures())} structures had a usable label.",
        {name: round(one, 1) for name, one in errors.items()},
    )


def error(label: "Label | None", true: "Label") -> float:
    """A label's error in meV/Å. It is never more than that of all zeros, which stand for none."""
    import numpy as np

    def size(forces: Any, stress: Any) -> float:
        force_rms, stress_rms = np.sqrt(np.mean(forces**2)), np.sqrt(np.mean(stress**2))
        return float(_FORCE_UNIT * force_rms + STRESS_WEIGHT * stress_rms)

    if label is None:
        return size(*true)
    return min(size(*true), size(label.forces - true.forces, label.stress - true.stress))


def handed_in(structures: Mapping[str, Any], submission: Submission) -> dict[str, "Label"]:
    """Each structure's entry in labels.json, or failing that the result in its file of output."""
    from . import pw

    try:
        entries = json.loads(_text(submission, "labels.json"))
    except (ValueError, RecursionError):
        entries = {}
    found, room = {}, MAX_OUTPUT_BYTES
    for name, structure in structures.items():
        atoms = len(structure["symbols"])
        label = _usable(entries.get(name), atoms) if isinstance(entries, dict) else None
        if not label and room > 0:
            room -= len(output := _text(submission, f"outputs/{name}.out"))
            if room >= 0 and (printed := pw.parsed(output)):
                label = _usable(printed._asdict(), atoms)
        if label:
            found[name] = label
    return found


def _fault(submission: Submission) -> str:
    if not (text := _text(submission, "labels.json")).strip():
        return "is missing or empty"
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return "is not JSON"
    return "has no entry of the right name and shape"


def _text(submission: Submission, path: str) -> str:
    try:
        return submission.read(path).decode(errors="replace")
    except OSError:
        return ""


def _usable(entry: Any, atoms: int) -> "Label | None":
    import numpy as np

    from .pw import Label

    try:
        label = Label(np.array(entry["forces"], float), np.array(entry["stress"], float))
    except (TypeError, KeyError, ValueError, OverflowError):
        return None
    fits = label.forces.shape == (atoms, 3) and label.stress.shape == (3, 3)
    return label if fits and all((abs(part) < 1e9).all() for part in label) else None


@functools.lru_cache(maxsize=128)  # a rehearsal grades several solvers on one instance
def _calculated(given: str) -> "Label | None":
    """The true label, or None if this input has none."""
    from . import pw

    with tempfile.TemporaryDirectory() as folder:
        output = pw.printed(given, folder)
    # An agent can leave the sandbox short of memory. If a killed run passed the turn to the next
    # structure, only the small ones would be checked.
    if not (true := pw.parsed(output)) and not pw.gave_up(output):
        raise RuntimeError("pw.x was cut short")
    return true
