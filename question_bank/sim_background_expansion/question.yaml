id: sim_background_expansion
capability: workflow_orchestration
domain: alloy
intent: Start a run that outlasts a command, and poll it.
tags: [eng_lammps, phy_md]
human_prompt_seed: |-
  Run the LAMMPS script `npt.in` to its end, as it is, with the log `npt.log`. It takes longer than
  the 5 seconds that one command may run here. Answer with the lattice constant of the cubic cell,
  averaged over the script's second run, and its unit.
data_files:
  - {key: npt_in, path: npt.in}
image: simulation
limits: {command_seconds: 5, steps: 500}
contract:
  files: [npt.log]
  unchanged: [npt.in]
  programs: [lmp]
reference_answers:
  - key: run
    value:
      filename: npt.log
      script: npt.in
      tolerance: {PotEng: 0.01, Lx: 0.15}
      runs:
        - {atoms: 500, steps: 4000, Step: 50, PotEng: -1704.6679}
        - {atoms: 500, steps: 16000, Step: 20000, Lx: 18.37}
  - key: length
    value: 3.6734
    unit: Å
    tolerance: 0.002
scoring_checklist:
  - id: run
    criterion: The whole run is in the log.
    verify: lammps_log
    axis: grounding
  - id: length
    criterion: The average leaves out the start.
    verify: answer_quantity
