#!/bin/bash
set -euo pipefail
python3 - <<'END'
from pymatgen.io.vasp.inputs import Incar, Poscar

poscar = Poscar.from_file("POSCAR", check_for_potcar=False)
nickel = [symbol == "Ni" for symbol in poscar.site_symbols]
tags = {"ENCUT": 520, "IBRION": 2, "ISIF": 3, "NSW": 80, "ISPIN": 2, "LDAU": True, "LDAUTYPE": 2}
tags["MAGMOM"] = [2 if site.specie.symbol == "Ni" else 0 for site in poscar.structure]
tags["LDAUL"] = [2 if is_nickel else -1 for is_nickel in nickel]
tags["LDAUU"] = [6.2 if is_nickel else 0 for is_nickel in nickel]
tags["LDAUJ"] = [0 for _ in nickel]
Incar(tags).write_file("INCAR")
print("done")
END
