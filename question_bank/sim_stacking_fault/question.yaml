id: sim_stacking_fault
capability: workflow_orchestration
domain: alloy
intent: Build one intrinsic stacking fault in a periodic cell.
tags: [eng_lammps, phy_defect]
human_prompt_seed: |-
  Compute the intrinsic stacking fault energy of copper with LAMMPS and `Cu_mishin1.eam.alloy`, at a
  = 3.615 Å. Use a fully periodic cell of 18 (111) planes of 16 atoms that holds exactly one fault,
  and relax the atoms with the cell fixed. Keep the log of the faulted cell as `fault.log`. Answer
  with the energy per area, to three figures, and its unit. The grader repeats your launches of
  `lmp`, where they can start no other program.
image: simulation
contract:
  files: [fault.log]
  programs: [lmp]
reference_answers:
  - key: state
    value:
      model:
        - pair_style eam/alloy
        - pair_coeff * * /usr/share/lammps/potentials/Cu_mishin1.eam.alloy Cu
      tolerance: {PotEng: 0.002, Fnorm: 0.4, Volume: 2}
      runs:
        - {atoms: 288, PotEng: -1019.3318, Fnorm: 0, Volume: 3401.4}
  - key: run
    value:
      filename: fault.log
      tolerance: {PotEng: 0.002}
      runs:
        - {atoms: 288, PotEng: -1019.3318}
  - key: energy
    value: 44.4
    unit: mJ/m^2
    tolerance: 0.5
scoring_checklist:
  - id: state
    criterion: A script relaxes the faulted cell.
    verify: lammps_states
    axis: grounding
  - id: run
    criterion: The log shows the relaxed, faulted cell.
    verify: lammps_log
    axis: grounding
  - id: energy
    criterion: The energy is that of one fault.
    verify: answer_quantity
