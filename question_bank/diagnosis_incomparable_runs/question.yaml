id: diagnosis_incomparable_runs
capability: data_diagnosis
domain: battery
intent: Find the runs whose energies cannot share one phase diagram.
tags: [eng_vasp]
human_prompt_seed: |-
  The made-up VASP runs in `runs/` are meant for one Li-Fe-P-O phase diagram, with `LiFePO4` as the
  standard. Each `POTCAR.spec` names PBE potentials in the order of that run's species. Some runs
  differ from the standard in one way that makes their energies incomparable; other differences are
  harmless.

  Write `audit.csv` with the columns `run,problem` and a row for every run. `problem` is `cutoff`,
  `functional` (dispersion corrections included), `potential`, `hubbard` or `none`.
data_files:
  - {key: runs, path: runs}
contract:
  files: [audit.csv]
  unchanged: [runs]
reference_answers:
  - key: table
    value: {filename: audit.csv, target_path: expected.csv, key: run}
scoring_checklist:
  - id: table
    criterion: Real differences are told from those of spelling, order and defaults.
    verify: table_rows
