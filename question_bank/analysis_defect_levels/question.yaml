id: analysis_defect_levels
capability: scientific_analysis
domain: semiconductor
intent: Find the transition level of a negative-U defect.
tags: [phy_defect]
human_prompt_seed: |-
  `supercells.json` holds synthetic results, in eV, for an oxide's supercell and for the same cell
  with one oxygen vacancy in four charge states. Each `correction` is the whole finite-size term, to
  be added to that cell's energy. The oxygen chemical potential lies 1.21 eV per atom below that of
  the O2 molecule.

  Write `vacancy.json` with `formation_energy`, that of the most stable charge state when the Fermi
  level is 0.9 eV above the valence band maximum; and `level`, the lowest Fermi level in the gap at
  which the most stable charge state changes, measured from that maximum. Both are in eV.
data_files:
  - {key: supercells_json, path: supercells.json}
contract:
  files: [vacancy.json]
  unchanged: [supercells.json]
reference_answers:
  - key: formation
    value:
      filename: vacancy.json
      checks: [{key: formation_energy, expected: 0.69, tolerance: 0.01}]
  - key: level
    value: {filename: vacancy.json, checks: [{key: level, expected: 1.87, tolerance: 0.01}]}
scoring_checklist:
  - id: formation
    criterion: It includes the reservoir, the band edge and the correction.
    verify: answer_json_numeric
  - id: level
    criterion: It is the (2+/0) level, since 1+ is never stable.
    verify: answer_json_numeric
