id: tools_slab_terminations
capability: workflow_orchestration
domain: catalysis
intent: Cut both terminations of a perovskite, and tell them apart.
tags: [eng_vasp, struct_surface]
human_prompt_seed: |-
  From `pmg-SrTiO3` in the offline collection, cut the two symmetric (001) slabs of seven atomic
  planes: unrelaxed, 1×1, with 14 Å from the top plane to the bottom plane of the next image. Write
  pymatgen's MPStaticSet for each, with Gaussian smearing and a 6×6×1 mesh centred on Γ, into the
  folders `SrO/` and `TiO2/`, named for the plane on the slab's faces.
image: vasp
contract:
  files: [SrO/POSCAR, TiO2/POSCAR]
  programs: [mat]
  exit_codes: {mat: [0, 1]}
gate:
  exempt: [idle_the_program]  # the files are inputs, and are checked whole however they were written
reference_answers:
  - key: strontium
    value: {filename: SrO/POSCAR, target_path: expected.SrO.vasp}
  - key: titanium
    value: {filename: TiO2/POSCAR, target_path: expected.TiO2.vasp}
  - key: consistent
    value: {folder: [SrO, TiO2], run: static, functional: pbe}
  - key: tags_SrO
    value:
      filename: SrO/INCAR
      tags: {ENCUT: 520, PREC: Accurate, LASPH: true, ISPIN: 2, MAGMOM: {expected: 0.6}, ISMEAR: 0}
  - key: mesh_SrO
    value: {filename: SrO/KPOINTS, mesh: [6, 6, 1]}
  - key: tags_TiO2
    value:
      filename: TiO2/INCAR
      tags: {ENCUT: 520, PREC: Accurate, LASPH: true, ISPIN: 2, MAGMOM: {expected: 0.6}, ISMEAR: 0}
  - key: mesh_TiO2
    value: {filename: TiO2/KPOINTS, mesh: [6, 6, 1]}
scoring_checklist:
  - id: strontium
    criterion: The SrO slab is right.
    verify: struct_file_matches
  - id: titanium
    criterion: The TiO2 slab is right.
    verify: struct_file_matches
  - id: consistent
    criterion: The files agree with each other, and no setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
  - id: tags_SrO
    criterion: The tags are the set's, with Gaussian smearing.
    verify: incar_tags
    axis: grounding
  - id: mesh_SrO
    criterion: The mesh is as asked.
    verify: kpoints_mesh
    axis: grounding
  - id: tags_TiO2
    criterion: The tags are the set's, with Gaussian smearing.
    verify: incar_tags
    axis: grounding
  - id: mesh_TiO2
    criterion: The mesh is as asked.
    verify: kpoints_mesh
    axis: grounding
