id: input_band_path
capability: input_generation
domain: semiconductor
intent: Write a k-path for a hexagonal cell in a non-standard setting.
tags: [eng_vasp, phy_bands]
human_prompt_seed: |-
  Write a line-mode `KPOINTS`, in reciprocal coordinates, for the band structure of the wurtzite AlN
  cell in `POSCAR` as it stands. Follow Γ-M-K-Γ-A around one irreducible wedge of the first
  Brillouin zone, with 40 points on each segment. Give at least four decimals.
data_files:
  - {key: poscar, path: POSCAR}
contract:
  files: [KPOINTS]
  unchanged: [POSCAR]
reference_answers:
  - key: path
    value: {target_path: check.py, function: path}
scoring_checklist:
  - id: path
    criterion: The path runs through this cell's own M, K and A.
    verify: python_check
