id: build_epitaxial_strain
capability: structure_construction
domain: semiconductor
intent: Strain a cubic crystal coherently on a (111) substrate.
tags: [phy_elastic]
human_prompt_seed: |-
  A germanium film grows coherently on Si(111), with a(Si) = 5.431 Å. Strain the primitive cell in
  `Ge.vasp` as in that film: it matches silicon in the (111) plane, and is free of stress along the
  normal. Use linear elasticity, with strains measured from germanium's own lattice and C11 = 128.5,
  C12 = 48.3 and C44 = 66.8 GPa. Keep the fractional coordinates. Save the two-atom cell as
  `strained.vasp`.
data_files:
  - {key: ge_vasp, path: Ge.vasp}
image: vasp
contract:
  files: [strained.vasp]
  unchanged: [Ge.vasp]
reference_answers:
  - key: structure
    value:
      filename: strained.vasp
      target_path: expected.vasp
      ltol: 0.001
      angle_tol: 0.1
      stol: 0.005
scoring_checklist:
  - id: structure
    criterion: The normal strain is that of the (111) orientation.
    verify: struct_file_matches
