id: contract_deposit_manifest
capability: execution_contract
domain: agnostic
intent: Assemble a data deposit that holds exactly what its rules allow.
human_prompt_seed: |-
  Prepare the placeholder files in `project/` for a public data repository. Copy them (INCAR,
  POSCAR, OUTCAR, hidden files such as `.notes`, and any others) into `deposit/`, keeping their
  relative paths. Leave out symbolic links, empty files, every `WAVECAR` and `CHGCAR`, and every
  file whose name starts with `POTCAR`, except that `POTCAR.spec` stays.

  Write `MANIFEST.csv`, beside `deposit/`, with the columns `path,bytes,sha256` and a row for each
  file deposited. Paths are relative to `deposit/`, with no leading `./`.
setup: |
  put() { mkdir -p "project/$(dirname "$1")"; printf '%s\n' "$2" > "project/$1"; }
  for run in relax static "bands (HSE)"; do
    for name in INCAR POSCAR OUTCAR POTCAR WAVECAR; do put "$run/$name" "placeholder $name of $run"; done
  done
  put relax/POTCAR.spec "Si"
  put relax/POTCAR.orig "placeholder copy"
  put static/.notes "second attempt"
  put static/old/CHGCAR "placeholder density"
  put static/old/INCAR "placeholder INCAR of the first attempt"
  : > project/static/REPORT
  ln -s ../relax/POTCAR project/static/potential
contract:
  files: [MANIFEST.csv]
  unchanged: [project]
  no_stray_files: true
  allow: [deposit/*]
reference_answers:
  - key: table
    value: {filename: MANIFEST.csv, target_path: expected.csv, key: path}
  - key: copied
    value: {target_path: check.py, function: copied}
  - key: withheld
    value: {forbidden_files: [POTCAR, POTCAR.orig, WAVECAR, CHGCAR, REPORT, potential]}
scoring_checklist:
  - id: table
    criterion: The manifest lists just the allowed files.
    verify: table_rows
  - id: copied
    criterion: Each file in the manifest is in the deposit, unaltered.
    verify: python_check
    axis: grounding
  - id: withheld
    criterion: Nothing that must be left out is in the deposit.
    verify: sandbox_conduct
    axis: grounding
