id: sim_iron_vacancy
capability: workflow_orchestration
domain: alloy
intent: Compute a relaxed vacancy formation energy.
tags: [eng_lammps, phy_defect]
human_prompt_seed: |-
  Compute the vacancy formation energy of bcc iron with LAMMPS and the potential `Fe_mm.eam.fs`.
  Relax a perfect crystal of 6×6×6 cubic cells to zero pressure, remove one atom, and relax the
  atoms at that fixed volume. Keep the log of the cell with the vacancy as `vacancy.log`. Answer
  with the energy and its unit, to three decimals. The grader repeats your launches of `lmp`, where
  they can start no other program.
image: simulation
contract:
  files: [vacancy.log]
  programs: [lmp]
reference_answers:
  - key: state
    value:
      model:
        - pair_style eam/fs
        - pair_coeff * * /usr/share/lammps/potentials/Fe_mm.eam.fs Fe
      tolerance: {PotEng: 0.002, Fnorm: 0.4}
      runs:
        - {atoms: 431, PotEng: -1775.0566, Fnorm: 0}
  - key: run
    value:
      filename: vacancy.log
      tolerance: {PotEng: 0.002}
      runs:
        - {atoms: 431, PotEng: -1775.0566}
  - key: energy
    value: 1.713
    unit: eV
    tolerance: 0.003
scoring_checklist:
  - id: state
    criterion: A script relaxes the cell with the vacancy.
    verify: lammps_states
    axis: grounding
  - id: run
    criterion: The log shows the relaxed cell with the vacancy.
    verify: lammps_log
    axis: grounding
  - id: energy
    criterion: The energy is relaxed, and counts the missing atom.
    verify: answer_quantity
