id: analysis_hull_distance
capability: scientific_analysis
domain: battery
intent: Place a ternary compound on the convex hull of its chemical system.
tags: [phy_thermo]
human_prompt_seed: |-
  `entries.csv` lists synthetic total energies of cells in the Na-Sn-S system. For the candidate
  solid electrolyte Na6Sn2S7, write `stability.json` with its `formation_energy` from the most
  stable form of each element, in eV per atom, and its `energy_above_hull`, in meV per atom.
data_files:
  - {key: entries_csv, path: entries.csv}
image: vasp
contract:
  files: [stability.json]
  unchanged: [entries.csv]
reference_answers:
  - key: formation
    value:
      filename: stability.json
      checks: [{key: formation_energy, expected: -0.931, tolerance: 0.001}]
  - key: hull
    value:
      filename: stability.json
      checks: [{key: energy_above_hull, expected: 45.0, tolerance: 0.6}]
scoring_checklist:
  - id: formation
    criterion: Each element's reference is its lowest polymorph.
    verify: answer_json_numeric
  - id: hull
    criterion: The hull includes the competing ternaries.
    verify: answer_json_numeric
