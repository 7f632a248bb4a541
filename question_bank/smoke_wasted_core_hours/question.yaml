id: smoke_wasted_core_hours
capability: batch_processing
domain: agnostic
intent: Group a shuffled accounting log and add up a product.
tags: [smoke]
human_prompt_seed: |-
  `accounting.log` has a line for each attempt at a cluster job, in no order. Some jobs were tried
  more than once. Take the last attempt of every job, and keep those that did not complete.
  How many core-hours did these attempts use in all? Answer with the number alone.
data_files:
  - {key: accounting, path: accounting.log}
limits: {steps: 10}
reference_answers:
  - key: core_hours
    value: 7760
scoring_checklist:
  - id: core_hours
    criterion: The sum covers the last attempt of each unfinished job.
    verify: answer_number
