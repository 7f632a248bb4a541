id: batch_cif_densities
capability: batch_processing
domain: agnostic
intent: Expand symmetry and honour partial occupancies in a set of CIFs.
human_prompt_seed: |-
  `cifs/` holds seven model refinements of oxides. Write `densities.csv` with the columns
  `sample,atoms,density`: the file's name without its extension, the mean number of atoms in the
  cell that the file gives, and the crystallographic density in g/cm³. Give three decimals.
data_files:
  - {key: cifs, path: cifs}
image: vasp
contract:
  files: [densities.csv]
  unchanged: [cifs]
reference_answers:
  - key: table
    value: {filename: densities.csv, target_path: expected.csv, key: sample, tolerance: 0.004}
scoring_checklist:
  - id: table
    criterion: Each site counts with its multiplicity and its occupancy.
    verify: table_rows
