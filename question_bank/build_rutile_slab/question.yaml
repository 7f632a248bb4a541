id: build_rutile_slab
capability: structure_construction
domain: catalysis
intent: Cut the one stoichiometric, non-polar termination of rutile (110).
tags: [struct_surface]
human_prompt_seed: |-
  From the rutile cell in `TiO2.vasp`, build an unrelaxed 1×1 (110) slab with four planes of
  titanium. It must be stoichiometric and have no dipole, with rows of bridging oxygen on both
  faces. The third cell vector is normal to the surface, and leaves 13 Å between the outermost atoms
  of neighbouring images, measured along it. Save it as `slab.cif`.
data_files:
  - {key: tio2_vasp, path: TiO2.vasp}
image: vasp
contract:
  files: [slab.cif]
  unchanged: [TiO2.vasp]
reference_answers:
  - key: structure
    value: {filename: slab.cif, target_path: expected.vasp}
scoring_checklist:
  - id: structure
    criterion: The facet, termination, thickness and vacuum are right.
    verify: struct_file_matches
