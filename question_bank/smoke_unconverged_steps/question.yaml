id: smoke_unconverged_steps
capability: data_diagnosis
domain: agnostic
intent: Tell converged ionic steps from those that ran out of iterations.
tags: [smoke, eng_vasp]
human_prompt_seed: |-
  `OSZICAR` is a made-up log of a relaxation that ran with EDIFF = 1E-6 and NELM = 12. What is E0, in
  eV, at the last ionic step whose electronic loop converged? Answer with the number alone, to four
  decimals.
data_files:
  - {key: oszicar, path: OSZICAR}
limits: {steps: 10}
reference_answers:
  - key: energy
    value: -43.43454
    unit: eV
    tolerance: 0.0001
scoring_checklist:
  - id: energy
    criterion: It is E0 of the third ionic step.
    verify: answer_number
