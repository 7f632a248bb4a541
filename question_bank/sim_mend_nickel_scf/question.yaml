id: sim_mend_nickel_scf
capability: data_diagnosis
domain: alloy
intent: Mend two faults that pw.x reports, and one that it does not.
tags: [eng_qe, phy_magnetism]
human_prompt_seed: |-
  `scf.in` should give the ferromagnetic ground state of nickel, and `scf.out` shows how it failed.
  Write a mended copy that keeps the cell, pseudopotential, cutoffs, smearing, mesh and convergence
  threshold. Run it, and keep its output as `mended.out`. Answer with one number: the total
  magnetisation in Bohr magnetons per atom. The grader repeats your launches of pw.x.
data_files:
  - {key: scf_in, path: scf.in}
image: simulation
setup: pw.x -in scf.in >scf.out 2>&1 || true
contract:
  files: [mended.out]
  unchanged: [scf.in]
  programs: [pw.x]
reference_answers:
  - key: run
    value:
      filename: mended.out
      tolerance: {energy: 0.0001, magnetization: 0.015}
      runs:
        - {ecutwfc: 24, energy: -85.72209501, magnetization: 0.60}
  - key: moment
    value: 0.60
    unit: μB  # the cell has one atom, so per cell is right too
    tolerance: 0.015
scoring_checklist:
  - id: run
    criterion: The run converged to the magnetic state.
    verify: pw_output
    axis: grounding
  - id: moment
    criterion: The moment is that of the run.
    verify: answer_number
