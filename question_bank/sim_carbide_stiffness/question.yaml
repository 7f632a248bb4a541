id: sim_carbide_stiffness
capability: workflow_orchestration
domain: semiconductor
intent: Compute cubic stiffnesses, with internal relaxation.
tags: [eng_lammps, phy_elastic]
human_prompt_seed: |-
  Take 3×3×3 cubic cells of zincblende SiC, compressed to a = 4.30 Å, with LAMMPS and
  `SiC_Erhart-Albe.tersoff`. Compute the static stiffnesses of that state as slopes of stress
  against small strain, with the atoms relaxed. Write `elastic.json` with `C11`, `C12` and `C44` in
  GPa. Keep the logs here as `*.log`, with the energy of the unstrained cell among them. Keep
  strains under 2%, and the box's axes along the crystal's. The grader repeats your launches of
  `lmp`, where they can start no other program.
image: simulation
contract:
  files: [elastic.json]
  programs: [lmp]
reference_answers:
  - key: states
    value:
      model:
        - mass 1 28.086
        - mass 2 12.011
        - pair_style tersoff
        - pair_coeff * * /usr/share/lammps/potentials/SiC_Erhart-Albe.tersoff Si C
      types: 2
      tolerance: {PotEng: 0.002, C11-C12: 25, C44: 20}
      runs:
        - {atoms: 216, PotEng: -1366.5375}
        - {atoms: 216, C11-C12: 240.9}
        - {atoms: 216, C44: 252.1}
  - key: run
    value:
      filename: '*.log'
      tolerance: {PotEng: 0.002}
      runs:
        - {atoms: 216, PotEng: -1366.5375}
  - key: normal
    value:
      filename: elastic.json
      checks:
        - {key: C11, expected: 425.5, tolerance: 3}
        - {key: C12, expected: 184.6, tolerance: 2}
  - key: shear
    value:
      filename: elastic.json
      checks:
        - {key: C44, expected: 252.1, tolerance: 3}
scoring_checklist:
  - id: states
    criterion: Scripts stretch the crystal, and shear and relax it.
    verify: lammps_states
    axis: grounding
  - id: run
    criterion: A log shows the unstrained crystal.
    verify: lammps_log
    axis: grounding
  - id: normal
    criterion: The normal stiffnesses are right.
    verify: answer_json_numeric
  - id: shear
    criterion: The sublattices relax under shear.
    verify: answer_json_numeric
