"""The files that `harness new question` writes: a small question that passes `harness verify`."""

import json
import re

from harness import UsageError

from .schema import ID

_QUESTION = """\
id: {id}
capability: scientific_analysis
domain: alloy
tags: [density]
intent: Find a crystal's density from its unit cell.  # the agent never sees this
human_prompt_seed: |-
  `cell.json` describes the cubic unit cell of a metal. Write its volume to `result.json`, as
  {{"volume_A3": NUMBER}}, and answer with its density and the unit.
data_files:  # only these enter the sandbox
  - {{key: cell, path: cell.json}}
image: shell  # vasp has pymatgen and ASE; simulation has Quantum ESPRESSO and LAMMPS
contract:  # shown to the agent; breaking a clause scores 0
  files: [result.json]
  unchanged: [cell.json]
limits: {{steps: 10}}
reference_answers:  # each key is a checklist item's id
  - key: volume
    value: {{filename: result.json, expected: {{volume_A3: 66.41}}, tolerance: 0.02}}
  - {{key: density, value: 2.699, unit: g/cm^3, tolerance: 0.005}}
scoring_checklist:
  - {{id: volume, criterion: The cell's volume is right., verify: json_equals}}
  - {{id: density, criterion: The density is right., verify: answer_quantity}}
"""
_CELL = '{"element": "Al", "a_A": 4.0495, "atoms": 4, "molar_mass_g_mol": 26.9815}\n'
_SOLUTION = """\
# The oracle runs this in the sandbox. The last line that it prints is its answer.
python3 - <<'END'
import json

cell = json.load(open("cell.json"))
volume = cell["a_A"] ** 3
json.dump({"volume_A3": volume}, open("result.json", "w"))
grams = cell["atoms"] * cell["molar_mass_g_mol"] / 6.02214076e23
print(f"{grams / (volume * 1e-24):.4f} g/cm^3")
END
"""
_WRONG = """\
# A plausible mistake, which must score below the oracle: one atom in the cell.
# The + text replaces the - text in solution.sh. A whole script works here too.
- grams = cell["atoms"] *
+ grams = 1 *
"""


def question(name: str) -> dict[str, str]:
    """{file name: text} for a question with this id. UsageError if the name cannot be one."""
    if not re.fullmatch(ID, name) or len(name) > 200:
        raise UsageError(f"{name!r} cannot be a question's id: use letters, digits, _, - and dots.")
    return {
        "question.yaml": _QUESTION.format(id=json.dumps(name, ensure_ascii=False)),
        "cell.json": _CELL,
        "solution.sh": _SOLUTION,
        "wrong.sh": _WRONG,
    }
