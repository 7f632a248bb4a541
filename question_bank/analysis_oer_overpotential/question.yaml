id: analysis_oer_overpotential
capability: scientific_analysis
domain: catalysis
intent: Apply the computational hydrogen electrode to oxygen evolution.
tags: [phy_electrochemistry]
human_prompt_seed: |-
  `energies.csv` holds synthetic PBE energies, zero-point energies and entropy terms at 298 K for
  oxygen evolution on an oxide surface. The H2O row already stands for liquid water. Use the
  computational hydrogen electrode and the usual four steps (* → OH* → O* → OOH* → * + O2), with the
  whole reaction fixed at its measured 4.92 eV.

  Write `oer.json` with `steps`, the list of the four reaction free energies at 0 V against the
  reversible hydrogen electrode, in eV, and the theoretical `overpotential` in V.
data_files:
  - {key: energies_csv, path: energies.csv}
contract:
  files: [oer.json]
  unchanged: [energies.csv]
reference_answers:
  - key: steps
    value:
      filename: oer.json
      checks:
        - {key: steps.0, expected: 1.134, tolerance: 0.01}
        - {key: steps.1, expected: 1.378, tolerance: 0.01}
        - {key: steps.2, expected: 1.859, tolerance: 0.01}
        - {key: steps.3, expected: 0.549, tolerance: 0.01}
  - key: overpotential
    value: {filename: oer.json, checks: [{key: overpotential, expected: 0.629, tolerance: 0.01}]}
scoring_checklist:
  - id: steps
    criterion: The steps are free energies that add up to the measured total.
    verify: answer_json_numeric
  - id: overpotential
    criterion: It is the largest step less the equilibrium potential.
    verify: answer_json_numeric
