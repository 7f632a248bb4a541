id: workflow_voltage_profile
capability: workflow_orchestration
domain: battery
intent: Turn orderings at many compositions into a voltage curve and a capacity.
tags: [phy_electrochemistry]
human_prompt_seed: |-
  `orderings.csv` has synthetic total energies of sodium metal and of Na-vacancy orderings in
  NaxCoO2, in cells of several sizes. Build the equilibrium voltage curve against sodium metal at 0
  K. A cell starts as NaCoO2 and is charged up to a cut-off of 3.6 V.

  Write `cathode.json` with `plateaus`, a list with the voltage of each plateau of the whole curve,
  from x = 1 to x = 0; the `capacity` reached at the cut-off, in mAh per gram of NaCoO2; and the
  `mean_voltage` over that charge.
data_files:
  - {key: orderings_csv, path: orderings.csv}
contract:
  files: [cathode.json]
  unchanged: [orderings.csv]
reference_answers:
  - key: curve
    value: {filename: cathode.json, expected: {plateaus: [2.36, 2.83, 3.41, 3.92]}, tolerance: 0.01}
  - key: charge
    value:
      filename: cathode.json
      checks:
        - {key: capacity, expected: 176.45, tolerance: 0.8}
        - {key: mean_voltage, expected: 2.8144, tolerance: 0.01}
scoring_checklist:
  - id: curve
    criterion: Only orderings on the hull make plateaus.
    verify: json_equals
  - id: charge
    criterion: The charge stops at the cut-off.
    verify: answer_json_numeric
