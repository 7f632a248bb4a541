id: workflow_ionic_conductivity
capability: workflow_orchestration
domain: battery
intent: Go from wrapped trajectories to an activation energy and a conductivity.
tags: [phy_md, eng_vasp]
human_prompt_seed: |-
  `md/` holds synthetic VASP trajectories of a model lithium conductor at three temperatures. For
  each, get lithium's tracer diffusion coefficient from a straight line, with free intercept,
  through its mean squared displacement at lags from 1 to 5 ps inclusive. Average over all time
  origins, and make no drift correction. Fit ln D against 1/T without weights, and extrapolate to
  300 K.

  Write `transport.json` with `D_1000K` (that run's own value, in cm²/s), `activation_energy` (eV),
  and the Nernst-Einstein `conductivity` at 300 K (mS/cm) for a charge of +1 and a Haven ratio of 1.
data_files:
  - {key: md, path: md}
image: vasp
contract:
  files: [transport.json]
  unchanged: [md]
reference_answers:
  - key: diffusion
    value:
      filename: transport.json
      checks: [{key: D_1000K, expected: 7.9363e-05, tolerance: 1.6e-06}]
  - key: arrhenius
    value:
      filename: transport.json
      checks:
        - {key: activation_energy, expected: 0.21894, tolerance: 0.004}
        - {key: conductivity, expected: 15.264, tolerance: 0.92}
scoring_checklist:
  - id: diffusion
    criterion: The paths are unwrapped, and the frames are POTIM × NBLOCK apart.
    verify: answer_json_numeric
  - id: arrhenius
    criterion: The extrapolation and the units are right.
    verify: answer_json_numeric
