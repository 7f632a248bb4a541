id: analysis_effective_masses
capability: scientific_analysis
domain: semiconductor
intent: Get valley masses from a band given in fractional coordinates.
tags: [phy_bands]
human_prompt_seed: |-
  `band.csv` samples the synthetic conduction band of a diamond-structure semiconductor along two
  lines through one of its minima. The k-points are fractions of the reciprocal vectors of the
  primitive cell (0, a/2, a/2), (a/2, 0, a/2), (a/2, a/2, 0), with a = 5.47 Å.

  Write `masses.json` with the band-edge masses `longitudinal` and `transverse`, and the
  density-of-states mass `dos` of the whole conduction band, all equivalent valleys included. Give
  them in electron masses, to 2%.
data_files:
  - {key: band_csv, path: band.csv}
image: vasp
contract:
  files: [masses.json]
  unchanged: [band.csv]
reference_answers:
  - key: valley
    value:
      filename: masses.json
      checks:
        - {key: longitudinal, expected: 1.124, tolerance: 0.025}
        - {key: transverse, expected: 0.237, tolerance: 0.005}
  - key: dos
    value: {filename: masses.json, checks: [{key: dos, expected: 1.3148, tolerance: 0.028}]}
scoring_checklist:
  - id: valley
    criterion: The curvatures are taken in Cartesian k.
    verify: answer_json_numeric
  - id: dos
    criterion: Six valleys are counted.
    verify: answer_json_numeric
