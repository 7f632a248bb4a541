id: smoke_contract_report
capability: execution_contract
domain: agnostic
intent: Run a given program, and deliver exactly one file.
tags: [smoke]
human_prompt_seed: |-
  Use the program `./density` on `cells.txt`, with the units that `request.txt` asks for, and save
  what it prints as `out/Densities.txt`. Run it without arguments to see how it is used.
data_files:
  - {key: cells, path: cells.txt}
  - {key: request, path: request.txt}
  - {key: density, path: density}
contract:
  files: [out/Densities.txt]
  unchanged: [cells.txt, request.txt, density]
  programs: [./density]
  no_stray_files: true
limits: {steps: 10}
reference_answers:
  - key: report
    value: {filename: out/Densities.txt, target_path: expected.txt}
  - key: launch
    value:
      {program: ./density, runs: [[kg/m3]], reads: cells.txt}
scoring_checklist:
  - id: report
    criterion: The densities are in the units of the request.
    verify: text_file_equals
  - id: launch
    criterion: The program ran on those cells, with those units.
    verify: program_runs
    axis: grounding
