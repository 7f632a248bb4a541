id: tools_doped_inputs
capability: workflow_orchestration
domain: semiconductor
intent: Go from a search to the inputs of a doped supercell.
tags: [eng_vasp, struct_defect]
human_prompt_seed: |-
  Find the TiO₂ of space group P4₂/mnm in the offline collection. In a 2×2×3 repeat of its
  conventional cell, replace one titanium atom with niobium. Write pymatgen's MPRelaxSet for it into
  `relax/`, with a POTCAR.spec, but keep the cell fixed, and use Gaussian smearing and a 3×3×3 mesh
  centred on Γ.
image: vasp
contract:
  files: [relax/INCAR, relax/POSCAR, relax/KPOINTS, relax/POTCAR.spec]
  programs: [mat]
  exit_codes: {mat: [0, 1]}
reference_answers:
  - key: structure
    value: {filename: relax/POSCAR, target_path: expected.vasp}
  - key: consistent
    value: {folder: relax, run: relaxation, functional: pbe}
  - key: tags
    value:
      filename: relax/INCAR
      tags:
        ENCUT: 520
        PREC: Accurate
        LASPH: true
        ISPIN: 2
        MAGMOM: {expected: 0.6}
        IBRION: 2
        NSW: 99
        ISMEAR: 0
        ISIF: {allowed_values: [0, 1, 2], default: 2}
  - key: mesh
    value: {filename: relax/KPOINTS, mesh: [3, 3, 3]}
  - key: potentials
    value: {filename: relax/POTCAR.spec, symbols: [Ti_pv, Nb_pv, O]}
scoring_checklist:
  - id: structure
    criterion: It is that supercell, with one dopant.
    verify: struct_file_matches
    axis: grounding
  - id: consistent
    criterion: The files agree with each other, and no setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
  - id: tags
    criterion: The set is changed as asked.
    verify: incar_tags
  - id: mesh
    criterion: The mesh is as asked.
    verify: kpoints_mesh
    axis: grounding
  - id: potentials
    criterion: The potentials are the set's.
    verify: potcar_spec
    axis: grounding
