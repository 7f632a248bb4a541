#!/bin/bash
set -euo pipefail
python3 - <<'END'
from ase.build import fcc111

slab = fcc111("Cu", size=(2, 2, 4), a=3.615, vacuum=7.5, periodic=True)
slab.write("slab.cif")
print(len(slab))
END
