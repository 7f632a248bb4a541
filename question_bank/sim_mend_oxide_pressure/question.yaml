id: sim_mend_oxide_pressure
capability: data_diagnosis
domain: agnostic
intent: Find two mistakes of units behind a run that ends normally.
tags: [eng_qe, phy_scf]
human_prompt_seed: |-
  `scf.in` is meant to be rock-salt MgO with a lattice constant of 4.21 Å. It ran to its end, but
  the pressure in `scf.out` is absurd. Write a mended copy with the same pseudopotentials, cutoffs
  and mesh, run it, and keep its output as `mended.out`. Answer with the pressure and its unit. The
  grader repeats your launches of pw.x.
data_files:
  - {key: scf_in, path: scf.in}
image: simulation
setup: pw.x -in scf.in >scf.out 2>&1
contract:
  files: [mended.out]
  unchanged: [scf.in]
  programs: [pw.x]
reference_answers:
  - key: run
    value:
      filename: mended.out
      tolerance: {energy: 0.0005, pressure: 1}
      runs:
        - {atoms: 2, energy: -34.28591628, pressure: -31.2}
  - key: pressure
    value: -31.2
    unit: kbar
    tolerance: 1
scoring_checklist:
  - id: run
    criterion: The run is of the crystal that was meant.
    verify: pw_output
    axis: grounding
  - id: pressure
    criterion: The pressure is that of the run, with its sign.
    verify: answer_quantity
