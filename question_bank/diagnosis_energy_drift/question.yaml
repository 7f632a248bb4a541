id: diagnosis_energy_drift
capability: data_diagnosis
domain: alloy
intent: Choose a time step from energy conservation, across sizes and unit systems.
tags: [eng_lammps, phy_md]
human_prompt_seed: |-
  `logs/` holds synthetic LAMMPS logs of one molten alloy with different time steps, sizes and unit
  styles. Measure each run's drift as the least-squares slope of the total energy over its
  constant-energy stage. Find the longest time step whose drift is at most 0.5 meV per atom per ns
  in magnitude.

  Write `drift.json` with that `timestep` in fs and its `drift`, and with `worst`, the drift of
  largest magnitude among all the runs. Both drifts are in meV per atom per ns.
data_files:
  - {key: logs, path: logs}
contract:
  files: [drift.json]
  unchanged: [logs]
reference_answers:
  - key: choice
    value:
      filename: drift.json
      checks:
        - {key: timestep, expected: 2, tolerance: 0.0}
        - {key: drift, expected: 0.153, tolerance: 0.003}
  - key: worst
    value: {filename: drift.json, checks: [{key: worst, expected: 3.7, tolerance: 0.04}]}
scoring_checklist:
  - id: choice
    criterion: A large negative drift is not acceptable either.
    verify: answer_json_numeric
  - id: worst
    criterion: Real units are converted, in energy and in time.
    verify: answer_json_numeric
