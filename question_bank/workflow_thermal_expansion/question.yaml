id: workflow_thermal_expansion
capability: workflow_orchestration
domain: semiconductor
intent: Combine static energies and phonons in the quasi-harmonic approximation.
tags: [phy_phonon, phy_eos]
human_prompt_seed: |-
  `static.csv` has synthetic static energies of a cubic crystal's two-atom primitive cell at eight
  volumes. `phonons/` has the frequencies at each volume, on the irreducible points of a q-mesh.
  Leave out the three acoustic modes at Γ, which are zero apart from noise.

  In the quasi-harmonic approximation, with quantum statistics and at zero pressure, write
  `expansion.json` with the cell's `volume` at 600 K in Å³ (to 0.02), and the linear thermal
  expansion coefficient `alpha` at 600 K in 10⁻⁶/K (to 2%).
data_files:
  - {key: static_csv, path: static.csv}
  - {key: phonons, path: phonons}
image: vasp
contract:
  files: [expansion.json]
  unchanged: [static.csv, phonons]
reference_answers:
  - key: volume
    value: {filename: expansion.json, checks: [{key: volume, expected: 41.497, tolerance: 0.02}]}
  - key: alpha
    value: {filename: expansion.json, checks: [{key: alpha, expected: 17.431, tolerance: 0.44}]}
scoring_checklist:
  - id: volume
    criterion: The volume minimises the free energy, zero-point term included.
    verify: answer_json_numeric
  - id: alpha
    criterion: The coefficient is linear, a third of the volumetric one.
    verify: answer_json_numeric
