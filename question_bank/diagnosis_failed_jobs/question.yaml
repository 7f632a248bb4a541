id: diagnosis_failed_jobs
capability: data_diagnosis
domain: agnostic
intent: Triage relaxations whose exit state and warnings mislead.
tags: [eng_vasp]
human_prompt_seed: |-
  `jobs/` holds synthetic output of eight VASP relaxations that shared `INCAR`. Write `triage.csv`
  with the columns `job,outcome`, where the outcome is one of:

  - `ok`: the relaxation converged, and so did its last electronic loop;
  - `scf`: VASP ended by itself, but its last electronic loop did not converge;
  - `ionic_steps`: it ran out of ionic steps;
  - `line_search`: the optimiser aborted;
  - `memory` or `walltime`: the scheduler stopped it for that reason.
data_files:
  - {key: incar, path: INCAR}
  - {key: jobs, path: jobs}
contract:
  files: [triage.csv]
  unchanged: [INCAR, jobs]
reference_answers:
  - key: table
    value: {filename: triage.csv, target_path: expected.csv, key: job}
scoring_checklist:
  - id: table
    criterion: Each outcome follows the physics, and not the exit state.
    verify: table_rows
