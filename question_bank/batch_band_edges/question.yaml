id: batch_band_edges
capability: batch_processing
domain: semiconductor
intent: Read gaps from EIGENVAL files, with magnets and metals among them.
tags: [eng_vasp, phy_bands]
human_prompt_seed: |-
  Each folder in `bands/` has a synthetic VASP `EIGENVAL`; some are spin-polarised. Write `gaps.csv`
  with the columns `material,gap,direct_gap`, in eV to three decimals. `gap` is the fundamental gap
  over both spins. `direct_gap` is the smallest vertical gap that conserves spin. If any band is
  filled at some k-points and empty at others, the material is a metal, and both are 0.
data_files:
  - {key: bands, path: bands}
contract:
  files: [gaps.csv]
  unchanged: [bands]
reference_answers:
  - key: table
    value: {filename: gaps.csv, target_path: expected.csv, key: material, tolerance: 0.002}
scoring_checklist:
  - id: table
    criterion: Both spin channels count, and metals have no gap.
    verify: table_rows
