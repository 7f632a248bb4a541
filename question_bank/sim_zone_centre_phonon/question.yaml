id: sim_zone_centre_phonon
capability: workflow_orchestration
domain: semiconductor
intent: Chain pw.x and ph.x, for an isotope.
tags: [eng_qe, phy_phonon]
human_prompt_seed: |-
  Run `scf.in` with pw.x, and keep its output as `scf.out`. Then use ph.x for a crystal of pure
  silicon-30 (29.974 u). Write `phonon.json` with `frequency`, that of the optical phonon at Γ in
  cm⁻¹, and `epsilon`, the electronic dielectric constant. The grader repeats your launches of pw.x
  and ph.x, and ph.x must give both quantities.
data_files:
  - {key: scf_in, path: scf.in}
image: simulation
contract:
  files: [scf.out, phonon.json]
  unchanged: [scf.in]
  programs: [pw.x, ph.x]
reference_answers:
  - key: run
    value:
      filename: scf.out
      tolerance: {energy: 0.0001}
      runs:
        - {ecutwfc: 16, energy: -15.83927932}
  - key: frequency
    value:
      filename: phonon.json
      checks:
        - {key: frequency, expected: 501.7, tolerance: 1}
  - key: epsilon
    value:
      filename: phonon.json
      checks:
        - {key: epsilon, expected: 13.712, tolerance: 0.03}
  - key: response
    value:
      tolerance: {energy: 0.0001, frequency_at_1u: 6, epsilon: 0.03}
      runs:
        - {energy: -15.83927932, frequency_at_1u: 2746.5}
        - {energy: -15.83927932, epsilon: 13.712}
scoring_checklist:
  - id: run
    criterion: The output is that of this calculation.
    verify: pw_output
    axis: grounding
  - id: frequency
    criterion: The frequency is for the heavy isotope.
    verify: answer_json_numeric
  - id: epsilon
    criterion: The dielectric constant is that of this mesh.
    verify: answer_json_numeric
  - id: response
    criterion: ph.x gives both quantities, with any mass.
    verify: ph_output
    axis: grounding
