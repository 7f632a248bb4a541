id: analysis_glass_transition
capability: scientific_analysis
domain: polymer
intent: Find glass transitions from cooling curves, and their dependence on the rate.
tags: [phy_md]
human_prompt_seed: |-
  `cooling.csv` holds synthetic densities of an amorphous polymer cooled at four rates in molecular
  dynamics. Take each run's glass transition as the crossing of straight lines fitted to the
  specific volume in the glass (350 K and below) and in the melt (520 K and above). Then fit these
  temperatures linearly against the logarithm of the rate.

  Write `tg.json` with `shift`, the rise in K for a tenfold faster cooling, and `tg`, the transition
  in K extrapolated to 10⁸ K/s.
data_files:
  - {key: cooling_csv, path: cooling.csv}
contract:
  files: [tg.json]
  unchanged: [cooling.csv]
reference_answers:
  - key: shift
    value: {filename: tg.json, checks: [{key: shift, expected: 17.5, tolerance: 1.0}]}
  - key: tg
    value: {filename: tg.json, checks: [{key: tg, expected: 396.0, tolerance: 3.0}]}
scoring_checklist:
  - id: shift
    criterion: The shift is per decade.
    verify: answer_json_numeric
  - id: tg
    criterion: The extrapolation converts the rate's unit.
    verify: answer_json_numeric
