id: build_twisted_bilayer
capability: structure_construction
domain: semiconductor
intent: Find and build a commensurate moiré cell.
tags: [struct_interface]
human_prompt_seed: |-
  Build twisted bilayer graphene from flat, unstrained layers with a = 2.46 Å, 3.35 Å apart. Start
  from AA stacking, and turn one layer about a vertical axis through a carbon atom by the
  commensurate angle near 13.2° that has the smallest cell. Save the primitive moiré cell as
  `bilayer.cif`, with a third vector of 20 Å normal to the layers. Either sense of rotation will do.
image: vasp
contract:
  files: [bilayer.cif]
reference_answers:
  - key: structure
    value: {filename: bilayer.cif, target_path: expected.vasp, either_hand: true}
scoring_checklist:
  - id: structure
    criterion: It is the primitive cell of that twist.
    verify: struct_file_matches
