id: diagnosis_force_labels
capability: data_diagnosis
domain: alloy
intent: Check the forces of a training set against its own energies.
tags: [phy_mlip]
human_prompt_seed: |-
  A potential fitted to the five synthetic sets in `sets/` has huge force errors. Each set holds
  closely spaced frames. Positions (Å) and energies (eV) are known to be right, but the `forces`
  columns came through different converters.

  Write `labels.csv` with the columns `set,unit,quantity`: the file's name without its extension;
  the unit that its `forces` columns are really in (`eV/A`, `Ry/bohr`, `Ha/bohr`, `kcal/mol/A` or
  `kJ/mol/nm`); and whether they hold the `force` or the `gradient`.
data_files:
  - {key: sets, path: sets}
contract:
  files: [labels.csv]
  unchanged: [sets]
reference_answers:
  - key: table
    value: {filename: labels.csv, target_path: expected.csv, key: set}
scoring_checklist:
  - id: table
    criterion: Each label makes the work along the path equal the change in energy.
    verify: table_rows
