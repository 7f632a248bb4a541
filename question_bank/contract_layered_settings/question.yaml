id: contract_layered_settings
capability: execution_contract
domain: alloy
intent: Resolve a request against layered policy files, with locks.
tags: [eng_vasp]
human_prompt_seed: |-
  Write `job/INCAR` for a static calculation. My request is NSW = 0, SIGMA = 0.1, KPAR = 4 and LWAVE
  = .TRUE. Combine it with the settings in `policy/` exactly as `policy/README` says.
data_files:
  - {key: policy, path: policy}
contract:
  files: [job/INCAR]
  unchanged: [policy]
  no_stray_files: true
reference_answers:
  - key: settings
    value:
      filename: job/INCAR
      tags:
        ENCUT: 550
        EDIFF: 1.0e-05
        ISMEAR: 1
        SIGMA: 0.1
        PREC: Accurate
        LWAVE: false
        NCORE: 8
        KPAR: 4
        NSW: 0
        NPAR: {absent: true}
        LREAL: {absent: true}
  - key: sound
    value: {folder: job, run: static, optional: [POSCAR, KPOINTS]}
scoring_checklist:
  - id: settings
    criterion: Every tag has the value of the layer that wins.
    verify: incar_tags
  - id: sound
    criterion: No other setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
