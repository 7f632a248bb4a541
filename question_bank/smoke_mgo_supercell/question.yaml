id: smoke_mgo_supercell
capability: structure_construction
domain: agnostic
intent: Repeat a cell and remove one atom.
tags: [smoke, struct_build]
human_prompt_seed: |-
  `MgO.vasp` is the conventional cell of MgO, in POSCAR format. Make a 2×2×1 supercell, remove one
  oxygen atom, and save the result as `vacancy.cif`. Move no other atom.
data_files:
  - {key: mgo, path: MgO.vasp}
image: vasp
contract:
  files: [vacancy.cif]
  unchanged: [MgO.vasp]
limits: {steps: 10}
reference_answers:
  - key: supercell
    value: {filename: vacancy.cif, target_path: expected.vasp}
scoring_checklist:
  - id: supercell
    criterion: It is the 2×2×1 cell less one oxygen atom.
    verify: struct_file_matches
