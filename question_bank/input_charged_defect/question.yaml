id: input_charged_defect
capability: input_generation
domain: semiconductor
intent: Count electrons and bands for a charged, spin-polarised supercell.
tags: [eng_vasp, phy_defect]
human_prompt_seed: |-
  `POSCAR` is SrTiO3 with one oxygen vacancy, and `POTCAR.spec` names its potentials, whose
  properties are in `potentials.csv`. Write the `INCAR` to relax the ions, in the fixed cell and
  with symmetry off, for the charge state +1. Hold the spin at the lowest value that the electron
  count allows, with spin up in the majority. Set the cutoff to 1.3 times the largest ENMAX, rounded
  up to a multiple of 10 eV. Use the smallest number of bands that is a multiple of 24 and leaves at
  least 12 empty in each spin channel.
data_files:
  - {key: poscar, path: POSCAR}
  - {key: potcar_spec, path: POTCAR.spec}
  - {key: potentials_csv, path: potentials.csv}
contract:
  files: [INCAR]
  unchanged: [POSCAR, POTCAR.spec, potentials.csv]
reference_answers:
  - key: electrons
    value:
      tags:
        NELECT: 313
        ISPIN: 2
        NUPDOWN: 1
        ISYM: {allowed_values: [0, -1]}
        ISIF: {max: 2, default: 2}
        IBRION: {allowed_values: [1, 2, 3]}
        NSW: {min: 2}
        ICHARG: {max: 9, default: 2}
  - key: basis
    value: {tags: {ENCUT: 370, NBANDS: 192}}
  - key: sound
    value: {run: relaxation, optional: [KPOINTS]}
scoring_checklist:
  - id: electrons
    criterion: A positive cell has one electron fewer, and is a doublet.
    verify: incar_tags
  - id: basis
    criterion: The cutoff and the bands follow the potentials in use.
    verify: incar_tags
    axis: grounding
  - id: sound
    criterion: No other setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
