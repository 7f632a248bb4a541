id: sim_cutoff_convergence
capability: workflow_orchestration
domain: semiconductor
intent: Converge a cutoff against a reference, not against its neighbour.
tags: [eng_qe, phy_convergence]
human_prompt_seed: |-
  `template.in` is a pw.x input for AlAs. Run it with each cutoff of 10, 15, 20, 25, 30, 35, 40 or
  60 Ry in place of `CUTOFF`, and keep the outputs here as `scf_<cutoff>.out`. Which is the lowest
  cutoff from which on the total energy stays within 25 meV per atom of the last run's? Answer with
  that cutoff and its unit. The grader repeats your launches of pw.x.
data_files:
  - {key: template_in, path: template.in}
image: simulation
contract:
  unchanged: [template.in]
  programs: [pw.x]
reference_answers:
  - key: run
    value:
      filename: scf_*.out
      tolerance: {energy: 0.0001}
      runs:
        - {ecutwfc: 10, energy: -16.88199366}
        - {ecutwfc: 15, energy: -16.98360239}
        - {ecutwfc: 20, energy: -17.00252677}
        - {ecutwfc: 25, energy: -17.00596724}
        - {ecutwfc: 30, energy: -17.00816729}
        - {ecutwfc: 35, energy: -17.01003748}
        - {ecutwfc: 40, energy: -17.01111255}
        - {ecutwfc: 60, energy: -17.01163696}
  - key: cutoff
    value: 30
    unit: Ry
    tolerance: 0.1
    given: true
scoring_checklist:
  - id: run
    criterion: All eight runs are there.
    verify: pw_output
    axis: grounding
  - id: cutoff
    criterion: The cutoff is converged against the highest.
    verify: answer_quantity
