id: build_adsorbed_co
capability: structure_construction
domain: catalysis
intent: Tell the hcp hollow from the fcc one, and freeze a slab's base.
tags: [struct_surface]
human_prompt_seed: |-
  `slab.vasp` is a Pt(111) slab. Put one CO molecule upright, carbon down, in an hcp hollow of its
  upper face, with Pt-C bonds of 2.11 Å and a C-O bond of 1.19 Å. Move no platinum atom. Save it as
  `POSCAR`, with the species in the order Pt, C, O, and with selective dynamics that fixes the two
  lowest layers and frees all else.
data_files:
  - {key: slab_vasp, path: slab.vasp}
image: vasp
contract:
  files: [POSCAR]
  unchanged: [slab.vasp]
reference_answers:
  - key: structure
    value: {filename: POSCAR, target_path: expected.vasp}
  - key: frozen
    value: {species: [Pt, C, O], counts: [16, 1, 1], fixed: 8}
  - key: face
    value: {target_path: check.py, function: frozen_base}
scoring_checklist:
  - id: structure
    criterion: CO stands over an atom of the second layer, at the right height.
    verify: struct_file_matches
  - id: frozen
    criterion: The two lowest layers are fixed. This is needed, but earns nothing alone.
    verify: poscar_sites
    axis: grounding
  - id: face
    criterion: CO is not on the frozen face.
    verify: python_check
    axis: grounding
