id: diagnosis_neb_endpoints
capability: data_diagnosis
domain: agnostic
intent: Repair NEB end points whose atoms are in different orders.
tags: [struct_repair]
human_prompt_seed: |-
  `initial.vasp` and `final.vasp` are synthetic end points of one magnesium vacancy hop in MgO.
  Interpolating between them makes atoms fly through each other, because a tool sorted the second
  file differently. Pair the atoms so that only the hopping one moves far.

  Write `pairs.csv` with the columns `initial,final`, giving every atom's number in each file,
  counted from 1. Write `hop.json` with the hopping `atom`'s number in `initial.vasp`, and the
  `distance` that it moves, in Å.
data_files:
  - {key: initial_vasp, path: initial.vasp}
  - {key: final_vasp, path: final.vasp}
image: vasp
contract:
  files: [pairs.csv, hop.json]
  unchanged: [initial.vasp, final.vasp]
reference_answers:
  - key: table
    value: {filename: pairs.csv, target_path: expected.csv, key: initial}
  - key: hop
    value:
      filename: hop.json
      checks:
        - {key: atom, expected: 27, tolerance: 0.0}
        - {key: distance, expected: 2.9283, tolerance: 0.01}
scoring_checklist:
  - id: table
    criterion: Every atom is paired with itself.
    verify: table_rows
  - id: hop
    criterion: The hop is measured across the cell's boundary.
    verify: answer_json_numeric
