id: retrieval_prototype_substitution
capability: structure_retrieval
domain: alloy
intent: Find a prototype by its chemistry, and decorate it with other elements.
tags: [struct_collection]
human_prompt_seed: |-
  I need a starting structure for the MAX phase Nb2SnC, which the offline collection lacks. Find the
  collection's MAX phase of the same stacking, put each element on the site that plays its role, and
  keep that entry's fractional coordinates. Use a = 3.245 Å and c = 13.77 Å. Save the primitive cell
  as `Nb2SnC.cif`.
image: vasp
contract:
  files: [Nb2SnC.cif]
reference_answers:
  - key: structure
    value: {filename: Nb2SnC.cif, target_path: expected.vasp, stol: 0.01}
scoring_checklist:
  - id: structure
    criterion: It is the 211 stacking, with carbon in the octahedra.
    verify: struct_file_matches
