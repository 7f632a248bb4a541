id: input_noncollinear_moments
capability: input_generation
domain: alloy
intent: Write the moments of a triangular antiferromagnet as vectors.
tags: [eng_vasp]
human_prompt_seed: |-
  Write the `INCAR` of a static calculation, with spin-orbit coupling and with symmetry off, of the
  Mn3Ir cell in `POSCAR`. Keep the default spin axis. Iridium starts with no moment. Each manganese
  atom sits at the centre of a cube face, and starts with 2.7 Bohr magnetons along the projection
  onto the (111) plane of the positive Cartesian axis normal to that face. Give at least three
  decimals.
data_files:
  - {key: poscar, path: POSCAR}
contract:
  files: [INCAR]
  unchanged: [POSCAR]
reference_answers:
  - key: moments
    value:
      tags:
        LSORBIT: true
        LNONCOLLINEAR: {allowed_values: [true], default: true}
        ISYM: {allowed_values: [-1, 0]}
        NSW: {max: 1, default: 0}
        SAXIS: {allowed_values: [0 0 1], default: 0 0 1}
        MAGMOM: {expected: 0 0 0 -1.102 -1.102 2.205 2.205 -1.102 -1.102 -1.102 2.205 -1.102, tolerance: 0.006}
  - key: sound
    value: {run: static, optional: [KPOINTS]}
scoring_checklist:
  - id: moments
    criterion: The three moments are 120° apart, in the order of the atoms.
    verify: incar_tags
  - id: sound
    criterion: No other setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
