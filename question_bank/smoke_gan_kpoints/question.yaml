id: smoke_gan_kpoints
capability: input_generation
domain: semiconductor
intent: Turn a k-point spacing into a mesh for a hexagonal cell.
tags: [smoke, eng_vasp]
human_prompt_seed: |-
  Write a Gamma-centred `KPOINTS` file for the wurtzite GaN cell in `POSCAR`. Along each reciprocal
  lattice vector (with the factor 2π), use the fewest points that keep the spacing at or below
  0.2 per Å.
data_files:
  - {key: poscar, path: POSCAR}
image: vasp
contract:
  files: [KPOINTS]
  unchanged: [POSCAR]
limits: {steps: 10}
reference_answers:
  - key: mesh
    value: {mesh: [12, 12, 7], style: gamma}
scoring_checklist:
  - id: mesh
    criterion: The mesh comes from the reciprocal vectors, not from 2π/a.
    verify: kpoints_mesh
