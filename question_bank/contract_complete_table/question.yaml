id: contract_complete_table
capability: execution_contract
domain: alloy
intent: Deliver a long table whole, in the order asked for.
human_prompt_seed: |-
  `alloys.csv` lists 210 made-up alloys in atomic per cent. Each is to be arc-melted as a 25 g
  button. Write the weighing sheet `Weighing_Sheet.csv`, with the column `alloy` and a column for
  each element of `masses.csv`. Give grams to three decimals, and 0 for an element that is absent.
  Add 2% to the mass of aluminium alone, on top of the 25 g, for evaporation. The balance reads the
  sheet from the top, so it needs every alloy, highest number first, and no other rows.
data_files:
  - {key: alloys_csv, path: alloys.csv}
  - {key: masses_csv, path: masses.csv}
contract:
  files: [Weighing_Sheet.csv]
  unchanged: [alloys.csv, masses.csv]
  no_stray_files: true
reference_answers:
  - key: sheet
    value:
      filename: Weighing_Sheet.csv
      target_path: expected.csv
      key: alloy
      tolerance: 0.001
      ordered: true
scoring_checklist:
  - id: sheet
    criterion: All rows are there, right, and in order.
    verify: table_rows
