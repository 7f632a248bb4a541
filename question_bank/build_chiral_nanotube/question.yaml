id: build_chiral_nanotube
capability: structure_construction
domain: semiconductor
intent: Roll a chiral nanotube with its true period.
tags: [struct_nano]
human_prompt_seed: |-
  Roll graphene with a C-C distance of 1.42 Å into a (6,3) nanotube, so that the chiral vector
  becomes the circumference, and do not relax it. Save one shortest period as `tube.vasp`, in POSCAR
  format. The cell is orthogonal, 20 Å by 20 Å across, with the tube along the third vector and
  through the cell's centre. Either handedness will do.
image: vasp
contract:
  files: [tube.vasp]
reference_answers:
  - key: tube
    value: {target_path: check.py, function: tube}
scoring_checklist:
  - id: tube
    criterion: It has the radius, period and bonds of that tube.
    verify: python_check
