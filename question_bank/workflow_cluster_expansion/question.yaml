id: workflow_cluster_expansion
capability: workflow_orchestration
domain: alloy
intent: Fit a pair cluster expansion, and predict orderings that it was not trained on.
tags: [phy_thermo]
human_prompt_seed: |-
  `sites.txt` has the periodic cell and the 108 sites of an fcc supercell. Each row of
  `training.csv` puts A or B on those sites, in order, and gives a synthetic total energy. Fit a
  cluster expansion with the empty, point, nearest-neighbour pair and second-neighbour pair terms.

  Use it to predict the mixing energy, relative to pure A and pure B and in meV per atom, of three
  50:50 alloys in the infinite crystal. Write `mixing.json` with `L10` (the CuAu ordering), `L11`
  (the CuPt ordering) and `random`.
data_files:
  - {key: sites_txt, path: sites.txt}
  - {key: training_csv, path: training.csv}
image: vasp
contract:
  files: [mixing.json]
  unchanged: [sites.txt, training.csv]
reference_answers:
  - key: random
    value: {filename: mixing.json, checks: [{key: random, expected: -48.3, tolerance: 0.5}]}
  - key: ordered
    value:
      filename: mixing.json
      checks:
        - {key: L10, expected: -75.2, tolerance: 0.5}
        - {key: L11, expected: -40.2, tolerance: 0.5}
scoring_checklist:
  - id: random
    criterion: The random alloy has no pair correlations.
    verify: answer_json_numeric
  - id: ordered
    criterion: Both orderings have the right correlations.
    verify: answer_json_numeric
