id: batch_distinct_structures
capability: batch_processing
domain: semiconductor
intent: Group the results of a structure search, where a space group is not enough.
tags: [struct_symmetry]
human_prompt_seed: |-
  `candidates/` holds twelve synthetic SiC structures from a search, in POSCAR format. Many are the
  same crystal in another cell, orientation or origin, with lattice parameters up to 1% apart and
  about 0.002 Å of noise. Different polytypes count as different crystals.

  Write `groups.csv` with the columns `name,same_as,space_group`. `name` is the file's name without
  its extension, `same_as` is the lowest-numbered candidate that is the same crystal (perhaps
  itself), and `space_group` is the number found with a tolerance of 0.05 Å.
data_files:
  - {key: candidates, path: candidates}
image: vasp
contract:
  files: [groups.csv]
  unchanged: [candidates]
reference_answers:
  - key: table
    value: {filename: groups.csv, target_path: expected.csv, key: name, tolerance: 0}
scoring_checklist:
  - id: table
    criterion: Supercells are merged, and polytypes that share a space group are not.
    verify: table_rows
