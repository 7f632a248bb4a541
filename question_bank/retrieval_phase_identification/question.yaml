id: retrieval_phase_identification
capability: structure_retrieval
domain: alloy
intent: Search and match a two-phase powder pattern against the collection.
tags: [struct_collection, char_xrd]
human_prompt_seed: |-
  A brazed joint contains only Ti, Cu and Al. `peaks.csv` is a synthetic list of its powder
  diffraction peaks between 20° and 80°, at 1.5406 Å. Every crystalline phase in it is an entry of
  the offline collection. Write `phases.json` with the key `phases`: the list of those entries' ids.
data_files:
  - {key: peaks_csv, path: peaks.csv}
image: vasp
contract:
  files: [phases.json]
  unchanged: [peaks.csv]
reference_answers:
  - key: phases
    value:
      filename: phases.json
      expected: {phases: [aflow-TiCu-AB_tP4_129_c_c, aflow-TiAl3-A3B_tI8_139_bd_a]}
      ordered: false
scoring_checklist:
  - id: phases
    criterion: Both phases are named, and no other.
    verify: json_equals
