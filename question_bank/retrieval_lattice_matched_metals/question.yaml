id: retrieval_lattice_matched_metals
capability: structure_retrieval
domain: semiconductor
intent: Screen the collection's metals as substrates for a layered crystal.
tags: [struct_collection]
human_prompt_seed: |-
  I want a metal whose close-packed plane matches molybdenite's basal plane one to one. Take
  molybdenite from the offline collection, and the metals from its PBE elemental crystals (source
  `dcdft`), keeping those that are fcc or hcp there. The mismatch is the metal's in-plane atomic
  spacing over molybdenite's, less 1.

  Write `substrates.csv` with the columns `element,mismatch`, in per cent to two decimals, for every
  such metal whose mismatch is under 8% in magnitude.
image: vasp
contract:
  files: [substrates.csv]
reference_answers:
  - key: table
    value: {filename: substrates.csv, target_path: expected.csv, key: element, tolerance: 0.02}
scoring_checklist:
  - id: table
    criterion: Both lattices are covered, by their in-plane spacing.
    verify: table_rows
