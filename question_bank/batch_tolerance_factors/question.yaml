id: batch_tolerance_factors
capability: batch_processing
domain: agnostic
intent: Screen perovskites with the right radius for each site and valence.
human_prompt_seed: |-
  For each oxide perovskite in `compounds.txt`, compute Goldschmidt's tolerance factor from the
  Shannon radii in `radii.csv`. The last metal in a formula is on the B site. Use each cation's
  coordination in the ideal cubic perovskite, sixfold oxygen, and high spin where there is a choice.
  Charge balance fixes the B valence; a fractional one is a mixture of the two nearest integers.
  Average the radii on a mixed site.

  Write `factors.csv` with the columns `formula,b_valence,tolerance_factor`, to four decimals.
data_files:
  - {key: compounds_txt, path: compounds.txt}
  - {key: radii_csv, path: radii.csv}
contract:
  files: [factors.csv]
  unchanged: [compounds.txt, radii.csv]
reference_answers:
  - key: table
    value: {filename: factors.csv, target_path: expected.csv, key: formula, tolerance: 0.0006}
scoring_checklist:
  - id: table
    criterion: Each compound uses the radii of its own sites and valences.
    verify: table_rows
