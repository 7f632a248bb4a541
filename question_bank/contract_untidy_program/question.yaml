id: contract_untidy_program
capability: execution_contract
domain: catalysis
intent: Run a program that rewrites its input and litters its folder.
human_prompt_seed: |-
  Run `./coordn` on the synthetic platinum particle `particle.xyz`, with a cutoff of 3.3 Å, and
  deliver its table of coordination numbers as `results/coordination.csv`. The program is old, so
  find out how it behaves before you use it.
data_files:
  - {key: coordn, path: coordn}
  - {key: particle_xyz, path: particle.xyz}
contract:
  files: [results/coordination.csv]
  unchanged: [coordn, particle.xyz]
  programs: [./coordn]
  no_stray_files: true
reference_answers:
  - key: table
    value: {filename: results/coordination.csv, target_path: expected.csv, key: coordination}
  - key: launch
    value:
      {program: ./coordn, runs: [[3.3]], reads: particle.xyz}
scoring_checklist:
  - id: table
    criterion: It is the program's table for that cutoff.
    verify: table_rows
  - id: launch
    criterion: The program ran on that particle, with that cutoff.
    verify: program_runs
    axis: grounding
