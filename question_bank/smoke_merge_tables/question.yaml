id: smoke_merge_tables
capability: batch_processing
domain: agnostic
intent: Merge two tables so that the later measurement wins.
tags: [smoke]
human_prompt_seed: |-
  `monday.csv` and `friday.csv` list measured band gaps. Write `gaps.csv` with the same header and
  one row for each sample, sorted by sample. Where a sample was measured on both days, keep
  Friday's row. Copy the numbers exactly as they are written.
data_files:
  - {key: monday, path: monday.csv}
  - {key: friday, path: friday.csv}
contract:
  files: [gaps.csv]
  unchanged: [monday.csv, friday.csv]
limits: {steps: 10}
reference_answers:
  - key: table
    value: {filename: gaps.csv, target_path: expected.csv}
scoring_checklist:
  - id: table
    criterion: The table has the right rows in the right order.
    verify: text_file_equals
