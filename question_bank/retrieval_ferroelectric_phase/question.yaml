id: retrieval_ferroelectric_phase
capability: structure_retrieval
domain: semiconductor
intent: Pick the polar one of two polymorphs, in the cell asked for.
tags: [struct_collection]
human_prompt_seed: |-
  Find the ferroelectric phase of lithium niobate in the offline collection, and save its
  conventional hexagonal cell as `niobate.cif`. Write `bonds.json` with the `short` and `long` Nb-O
  bond lengths of that entry's octahedra, in Å to three decimals.
image: vasp
contract:
  files: [niobate.cif, bonds.json]
reference_answers:
  - key: cell
    value: {target_path: check.py, function: cell}
  - key: bonds
    value:
      filename: bonds.json
      checks:
        - {key: short, expected: 1.9097, tolerance: 0.002}
        - {key: long, expected: 2.0905, tolerance: 0.002}
scoring_checklist:
  - id: cell
    criterion: It is the collection's R3c cell, on hexagonal axes.
    verify: python_check
  - id: bonds
    criterion: Niobium is off centre by that entry's amount.
    verify: answer_json_numeric
