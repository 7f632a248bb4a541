id: smoke_sqlite_mean_gap
capability: structure_retrieval
domain: semiconductor
intent: Join two tables, filter and average.
tags: [smoke]
human_prompt_seed: |-
  `screening.db` is a SQLite database with made-up results of a screening study. What is the mean
  band gap, in eV, over the converged HSE06 calculations of sulfides? Answer with the number alone,
  to three decimals.
setup: |
  python3 - <<'END'
  import sqlite3

  db = sqlite3.connect("screening.db")
  db.executescript("""
  CREATE TABLE candidates (id INTEGER PRIMARY KEY, label TEXT, family TEXT);
  CREATE TABLE calculations (candidate INTEGER, functional TEXT, converged INTEGER, gap_eV REAL);
  """)
  for i in range(1, 61):
      family = ("oxide", "sulfide", "nitride")[i * i % 7 % 3]
      db.execute("INSERT INTO candidates VALUES (?, ?, ?)", (i, f"C{i * 37 % 211:03}", family))
      for j, functional in enumerate(("PBE", "HSE06")):
          gap = round(0.4 + (i * 53 + j * 17) % 97 / 31 + 0.8 * j, 3)
          db.execute("INSERT INTO calculations VALUES (?, ?, ?, ?)", (i, functional, (i + j) % 5 > 0, gap))
  db.commit()
  END
limits: {steps: 10}
reference_answers:
  - key: mean_gap
    value: 2.7691
    unit: eV
    tolerance: 0.001
scoring_checklist:
  - id: mean_gap
    criterion: The mean covers converged HSE06 sulfide rows only.
    verify: answer_number
