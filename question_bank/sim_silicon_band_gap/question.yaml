id: sim_silicon_band_gap
capability: workflow_orchestration
domain: semiconductor
intent: Follow an SCF run with bands, and find a valley off the special points.
tags: [eng_qe, phy_bands]
human_prompt_seed: |-
  Run `scf.in` with pw.x, and keep its output as `scf.out`. With that density, compute silicon's
  bands from Γ to X, and keep that output as `bands.out`. Write `gap.json` with `gap`, the
  fundamental gap in eV; `direct_gap`, the gap at Γ in eV; and `valley`, the place of the conduction
  band's minimum as a fraction of the way from Γ to X, to within 0.02. The grader repeats your
  launches of pw.x.
data_files:
  - {key: scf_in, path: scf.in}
image: simulation
contract:
  files: [scf.out, bands.out, gap.json]
  unchanged: [scf.in]
  programs: [pw.x]
reference_answers:
  - key: run
    value:
      filename: scf.out
      tolerance: {energy: 0.0001, homo: 0.005}
      runs:
        - {energy: -15.84745644, homo: 5.8248}
  - key: gaps
    value:
      filename: gap.json
      checks:
        - {key: gap, expected: 0.515, tolerance: 0.005}
        - {key: direct_gap, expected: 2.561, tolerance: 0.005}
  - key: valley
    value:
      filename: gap.json
      checks:
        - {key: valley, expected: 0.84, tolerance: 0.03}
  - key: bands
    value:
      filename: bands.out
      runs:
        - {bands: 1, atoms: 2, ecutwfc: 20}
  - key: edges
    value:
      tolerance: {energy: 0.0001, direct_gap: 0.005, band_bottom: 0.03}
      runs:
        - {energy: -15.84745644, direct_gap: 2.561}
        - {energy: -15.84745644, band_bottom: 6.631}
scoring_checklist:
  - id: run
    criterion: The output is that of this calculation.
    verify: pw_output
    axis: grounding
  - id: gaps
    criterion: Both gaps are right.
    verify: answer_json_numeric
  - id: valley
    criterion: The valley lies short of X.
    verify: answer_json_numeric
  - id: bands
    criterion: The output is that of a run of bands.
    verify: pw_output
    axis: grounding
  - id: edges
    criterion: Bands from that density reach Γ and the valley.
    verify: pw_output
    axis: grounding
