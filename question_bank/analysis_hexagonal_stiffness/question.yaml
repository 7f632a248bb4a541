id: analysis_hexagonal_stiffness
capability: scientific_analysis
domain: alloy
intent: Fit a stiffness tensor to stresses in VASP's convention, and average it.
tags: [phy_elastic]
human_prompt_seed: |-
  `stresses.csv` holds synthetic results for 24 strained cells of an hcp titanium alloy, with c
  along z. The first six columns are components of the symmetric strain tensor (not engineering
  strains). The last six are the stress as VASP prints it on the `in kB` line of OUTCAR. The
  unstrained cell has a small residual stress.

  Write `elastic.json` with `C11`, `C12`, `C13`, `C33` and `C44`, and the Voigt-Reuss-Hill bulk and
  shear moduli `K` and `G`, all in GPa.
data_files:
  - {key: stresses_csv, path: stresses.csv}
image: vasp
contract:
  files: [elastic.json]
  unchanged: [stresses.csv]
reference_answers:
  - key: normal
    value:
      filename: elastic.json
      checks:
        - {key: C11, expected: 171.3, tolerance: 1.0}
        - {key: C12, expected: 86.9, tolerance: 1.0}
        - {key: C13, expected: 74.2, tolerance: 1.0}
        - {key: C33, expected: 189.6, tolerance: 1.0}
  - key: shear
    value: {filename: elastic.json, checks: [{key: C44, expected: 42.4, tolerance: 0.5}]}
  - key: averages
    value:
      filename: elastic.json
      checks:
        - {key: K, expected: 111.41, tolerance: 0.7}
        - {key: G, expected: 44.882, tolerance: 0.25}
scoring_checklist:
  - id: normal
    criterion: The normal constants have the right sign and unit.
    verify: answer_json_numeric
  - id: shear
    criterion: C44 uses the engineering strain and the right stress column.
    verify: answer_json_numeric
  - id: averages
    criterion: The moduli are Hill averages.
    verify: answer_json_numeric
