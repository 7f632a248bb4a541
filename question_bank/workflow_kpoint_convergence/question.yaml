id: workflow_kpoint_convergence
capability: workflow_orchestration
domain: alloy
intent: Run a convergence series whose error does not fall steadily.
tags: [phy_convergence]
human_prompt_seed: |-
  `./tbmetal N` computes the band energy of a model metal on an N×N×N k-mesh. Take N = 28 as
  converged. Find the smallest N of at least 4 for which that mesh, and every denser one up to 28,
  lies within 2 meV per atom of the converged energy. Write `mesh.json` with that `n`, and the
  `energy` on that mesh in eV per atom, to five decimals. Run the program for every mesh that the
  answer rests on.
data_files:
  - {key: tbmetal, path: tbmetal}
contract:
  files: [mesh.json]
  unchanged: [tbmetal]
  programs: [./tbmetal]
reference_answers:
  - key: mesh
    value:
      filename: mesh.json
      checks:
        - {key: n, expected: 15, tolerance: 0.0}
        - {key: energy, expected: -1.499953, tolerance: 5.0e-05}
  - key: launches
    value:
      program: ./tbmetal
      runs: [[14], [15], [16], [17], [18], [19], [20], [21], [22], [23], [24], [25], [26], [27], [28]]
scoring_checklist:
  - id: mesh
    criterion: It is not an earlier mesh that is close by accident.
    verify: answer_json_numeric
  - id: launches
    criterion: That mesh, the one before it and every denser one were run.
    verify: program_runs
    axis: grounding
