id: analysis_phonon_thermodynamics
capability: scientific_analysis
domain: agnostic
intent: Normalise a phonon density of states and integrate harmonic thermodynamics.
tags: [phy_phonon]
human_prompt_seed: |-
  `phonon_dos.dat` is a synthetic phonon density of states of a fluorite-type crystal AX2, in
  arbitrary units. In the harmonic approximation, per mole of formula units, write `thermo.json`
  with the `zero_point_energy` in kJ/mol, and the `heat_capacity` (constant volume) and vibrational
  `entropy` at 300 K in J/(mol K).
data_files:
  - {key: phonon_dos_dat, path: phonon_dos.dat}
contract:
  files: [thermo.json]
  unchanged: [phonon_dos.dat]
reference_answers:
  - key: zero_point
    value:
      filename: thermo.json
      checks: [{key: zero_point_energy, expected: 15.585, tolerance: 0.08}]
  - key: thermal
    value:
      filename: thermo.json
      checks:
        - {key: heat_capacity, expected: 62.599, tolerance: 0.3}
        - {key: entropy, expected: 67.197, tolerance: 0.3}
scoring_checklist:
  - id: zero_point
    criterion: The zero-point energy counts nine modes.
    verify: answer_json_numeric
  - id: thermal
    criterion: The thermal properties use Bose statistics.
    verify: answer_json_numeric
