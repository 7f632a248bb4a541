id: sim_vacancy_migration
capability: workflow_orchestration
domain: alloy
intent: Find the saddle point of a vacancy jump.
tags: [eng_lammps, phy_defect]
human_prompt_seed: |-
  Compute the barrier for a vacancy's nearest-neighbour jump in copper, with LAMMPS and
  `Cu_mishin1.eam.alloy`. Use 5×5×5 cubic cells with a fixed at 3.615 Å. Keep the logs here as
  `*.log`: they must show the potential energy of the relaxed vacancy and that of the relaxed saddle
  point. Answer with the barrier and its unit, to three decimals. The grader repeats your launches
  of `lmp`, where they can start no other program.
image: simulation
contract:
  programs: [lmp]
reference_answers:
  - key: states
    value:
      model:
        - pair_style eam/alloy
        - pair_coeff * * /usr/share/lammps/potentials/Cu_mishin1.eam.alloy Cu
      tolerance: {PotEng: 0.003, Fnorm: 0.4, Volume: 1}
      runs:
        - {atoms: 499, PotEng: -1765.2959, Fnorm: 0, Volume: 5905.2}
        - {atoms: 499, PotEng: -1764.6074, Fnorm: 0, Volume: 5905.2}
  - key: run
    value:
      filename: '*.log'
      tolerance: {PotEng: 0.003}
      runs:
        - {atoms: 499, PotEng: -1765.2959}
        - {atoms: 499, PotEng: -1764.6074}
  - key: barrier
    value: 0.6885
    unit: eV
    tolerance: 0.004
scoring_checklist:
  - id: states
    criterion: Scripts reach the relaxed vacancy and the saddle point.
    verify: lammps_states
    axis: grounding
  - id: run
    criterion: The logs show both relaxed states.
    verify: lammps_log
    axis: grounding
  - id: barrier
    criterion: The neighbours relax at the saddle.
    verify: answer_quantity
