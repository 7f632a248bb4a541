id: batch_cycler_logs
capability: batch_processing
domain: battery
intent: Reduce cycler logs that differ in units and in sign convention.
tags: [phy_electrochemistry]
human_prompt_seed: |-
  `logs/` holds synthetic logs of cathode half-cells, from cyclers that differ in units and in the
  sign of the current. Every cell starts with a charge. `cells.csv` has the active masses.

  Write `cycling.csv` with the columns `cell,capacity,efficiency,retention`, to two decimals: the
  first discharge capacity in mAh/g, the first cycle's coulombic efficiency in per cent, and the
  last discharge capacity as a percentage of the first.
data_files:
  - {key: logs, path: logs}
  - {key: cells_csv, path: cells.csv}
contract:
  files: [cycling.csv]
  unchanged: [logs, cells.csv]
reference_answers:
  - key: table
    value: {filename: cycling.csv, target_path: expected.csv, key: cell, tolerance: 0.06}
scoring_checklist:
  - id: table
    criterion: Every cell's charge is integrated with its own units and sign.
    verify: table_rows
