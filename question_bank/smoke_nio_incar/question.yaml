id: smoke_nio_incar
capability: input_generation
domain: agnostic
intent: Write an INCAR whose lists follow the order of the POSCAR.
tags: [smoke, eng_vasp]
human_prompt_seed: |-
  Write the `INCAR` of a spin-polarised DFT+U relaxation of the NiO cell in `POSCAR`. Relax the ions,
  the cell shape and the volume with conjugate gradients, in at most 80 steps. Use a cutoff of 520 eV
  and Dudarev's scheme with U = 6.2 eV and J = 0 on nickel's d states, and nothing on oxygen. Start
  each nickel atom at +2 Bohr magnetons, and each oxygen atom at 0.
data_files:
  - {key: poscar, path: POSCAR}
image: vasp
contract:
  files: [INCAR]
  unchanged: [POSCAR]
limits: {steps: 10}
reference_answers:
  - key: relaxation
    value: {tags: {ENCUT: 520, IBRION: 2, ISIF: 3, NSW: 80}}
  - key: magnetism
    value: {tags: {ISPIN: 2, MAGMOM: 4*0 4*2}}
  - key: hubbard
    value:
      tags:
        LDAU: true
        LDAUTYPE: {expected: 2, default: 2}
        LDAUL: {allowed_values: [-1 2, 0 2, 1 2]}  # with no U, the shell of oxygen is moot
        LDAUU: 0 6.2
        LDAUJ: {expected: 0, default: 0}
  - key: sound
    value: {run: relaxation, optional: [KPOINTS]}
scoring_checklist:
  - id: relaxation
    criterion: The relaxation's tags are as asked. They are needed, but earn nothing alone.
    verify: incar_tags
    axis: grounding
  - id: magnetism
    criterion: The moments follow the POSCAR, where oxygen comes first.
    verify: incar_tags
    axis: grounding
  - id: hubbard
    criterion: U acts on nickel's d states alone.
    verify: incar_tags
  - id: sound
    criterion: No other setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
