"""A structure file on standard input, to its atoms as JSON on standard output.

An agent wrote the file, and a few lines of it can ask a parser for hours or gigabytes. So this
runs as a process of its own, under limits, and imports nothing of ours.
"""

import io
import json
import resource
import sys
import warnings
from typing import Any

MAX_ATOMS = 5000
_LIMITS = {resource.RLIMIT_CPU: 10, resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CORE: 0}


def parse(content: bytes, form: str) -> dict[str, Any]:
    """The atoms in a file of this format, or {"problem": why not}."""
    lines = content.decode("utf-8-sig", "replace").splitlines()
    try:
        return _described("\n".join(lines).rstrip() + "\n", form)
    except MemoryError:
        raise
    except Exception:  # the parsers raise nearly every kind
        return {"problem": f"It cannot be read in the format {form}."}


def _described(text: str, form: str) -> dict[str, Any]:
    import numpy as np
    from ase.data import chemical_symbols, covalent_radii
    from ase.data.colors import jmol_colors

    atoms = _read(text, form)
    if not 0 < len(atoms) <= MAX_ATOMS:
        return {"problem": f"It has {len(atoms):,} atoms, and 1 to {MAX_ATOMS:,} are drawn."}
    if not (np.abs(np.vstack([atoms.positions, atoms.cell[:]])) < 1e6).all():
        return {"problem": "A number in it is huge or not finite."}
    periodic = abs(np.linalg.det(atoms.cell[:])) > 1e-6
    shares = atoms.info.get("occupancy") if form in ("cif", "json") else None
    return {
        "formula": atoms.get_chemical_formula("metal"),
        "disordered": any(min(site.values()) < 0.999 for site in (shares or {}).values()),
        "cell": atoms.cell[:].tolist() if periodic else None,
        "positions": atoms.positions.tolist(),
        "symbols": atoms.get_chemical_symbols(),
        "elements": {
            chemical_symbols[z]: {
                "radius": float(covalent_radii[z]),
                "colour": jmol_colors[min(z, len(jmol_colors) - 1)].tolist(),
            }
            for z in atoms.numbers
        },
    }


def _read(text: str, form: str) -> Any:
    if form != "json":
        import ase.io

        file = io.BytesIO(text.encode("latin-1", "replace")) if form == "cif" else io.StringIO(text)
        return ase.io.read(file, format=form)  # the last, of several
    from ase import Atoms

    # pymatgen's form, or {lattice, species, frac_coords}. Their own readers build any class named.
    data = json.loads(text)
    cell = data["lattice"]["matrix"] if "matrix" in data["lattice"] else data["lattice"]
    if "sites" not in data:
        return Atoms(list(data["species"]), scaled_positions=data["frac_coords"], cell=cell)
    mixes = [{s["element"]: s.get("occu", 1) for s in site["species"]} for site in data["sites"]]
    return Atoms(
        [max(mix, key=mix.__getitem__) for mix in mixes],
        scaled_positions=[site["abc"] for site in data["sites"]],
        cell=cell,
        info={"occupancy": dict(enumerate(mixes))},
    )


def main() -> None:
    """Sets the limits, and converts. The format is the first argument."""
    for name, most in _LIMITS.items():
        hard = resource.getrlimit(name)[1]
        limit = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(name, (limit, limit))
    warnings.simplefilter("ignore")
    out, sys.stdout = sys.stdout, sys.stderr  # a parser may print
    json.dump(parse(sys.stdin.buffer.read(), sys.argv[1]), out)


if __name__ == "__main__":
    main()
