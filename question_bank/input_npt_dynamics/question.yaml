id: input_npt_dynamics
capability: input_generation
domain: agnostic
intent: Turn a physical description of an NpT run into VASP's tags and units.
tags: [eng_vasp, phy_md]
human_prompt_seed: |-
  Write the `INCAR` for molecular dynamics of fully deuterated brucite, whose cell is in `POSCAR`,
  at 4.5 GPa and a steady 650 K. Use the Langevin thermostat with Parrinello-Rahman cell dynamics,
  with a friction time of 0.125 ps for every species and 0.5 ps for the lattice. Run for 18 ps in
  steps of 0.75 fs, without symmetry, and write the positions every 30 fs.
data_files:
  - {key: poscar, path: POSCAR}
contract:
  files: [INCAR]
  unchanged: [POSCAR]
reference_answers:
  - key: ensemble
    value:
      tags:
        IBRION: 0
        MDALGO: 3
        ISIF: 3
        PSTRESS: 45
        TEBEG: 650
        TEEND: {expected: 650, default: 650}
        LANGEVIN_GAMMA: 3*8
        LANGEVIN_GAMMA_L: 2
  - key: dynamics
    value:
      tags:
        POTIM: 0.75
        NSW: 24000
        NBLOCK: 40
        ISYM: {allowed_values: [0, -1]}
        POMASS: {expected: 16.0 2.014 24.305, tolerance: 0.02}
  - key: sound
    value: {run: dynamics, optional: [KPOINTS]}
scoring_checklist:
  - id: ensemble
    criterion: Pressure is in kbar, and friction in 1/ps for each species.
    verify: incar_tags
  - id: dynamics
    criterion: The run has the right length, and deuterium the right place.
    verify: incar_tags
    axis: grounding
  - id: sound
    criterion: No other setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
