id: build_tilt_boundary
capability: structure_construction
domain: alloy
intent: Build a periodic symmetric tilt bicrystal.
tags: [struct_interface]
human_prompt_seed: |-
  Build the Σ5 (310)[001] symmetric tilt boundary of bcc molybdenum (a = 3.147 Å) as a periodic
  bicrystal. The cell is orthogonal: a along the tilt axis, √10 a along the boundary, and 2√10 a
  normal to it. The two grains are equally thick, and are mirror images across both boundaries. Each
  boundary is a plane of atoms that the grains share, counted once. Apart from that, remove and move
  nothing, even where atoms come close. Save it as `bicrystal.cif`.
image: vasp
contract:
  files: [bicrystal.cif]
reference_answers:
  - key: structure
    value: {filename: bicrystal.cif, target_path: expected.vasp}
scoring_checklist:
  - id: structure
    criterion: Both boundaries are (310) mirror planes.
    verify: struct_file_matches
