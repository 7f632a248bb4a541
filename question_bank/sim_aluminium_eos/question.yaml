id: sim_aluminium_eos
capability: workflow_orchestration
domain: alloy
intent: Run and fit an equation of state of a metal.
tags: [eng_qe, phy_eos]
human_prompt_seed: |-
  Find the LDA equation of state of fcc aluminium with pw.x. Use the one-atom cell, `Al.pz-vbc.UPF`,
  20 Ry, Marzari-Vanderbilt smearing of 0.03 Ry, and the mesh `8 8 8 1 1 1`. Take seven lattice
  constants from 3.84 to 4.08 Å in equal steps, and keep the outputs here as `eos_*.out`. Fit the
  third-order Birch-Murnaghan equation to the total energies. Write `eos.json` with `a0` (Å) and
  `B0` (GPa). The grader repeats your launches of pw.x.
image: simulation
contract:
  files: [eos.json]
  programs: [pw.x]
reference_answers:
  - key: run
    value:
      filename: eos_*.out
      tolerance: {energy: 0.00005, volume: 0.05}
      runs:
        - {volume: 95.53, energy: -4.18682863}
        - {volume: 98.54, energy: -4.18833718}
        - {volume: 101.62, energy: -4.18917807}
        - {volume: 104.77, energy: -4.18941457}
        - {volume: 107.97, energy: -4.18910448}
        - {volume: 111.25, energy: -4.18830808}
        - {volume: 114.58, energy: -4.18707842}
  - key: length
    value: {filename: eos.json, checks: [{key: a0, expected: 3.9566, tolerance: 0.002}]}
  - key: modulus
    value:
      filename: eos.json
      checks:
        - {key: B0, expected: 83.8, tolerance: 1.5}
scoring_checklist:
  - id: run
    criterion: All seven runs are there.
    verify: pw_output
    axis: grounding
  - id: length
    criterion: The lattice constant is that of the minimum.
    verify: answer_json_numeric
  - id: modulus
    criterion: The modulus uses the volume of the cell that was run.
    verify: answer_json_numeric
