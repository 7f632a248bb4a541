id: input_vasp_to_espresso
capability: input_generation
domain: alloy
intent: Translate a VASP calculation into a pw.x input, with its units and mesh.
tags: [eng_qe, eng_vasp]
human_prompt_seed: |-
  Translate the static VASP calculation in `vasp/` into the Quantum ESPRESSO input `pw.in`, with
  `ibrav = 0`. Keep the same cell, wavefunction cutoff, kind and width of smearing, and the very
  same k-points. Set the density cutoff to eight times the wavefunction cutoff. The pseudopotentials
  will be `Ti.upf` and `Al.upf`. You need not run it, but the sandbox's `pw.x` must accept it.
data_files:
  - {key: vasp, path: vasp}
image: simulation
contract:
  files: [pw.in]
  unchanged: [vasp]
reference_answers:
  - key: calculation
    value:
      filename: pw.in
      target_path: expected.in
      pseudopotentials: {Ti.upf: Ti.pz-sp-van_ak.UPF, Al.upf: Al.pz-vbc.UPF}
scoring_checklist:
  - id: calculation
    criterion: >-
      Cutoffs and smearing are in rydbergs, only the even divisions are shifted, the scale factor
      applies to the cell and to the positions, and nothing else changes the result.
    verify: pw_input
