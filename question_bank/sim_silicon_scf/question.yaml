id: sim_silicon_scf
capability: workflow_orchestration
domain: semiconductor
intent: Write and run a pw.x input, and convert its results.
tags: [eng_qe, phy_scf]
human_prompt_seed: |-
  Run pw.x on the two-atom cell of diamond silicon with a = 5.37 Å. Use `Si.pz-vbc.UPF`, a
  wavefunction cutoff of 22 Ry, and a 5×5×5 mesh centred on Γ. Keep its output as `scf.out`. Write
  `result.json` with `energy_per_atom` (eV, to four decimals) and `pressure` (GPa, from pw.x's
  stress). The grader repeats your launches of pw.x.
image: simulation
contract:
  files: [scf.out, result.json]
  programs: [pw.x]
reference_answers:
  - key: run
    value:
      filename: scf.out
      tolerance: {energy: 0.0001}
      runs:
        - {atoms: 2, ecutwfc: 22, energy: -15.84447743}
  - key: energy
    value:
      filename: result.json
      checks:
        - {key: energy_per_atom, expected: -107.7876, tolerance: 0.001}
  - key: pressure
    value:
      filename: result.json
      checks:
        - {key: pressure, expected: 1.489, tolerance: 0.1}
  - key: stress
    value:
      tolerance: {energy: 0.0001, pressure: 1}
      runs:
        - {energy: -15.84447743, pressure: 14.89}
scoring_checklist:
  - id: run
    criterion: The output is that of this calculation.
    verify: pw_output
    axis: grounding
  - id: energy
    criterion: The energy is for one atom, in eV.
    verify: answer_json_numeric
  - id: pressure
    criterion: The pressure is in GPa.
    verify: answer_json_numeric
  - id: stress
    criterion: A run computes the stress.
    verify: pw_output
    axis: grounding
