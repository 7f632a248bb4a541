#!/bin/bash
set -euo pipefail
python3 - <<'END'
import math

from pymatgen.core import Structure
from pymatgen.io.vasp.inputs import Kpoints

lengths = Structure.from_file("POSCAR").lattice.reciprocal_lattice.abc
mesh = tuple(math.ceil(length / 0.2) for length in lengths)
Kpoints.gamma_automatic(mesh).write_file("KPOINTS")
print(*mesh)
END
