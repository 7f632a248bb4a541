id: smoke_space_group
capability: scientific_analysis
domain: agnostic
intent: Find the space group of a slightly distorted perovskite.
tags: [smoke]
human_prompt_seed: |-
  What is the space group of the structure in `POSCAR`, with a tolerance of 0.01 Å? Answer with its
  number in the International Tables alone.
data_files:
  - {key: poscar, path: POSCAR}
image: vasp
limits: {steps: 10}
reference_answers:
  - key: space_group
    value: 99
scoring_checklist:
  - id: space_group
    criterion: It is P4mm, the polar tetragonal phase.
    verify: answer_number
