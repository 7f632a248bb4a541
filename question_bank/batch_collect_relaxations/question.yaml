id: batch_collect_relaxations
capability: batch_processing
domain: alloy
intent: Harvest energies from restarted and interrupted relaxations.
tags: [eng_vasp]
human_prompt_seed: |-
  Each folder in `runs/` is one VASP relaxation, restarted as `OUTCAR.1`, `OUTCAR.2` and so on; some
  early parts were deleted. The files are synthetic and abridged. Judge each run by its latest part.

  Write `summary.csv` with the columns `run,energy_per_atom,converged`. The energy, in eV to five
  decimals, is the one extrapolated to zero smearing, at the last ionic step that was completed.
  `converged` is `yes` if the ionic relaxation reached its criterion, else `no`.
data_files:
  - {key: runs, path: runs}
contract:
  files: [summary.csv]
  unchanged: [runs]
reference_answers:
  - key: table
    value: {filename: summary.csv, target_path: expected.csv, key: run, tolerance: 2.0e-05}
scoring_checklist:
  - id: table
    criterion: Every run has its latest complete energy and its true state.
    verify: table_rows
