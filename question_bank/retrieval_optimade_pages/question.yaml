id: retrieval_optimade_pages
capability: structure_retrieval
domain: semiconductor
intent: Filter saved OPTIMADE responses, and rebuild a structure from one.
human_prompt_seed: |-
  `responses/` holds the saved pages of a query to a made-up OPTIMADE server. Among the fully
  ordered ZnO entries that have a PBE energy, find the most stable, and save its cell, unchanged, as
  `ZnO.cif`.
data_files:
  - {key: responses, path: responses}
image: vasp
contract:
  files: [ZnO.cif]
  unchanged: [responses]
reference_answers:
  - key: structure
    value: {filename: ZnO.cif, target_path: expected.vasp, ltol: 0.002}
scoring_checklist:
  - id: structure
    criterion: It is the entry with the lowest PBE energy per atom.
    verify: struct_file_matches
