id: build_kinked_chain
capability: structure_construction
domain: polymer
intent: Build a molecule from internal coordinates, with signed torsions.
tags: [struct_molecule]
human_prompt_seed: |-
  Build n-decane, C10H22, as a model of a kink in polyethylene. C-C bonds are 1.53 Å and C-C-C
  angles 112°. From one end, the backbone torsions are 180, 180, +65, 180, -65, 180 and +65 degrees,
  with IUPAC's sign. C-H bonds are 1.09 Å, and every angle at a carbon that involves hydrogen lies
  between 104° and 114°. Save it as `decane.xyz`, with the ten carbons first and in that order.
image: vasp
contract:
  files: [decane.xyz]
reference_answers:
  - key: geometry
    value: {target_path: check.py, function: geometry}
scoring_checklist:
  - id: geometry
    criterion: Every bond, angle and signed torsion is right.
    verify: python_check
