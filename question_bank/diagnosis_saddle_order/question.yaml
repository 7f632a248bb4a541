id: diagnosis_saddle_order
capability: data_diagnosis
domain: catalysis
intent: Tell transition states from minima and higher saddles by their Hessians.
tags: [phy_phonon]
human_prompt_seed: |-
  `hessians/` holds synthetic finite-difference Hessians, in eV/Å², of six supposed transition
  states of a CHO fragment on a frozen surface. Rows and columns run over x, y, z of C, then O, then
  H. Finite differences leave them slightly asymmetric, so use the symmetric part. Imaginary modes
  below 50i cm⁻¹ are noise.

  Write `saddles.csv` with the columns `name,order,wavenumber`: the file's name without its
  extension, the number of imaginary modes beyond noise, and the magnitude of the largest in cm⁻¹ (0
  if there is none).
data_files:
  - {key: hessians, path: hessians}
image: vasp
contract:
  files: [saddles.csv]
  unchanged: [hessians]
reference_answers:
  - key: table
    value: {filename: saddles.csv, target_path: expected.csv, key: name, tolerance: {wavenumber: 3}}
scoring_checklist:
  - id: table
    criterion: The modes are those of the mass-weighted Hessian.
    verify: table_rows
