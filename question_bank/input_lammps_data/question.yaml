id: input_lammps_data
capability: input_generation
domain: agnostic
intent: Write a triclinic, charged LAMMPS data file from a rotated cell.
tags: [eng_lammps]
human_prompt_seed: |-
  Write `quartz.data`, a LAMMPS data file for a 2×2×2 repeat of the α-quartz cell in `quartz.vasp`.
  It is for `units metal` and `atom_style charge`, and needs a restricted triclinic box (with an `xy
  xz yz` line) and a `Masses` section. Type 1 is silicon, with a charge of +2.4. Type 2 is oxygen,
  with the charge that makes the cell neutral. The sandbox's `lmp` must be able to read it.
data_files:
  - {key: quartz_vasp, path: quartz.vasp}
image: simulation
contract:
  files: [quartz.data]
  unchanged: [quartz.vasp]
reference_answers:
  - key: data
    value:
      filename: quartz.data
      target_path: quartz.vasp
      repeat: [2, 2, 2]
      atom_style: charge
      types: [Si, O]
      charges: [2.4, -1.2]
scoring_checklist:
  - id: data
    criterion: LAMMPS reads the same crystal, of the same hand, with the right types and charges.
    verify: lammps_data
