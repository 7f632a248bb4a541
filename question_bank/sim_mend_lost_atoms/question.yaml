id: sim_mend_lost_atoms
capability: data_diagnosis
domain: alloy
intent: Mend a run that blows up for two reasons.
tags: [eng_lammps, phy_md]
human_prompt_seed: |-
  The LAMMPS run `md.in` crashed: see `failed.log`. Find the causes, in the script and in
  `nickel.data`, and mend copies so that the simulation which the script's first line describes runs
  on the crystal that was meant. Change nothing else. Keep the new log as `mended.log`. Answer with
  the last step's total energy per atom, to four decimals, and its unit. The grader repeats your
  launches of `lmp`, where they can start no other program.
data_files:
  - {key: md_in, path: md.in}
  - {key: nickel_data, path: nickel.data}
image: simulation
setup: lmp -in md.in -log failed.log >/dev/null 2>&1 || true
contract:
  files: [mended.log]
  unchanged: [md.in, nickel.data]
  programs: [lmp]
reference_answers:
  - key: states
    value:
      model:
        - pair_style eam
        - pair_coeff * * /usr/share/lammps/potentials/Ni_u3.eam
      tolerance: {PotEng: 4, TotEng: 0.02, Time: 1.0e-06}
      runs:
        - {atoms: 108, Time: 5, timestep: 0.002, TotEng: -467.127, PotEng: -473.5}
  - key: run
    value:
      filename: mended.log
      tolerance: {PotEng: 0.002, TotEng: 0.02}
      runs:
        - {atoms: 108, Step: 0, PotEng: -479.58616}
        - {atoms: 108, Step: 2500, Time: 5, TotEng: -467.127}
  - key: energy
    value: -4.3252
    unit: eV/atom
    tolerance: 0.0005
scoring_checklist:
  - id: states
    criterion: The atoms really move for 5 ps, and keep their energy.
    verify: lammps_states
    axis: grounding
  - id: run
    criterion: The crystal without its doubled atoms ran for the whole time.
    verify: lammps_log
    axis: grounding
  - id: energy
    criterion: The energy is that of the run.
    verify: answer_quantity
