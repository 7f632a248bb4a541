id: retrieval_tetrahedral_carbons
capability: structure_retrieval
domain: agnostic
intent: Search by local geometry, which the collection does not index.
tags: [struct_collection]
human_prompt_seed: |-
  Among the offline collection's AFLOW prototypes (source `aflow`) of pure carbon, find those in
  which every atom has exactly four neighbours within 1.8 Å, periodic images included. Write
  `carbons.csv` with the columns `id,longest_bond`, in Å to three decimals.
image: vasp
contract:
  files: [carbons.csv]
reference_answers:
  - key: table
    value: {filename: carbons.csv, target_path: expected.csv, key: id, tolerance: 0.002}
scoring_checklist:
  - id: table
    criterion: It has every four-connected network, and no other.
    verify: table_rows
