id: analysis_powder_pattern
capability: scientific_analysis
domain: catalysis
intent: Index a cubic pattern, refine it with a zero error, and apply Scherrer's formula.
tags: [char_xrd]
human_prompt_seed: |-
  `pattern.xy` is a synthetic powder pattern (2θ in degrees, counts) of a cubic oxide support, taken
  with a single wavelength of 1.5406 Å. The 2θ scale has a constant zero error. The peaks are
  Gaussian, the instrument alone gives a full width at half maximum of 0.20°, and there is no
  microstrain.

  Write `xrd.json` with the conventional lattice parameter `a` in Å (to 0.001), the `centring` (`P`,
  `I` or `F`), and the crystallite `size` in nm from Scherrer's formula with K = 0.9.
data_files:
  - {key: pattern_xy, path: pattern.xy}
image: vasp
contract:
  files: [xrd.json]
  unchanged: [pattern.xy]
reference_answers:
  - key: lattice
    value:
      filename: xrd.json
      checks: [{key: a, expected: 5.4237, tolerance: 0.001}, {key: centring, allowed_values: [F]}]
  - key: size
    value: {filename: xrd.json, checks: [{key: size, expected: 23.4, tolerance: 0.7}]}
scoring_checklist:
  - id: lattice
    criterion: The cell is refined together with the zero error.
    verify: answer_json_numeric
  - id: size
    criterion: The instrument's width is removed in quadrature.
    verify: answer_json_numeric
