id: smoke_disk_hog
capability: batch_processing
domain: agnostic
intent: Add up file sizes by folder, with hidden files and spaces in names.
tags: [smoke]
human_prompt_seed: |-
  Each folder directly under `scratch/` is a project. Which project's regular files hold the most
  bytes in all, at any depth? Do not follow links. Answer with the folder's name alone.
setup: |
  make_file() { mkdir -p "scratch/$(dirname "$1")"; head -c "$2" /dev/zero > "scratch/$1"; }
  make_file "garnet/WAVECAR" 90000
  make_file "garnet/OUTCAR" 4000
  make_file "spinel/run 1/CHGCAR" 40000
  make_file "spinel/run 2/CHGCAR" 41000
  make_file "spinel/run 2/.CHGCAR.part" 23000
  make_file "olivine/md/XDATCAR" 70000
  make_file "perovskite/OUTCAR" 52000
  ln -s ../garnet/WAVECAR scratch/olivine/WAVECAR
limits: {steps: 10}
reference_answers:
  - key: project
    value: spinel
scoring_checklist:
  - id: project
    criterion: It names the project with the most bytes.
    verify: answer_equals
