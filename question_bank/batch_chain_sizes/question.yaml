id: batch_chain_sizes
capability: batch_processing
domain: polymer
intent: Measure every chain in a periodic LAMMPS snapshot.
tags: [eng_lammps]
human_prompt_seed: |-
  `chains.dump` is a synthetic LAMMPS snapshot of linear united-atom chains, in Å. Type 1 is a CH3
  end (15.035 g/mol), type 2 is CH2 (14.027) and type 3 is CHCl (48.47). Write `chains.csv` with the
  columns `mol,rg,end_to_end`: each molecule's mass-weighted radius of gyration and its end-to-end
  distance, in Å to three decimals.
data_files:
  - {key: chains_dump, path: chains.dump}
contract:
  files: [chains.csv]
  unchanged: [chains.dump]
reference_answers:
  - key: table
    value: {filename: chains.csv, target_path: expected.csv, key: mol, tolerance: 0.004}
scoring_checklist:
  - id: table
    criterion: The chains are unwrapped, and weighted by mass.
    verify: table_rows
