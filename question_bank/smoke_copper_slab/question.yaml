id: smoke_copper_slab
capability: structure_construction
domain: catalysis
intent: Build an fcc (111) slab with a given size and vacuum.
tags: [smoke, struct_surface]
human_prompt_seed: |-
  Build a Cu(111) slab from fcc copper with a = 3.615 Å: a 2×2 repeat of the primitive surface cell,
  4 layers thick, unrelaxed. The third cell vector is normal to the surface, and leaves 15 Å between
  the top layer and the bottom layer of the next image. Save it as `slab.cif`.
image: vasp
contract:
  files: [slab.cif]
limits: {steps: 10}
reference_answers:
  - key: slab
    value: {filename: slab.cif, target_path: expected.vasp}
scoring_checklist:
  - id: slab
    criterion: The facet, size, thickness and vacuum are right.
    verify: struct_file_matches
