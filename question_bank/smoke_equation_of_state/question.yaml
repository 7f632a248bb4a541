id: smoke_equation_of_state
capability: scientific_analysis
domain: alloy
intent: Fit an equation of state and convert the modulus to GPa.
tags: [smoke, phy_eos]
human_prompt_seed: |-
  `energies.csv` holds synthetic energies of a metal at nine volumes. Fit the third-order
  Birch-Murnaghan equation of state. Write `fit.json` with the keys `V0` (Å³ per atom) and `B0` (GPa).
data_files:
  - {key: energies, path: energies.csv}
image: vasp
contract:
  files: [fit.json]
  unchanged: [energies.csv]
limits: {steps: 10}
reference_answers:
  - key: volume
    value: {filename: fit.json, checks: [{key: V0, expected: 16.48, tolerance: 0.01}]}
  - key: modulus
    value: {filename: fit.json, checks: [{key: B0, expected: 77.6, tolerance: 0.5}]}
scoring_checklist:
  - id: volume
    criterion: V0 is the volume that the data was made with.
    verify: answer_json_numeric
  - id: modulus
    criterion: B0 is the modulus that the data was made with, in GPa.
    verify: answer_json_numeric
