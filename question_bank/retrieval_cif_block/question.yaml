id: retrieval_cif_block
capability: structure_retrieval
domain: agnostic
intent: Choose a refinement from a CIF of many blocks by its metadata.
human_prompt_seed: |-
  `brucite.cif` holds seven synthetic refinements. I need reliable hydrogen positions at ambient
  conditions: 290 to 300 K, and no more than 2 bar. Among those refinements, keep the ones made with
  the radiation that locates hydrogen nuclei, and take that with the lowest R factor. Save its full
  unit cell as `POSCAR`.
data_files:
  - {key: brucite_cif, path: brucite.cif}
image: vasp
contract:
  files: [POSCAR]
  unchanged: [brucite.cif]
reference_answers:
  - key: structure
    value: {filename: POSCAR, target_path: expected.vasp, ltol: 0.001, stol: 0.01}
scoring_checklist:
  - id: structure
    criterion: It is the best neutron refinement at ambient conditions.
    verify: struct_file_matches
