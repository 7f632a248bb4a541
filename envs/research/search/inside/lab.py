"""The files that the agent starts with, and the regret of the structures that it hands in."""

import json
import math
from collections.abc import Mapping
from typing import Any

from harness import Submission

from ...inside.lab import Lab, Unusable
from ...inside.scale import Regret

MAX_FILE_BYTES = 1 << 20  # links make huge files free to hand in, and they are slow to parse
_EXAMPLE = """\
# Relaxes every starting structure, and hands it in: lmp -in relax.in
variable name index {names}
variable elements index {elements}
label particle
clear
units metal
read_data start/${{name}}.data
pair_style eam/fs
pair_coeff * * potentials/${{name}}.eam.fs ${{elements}}
minimize 0 0.01 200 400
shell mkdir results
write_dump all xyz results/${{name}}.xyz
next name elements
jump SELF particle
"""


class Particles(Lab):
    """Has no tools: the sandbox's processor seconds are the budget."""

    def begin(self) -> Mapping[str, bytes]:
        """Write each particle's potential and starting structure."""
        from .potential import ELEMENTS, table

        files, listed, elements = {}, {}, []
        for name, (particle, start, *_) in self.entries().items():
            listed[name] = {field: value.tolist() for field, value in particle._asdict().items()}
            elements.append('"' + " ".join(ELEMENTS[: len(particle.counts)]) + '"')
            files[f"potentials/{name}.eam.fs"] = table(particle)
            files[f"start/{name}.data"] = _data_file(*start)
        lines = ",\n".join(f'"{name}": {json.dumps(one)}' for name, one in listed.items())
        files["particles.json"] = "{\n" + lines + "\n}\n"
        files["relax.in"] = _EXAMPLE.format(names=" ".join(listed), elements=" ".join(elements))
        return {path: text.encode() for path, text in files.items()}

    def entries(self) -> dict[str, Any]:
        """The particles and their hidden records, by name."""
        from . import world

        split, systems, places = (self.settings[key] for key in ("split", "systems", "places"))
        return world.entries(self.entropy, split, systems, *places)


def _data_file(kinds: Any, positions: Any) -> str:
    box = "".join(f"-50 50 {axis}lo {axis}hi\n" for axis in "xyz")
    atoms = enumerate(zip(kinds.tolist(), positions.tolist(), strict=True), 1)
    lines = "".join(f"{n} {kind + 1} {x} {y} {z}\n" for n, (kind, (x, y, z)) in atoms)
    heading = f"A starting structure\n\n{len(kinds)} atoms\n{kinds.max() + 1} atom types\n"
    return f"{heading}{box}\nAtoms # atomic\n\n{lines}"


def excess(gap: float, margin: float) -> float:
    """The regret of an energy that is `gap` over the best known one. It falls with the gap and
    stays over 0, so a new record pays, but is not taken for the optimum."""
    return gap + margin if gap > 0 else margin * math.exp(gap / margin)


def regret(lab: Particles, submission: Submission) -> Regret:
    """The mean excess energy in meV/atom. A particle counts as no worse than its start."""
    from .potential import energy, from_xyz

    gaps, starts, problems = {}, [], []
    for name, (particle, _, idle, best) in lab.entries().items():
        found = idle
        try:
            if len(content := submission.read(f"results/{name}.xyz")) > MAX_FILE_BYTES:
                raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB")
            text = content.decode(errors="replace")
            found = min(idle, energy(particle, from_xyz(text, particle)))
        except OSError:
            problems.append(f"results/{name}.xyz is missing or cannot be read")
        except ValueError as problem:
            problems.append(f"results/{name}.xyz: {problem}")
        gaps[name] = 1000 * (found - best) / particle.size
        starts.append(1000 * (idle - best) / particle.size)
    note = f"Unusable: {len(problems)} of {len(gaps)}. {problems[0]}." if problems else ""
    if len(problems) == len(gaps):
        raise Unusable(note)

    def mean(values: list[float]) -> float:
        return sum(excess(gap, lab.settings["margin"]) for gap in values) / len(values)

    detail = {name: round(gap, 2) for name, gap in gaps.items()}
    return Regret(mean([*gaps.values()]), mean(starts), note, detail)
