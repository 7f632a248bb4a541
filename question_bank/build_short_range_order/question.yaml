id: build_short_range_order
capability: structure_construction
domain: alloy
intent: Search for an alloy cell with given Warren-Cowley parameters.
tags: [struct_alloy]
human_prompt_seed: |-
  Build equiatomic CrCoNi on the ideal fcc lattice (a = 3.56 Å), in a 3×3×3 repeat of the cubic
  cell, with chemical short-range order. The first-shell Warren-Cowley parameters, α(i, j) = 1 - P(j
  next to i) / c(j), must each be within 0.02 of +0.40 for Cr-Cr, -0.25 for Cr-Co and +0.05 for
  Co-Ni. Save it as `alloy.vasp`, in POSCAR format.
image: vasp
contract:
  files: [alloy.vasp]
reference_answers:
  - key: order
    value: {target_path: check.py, function: order}
scoring_checklist:
  - id: order
    criterion: The lattice, composition and three parameters are right.
    verify: python_check
