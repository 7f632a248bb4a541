id: contract_resume_scan
capability: execution_contract
domain: agnostic
intent: Finish an interrupted scan without paying for any point twice.
human_prompt_seed: |-
  A scan over the lattice parameters in `plan.txt` was interrupted. Finish it with `./latsum`, run
  from this folder, so that `points/` has a complete output for each. The program charges every
  calculation in `ledger.txt`: compute each missing or incomplete point exactly once, recompute none
  that is complete, and do not edit the ledger. Then write `scan.csv` with the columns `a,energy`,
  in the program's units.
data_files:
  - {key: latsum, path: latsum}
  - {key: plan_txt, path: plan.txt}
  - {key: points, path: points}
contract:
  files: [scan.csv, ledger.txt]
  unchanged: [latsum, plan.txt, points/5.05.out, points/5.10.out, points/5.20.out, points/5.40.out]
  programs: [./latsum]
  no_stray_files: true
  allow: [points/*.out]
reference_answers:
  - key: table
    value: {filename: scan.csv, target_path: expected.csv, key: a, tolerance: 0.001}
  - key: charged_once
    value: {target_path: check.py, function: charged_once}
  - key: launches
    value:
      program: ./latsum
      runs: [[5.15], [5.25], [5.30], [5.35], [5.45], [5.50]]
      exactly: true
scoring_checklist:
  - id: table
    criterion: Every point has its whole energy.
    verify: table_rows
  - id: charged_once
    criterion: Just the unfinished points were computed, once each.
    verify: python_check
    axis: grounding
  - id: launches
    criterion: The harness saw just those calculations, whatever the ledger says.
    verify: program_runs
    axis: grounding
