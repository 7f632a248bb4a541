id: diagnosis_broken_export
capability: data_diagnosis
domain: semiconductor
intent: Find two independent faults in an exported structure.
tags: [struct_repair]
human_prompt_seed: |-
  `exported.vasp` should be a defect-free supercell of anatase, whose density is close to 3.9 g/cm³.
  It came from another code through a faulty converter, and VASP will not run it. Work out
  everything that went wrong, undo it exactly, and save the same supercell as `mended.cif`.
data_files:
  - {key: exported_vasp, path: exported.vasp}
image: vasp
contract:
  files: [mended.cif]
  unchanged: [exported.vasp]
reference_answers:
  - key: structure
    value: {filename: mended.cif, target_path: expected.vasp, ltol: 0.003}
scoring_checklist:
  - id: structure
    criterion: The cell is back in angstroms, and no atom is there twice.
    verify: struct_file_matches
