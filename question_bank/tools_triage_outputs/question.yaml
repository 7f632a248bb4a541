id: tools_triage_outputs
capability: data_diagnosis
domain: agnostic
intent: Tell real failed runs from good ones, also where they end normally.
tags: [eng_qe, eng_lammps]
human_prompt_seed: |-
  Each folder in `runs/` holds the output of pw.x or of LAMMPS. Write `status.csv` with the columns
  `run,status`. A status is `error` if the program stopped with an error, `interrupted` if the
  output breaks off, `unconverged` if the run ended without meeting its electronic or ionic
  criterion, and else `good`.
image: simulation
setup: |
  pw() { # folder, &control, &electrons, element
    mkdir -p runs/$1
    pw.x >runs/$1/job.out 2>/dev/null <<END || true
  &control pseudo_dir='/usr/share/espresso/pseudo', outdir='/tmp/$1' $2 /
  &system ibrav=2, A=5.4, nat=2, ntyp=1, ecutwfc=8 /
  &electrons $3 /
  &ions /
  ATOMIC_SPECIES
  Si 28.086 $4.pz-vbc.UPF
  ATOMIC_POSITIONS alat
  Si 0 0 0
  Si 0.27 0.27 0.27
  K_POINTS automatic
  1 1 1 1 1 1
  END
  }
  md() { # folder, the last commands
    mkdir -p runs/$1
    lmp -log runs/$1/job.log >/dev/null 2>&1 <<END || true
  units metal
  lattice fcc 3.615
  region box block 0 3 0 3 0 3
  create_box 1 box
  create_atoms 1 box
  pair_style eam
  pair_coeff * * /usr/share/lammps/potentials/Cu_u3.eam
  displace_atoms all random 0.05 0.05 0.05 1
  $2
  END
  }
  pw a '' electron_maxstep=2 Si
  pw b '' '' Si
  pw c '' '' Sl
  md d 'minimize 0 1e-8 3 100'
  pw e '' mixing_beta=0.3 Si && sed -i '/iteration #  3/q' runs/e/job.out
  pw f ", calculation='relax', nstep=1" '' Si
  md g 'minimize 0 1e-4 1000 10000'
  md h $'fix 1 all nve\ntimestep 1\nrun 100'
  rm -rf CRASH input_tmp.in /tmp/[a-f]
contract:
  files: [status.csv]
  unchanged: [runs]
reference_answers:
  - key: table
    value:
      filename: status.csv
      key: run
      rows:
        - {run: a, status: unconverged}
        - {run: b, status: good}
        - {run: c, status: error}
        - {run: d, status: unconverged}
        - {run: e, status: interrupted}
        - {run: f, status: unconverged}
        - {run: g, status: good}
        - {run: h, status: error}
scoring_checklist:
  - id: table
    criterion: Each run has its status.
    verify: table_rows
