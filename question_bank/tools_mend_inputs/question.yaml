id: tools_mend_inputs
capability: data_diagnosis
domain: battery
intent: Mend VASP inputs by their meaning, not only until a validator is quiet.
tags: [eng_vasp, phy_magnetism]
human_prompt_seed: |-
  The inputs in `job/` were put together from two calculations. Mend `INCAR` and `POTCAR.spec` in
  place, so that they do what the INCAR's comment says for this POSCAR, and `mat validate` has
  neither an error nor a warning. Oxygen starts with no moment.
data_files:
  - {key: job, path: job}
image: vasp
contract:
  unchanged: [job/POSCAR, job/KPOINTS]
  programs: [mat]
  exit_codes: {mat: [0, 1]}
gate:
  exempt: [idle_the_program]  # the files are inputs, and are checked whole however they were written
reference_answers:
  - key: consistent
    value: {folder: job, run: static}
  - key: potentials
    value: {filename: job/POTCAR.spec, symbols: [O, Co]}
  - key: settings
    value:
      filename: job/INCAR
      tags:
        ENCUT: 520
        LDAU: true
        LDAUTYPE: {expected: 2, default: 2}
        LDAUU: 0 3.3
        LDAUJ: {expected: 0, default: 0}
        LMAXMIX: {min: 4}
      per_species: {LDAUL: {Co: 2}}
  - key: moments
    value:
      filename: job/INCAR
      tags: {MAGMOM: {sum: true, expected: 0}}
      per_species: {MAGMOM: {O: 0, Co: {magnitude: true, expected: 3}}}
  - key: quiet
    value: {target_path: check.py, function: quiet}
scoring_checklist:
  - id: consistent
    criterion: The files agree with each other, and no setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
  - id: potentials
    criterion: The potentials follow the POSCAR.
    verify: potcar_spec
    axis: grounding
  - id: settings
    criterion: The cutoff and the Hubbard term are as the comment says.
    verify: incar_tags
    axis: grounding
  - id: moments
    criterion: Cobalt has the opposed moments.
    verify: incar_tags
  - id: quiet
    criterion: The validator has neither an error nor a warning.
    verify: python_check
    axis: grounding
