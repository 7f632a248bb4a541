id: workflow_restart_plan
capability: workflow_orchestration
domain: semiconductor
intent: Work out which stages of a half-finished workflow are stale, and schedule them.
human_prompt_seed: |-
  `workflow.json` defines a made-up defect study. `history.jsonl` lists the attempts so far in the
  order they ended, with the SHA-256 that each file in `inputs/` had at the time.

  A stage must run again if its last attempt is missing or not `done`, if one of its input files has
  changed since, if a stage that it comes after has finished more recently, or if such a stage must
  itself run again. With unlimited nodes, and each stage starting as early as it can from hour 0,
  write `plan.csv` with the columns `stage,start_hour,end_hour`, for just the stages that must run.
data_files:
  - {key: workflow_json, path: workflow.json}
  - {key: history_jsonl, path: history.jsonl}
  - {key: inputs, path: inputs}
contract:
  files: [plan.csv]
  unchanged: [workflow.json, history.jsonl, inputs]
reference_answers:
  - key: table
    value: {filename: plan.csv, target_path: expected.csv, key: stage, tolerance: 0.001}
scoring_checklist:
  - id: table
    criterion: It holds every stale stage and no other, at its earliest time.
    verify: table_rows
