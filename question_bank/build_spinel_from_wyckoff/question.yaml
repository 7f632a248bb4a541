id: build_spinel_from_wyckoff
capability: structure_construction
domain: agnostic
intent: Build a crystal from Wyckoff positions in the right origin choice.
tags: [struct_symmetry]
human_prompt_seed: |-
  A refinement of gahnite, ZnAl2O4, reports space group Fd-3m and a = 8.086 Å, with Zn on 8a (1/8,
  1/8, 1/8), Al on 16d (1/2, 1/2, 1/2) and O on 32e (x, x, x), x = 0.2642. Save a primitive cell of
  it as `gahnite.vasp`, in POSCAR format.
image: vasp
contract:
  files: [gahnite.vasp]
reference_answers:
  - key: structure
    value: {filename: gahnite.vasp, target_path: expected.vasp}
scoring_checklist:
  - id: structure
    criterion: It is the 14-atom normal spinel.
    verify: struct_file_matches
