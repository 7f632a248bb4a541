id: input_antiferromagnet
capability: input_generation
domain: catalysis
intent: Derive a magnetic order from the geometry, and set up DFT+U for reuse.
tags: [eng_vasp]
human_prompt_seed: |-
  Write the `INCAR` of a static, collinear DFT+U calculation of the hematite cell in `POSCAR`.
  Moments are parallel within each buckled basal layer of iron, and alternate from one layer to the
  next. Start iron at ±5 Bohr magnetons, with the file's first atom positive, and oxygen at 0. Use
  Dudarev's scheme with U = 4.3 eV and J = 0 on iron's d states only. The charge density will be
  reused for a non-self-consistent band structure, so it must keep the on-site occupancies that this
  needs.
data_files:
  - {key: poscar, path: POSCAR}
contract:
  files: [INCAR]
  unchanged: [POSCAR]
reference_answers:
  - key: order
    value: {tags: {ISPIN: 2, MAGMOM: 5 -5 -5 -5 5 5 5 5 5 -5 -5 -5 18*0, NSW: {max: 1, default: 0}}}
  - key: hubbard
    value:
      tags:
        LDAU: true
        LDAUTYPE: {expected: 2, default: 2}
        LDAUL: {allowed_values: [2 -1, 2 0, 2 1]}
        LDAUU: 4.3 0
        LDAUJ: {max: 0, min: 0, default: 0}
        LMAXMIX: {min: 4}
        NUPDOWN: {max: 0, default: -1}
        ICHARG: {max: 9, default: 2}
        LCHARG: {allowed_values: [true], default: true}
  - key: sound
    value: {run: static, optional: [KPOINTS]}
scoring_checklist:
  - id: order
    criterion: The moments follow the layers, not the file's order.
    verify: incar_tags
  - id: hubbard
    criterion: >-
      U is on iron, and the density keeps the d occupancies. This is needed, but earns nothing
      alone.
    verify: incar_tags
    axis: grounding
  - id: sound
    criterion: No other setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
