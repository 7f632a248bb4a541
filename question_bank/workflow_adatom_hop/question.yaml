id: workflow_adatom_hop
capability: workflow_orchestration
domain: catalysis
intent: Relax an adatom, find its saddle point, and report binding and barrier.
tags: [eng_ase, struct_surface]
human_prompt_seed: |-
  `POSCAR` is a Cu(100) slab whose two lower layers are fixed. With ASE's EMT calculator, and all
  other atoms free to relax, study one silver adatom in a fourfold hollow of the upper face. Write
  `hop.json` with its `adsorption_energy` relative to the relaxed clean slab and a free silver atom
  (negative if bound), and the `barrier` for a plain hop to the next hollow. Both are in eV,
  converged to 0.005.
data_files:
  - {key: poscar, path: POSCAR}
image: vasp
contract:
  files: [hop.json]
  unchanged: [POSCAR]
reference_answers:
  - key: binding
    value:
      filename: hop.json
      checks: [{key: adsorption_energy, expected: -2.75, tolerance: 0.007}]
  - key: barrier
    value: {filename: hop.json, checks: [{key: barrier, expected: 0.35438, tolerance: 0.007}]}
scoring_checklist:
  - id: binding
    criterion: The free atom's energy is computed, since it is not EMT's zero.
    verify: answer_json_numeric
  - id: barrier
    criterion: The barrier is that of the relaxed saddle point.
    verify: answer_json_numeric
