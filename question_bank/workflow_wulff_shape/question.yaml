id: workflow_wulff_shape
capability: workflow_orchestration
domain: catalysis
intent: Chain a bulk fit, two slab relaxations and a Wulff construction.
tags: [eng_ase, struct_surface]
human_prompt_seed: |-
  Predict the shape of a large palladium particle with ASE's EMT calculator. Find the equilibrium
  fcc lattice parameter. At that value, compute the relaxed (111) and (100) surface energies,
  converged in slab thickness. Then make the Wulff construction from these two families of facets
  alone.

  Write `wulff.json` with `a` (Å, to 0.002), `gamma_111` and `gamma_100` (J/m², to 0.003), and
  `share_100`, the fraction of the particle's area that is {100}.
image: vasp
contract:
  files: [wulff.json]
reference_answers:
  - key: surfaces
    value:
      filename: wulff.json
      checks:
        - {key: a, expected: 3.8787, tolerance: 0.003}
        - {key: gamma_111, expected: 0.66715, tolerance: 0.004}
        - {key: gamma_100, expected: 0.76563, tolerance: 0.004}
  - key: shape
    value: {filename: wulff.json, checks: [{key: share_100, expected: 0.23047, tolerance: 0.008}]}
scoring_checklist:
  - id: surfaces
    criterion: The surface energies are relaxed, at EMT's own lattice parameter.
    verify: answer_json_numeric
  - id: shape
    criterion: The share is that of the truncated octahedron.
    verify: answer_json_numeric
