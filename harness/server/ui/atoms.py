"""A structure file on standard input, to its atoms as JSON on standard output.

An agent wrote the file, and a few lines of it can ask a parser for hours or gigabytes. So this
runs as a process of its own, under limits, and imports nothing of ours.
"""

import contextlib
import io
import json
import re
import resource
import sys
import warnings
from collections import defaultdict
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
    from ase.data import atomic_numbers, covalent_radii
    from ase.data.colors import jmol_colors

    atoms = _read(text, form)
    if not 0 < len(atoms) <= MAX_ATOMS:
        return {"problem": f"It has {len(atoms):,} atoms, and 1 to {MAX_ATOMS:,} are drawn."}
    if not (np.abs(np.vstack([atoms.positions, atoms.cell[:]])) < 1e6).all():
        return {"problem": "A number in it is huge or not finite."}
    periodic = atoms.cell.lengths() > 1e-3
    atoms.cell[~periodic] = 0
    cell = atoms.cell.complete()[:]  # a slab's third vector becomes its normal
    shares = _shares(atoms)
    amounts = _amounts(shares)
    terms = [symbol + ("" if n == 1 else f"{n:g}") for symbol, n in amounts.items()]
    return {
        "formula": (" " if len(terms) > 4 else "").join(terms),  # so that a long one can wrap
        "cell": cell.tolist() if periodic.any() and abs(np.linalg.det(cell)) > 1e-6 else None,
        "periodic": periodic.tolist(),
        "positions": atoms.positions.tolist(),
        "symbols": [max(site, key=site.__getitem__) for site in shares],
        "shares": shares,
        "elements": {
            symbol: {
                "radius": float(covalent_radii[atomic_numbers[symbol]]),
                "colour": jmol_colors[min(atomic_numbers[symbol], len(jmol_colors) - 1)].tolist(),
            }
            for symbol in amounts
        },
    }


def _shares(atoms: Any) -> list[dict[str, float]]:
    """For each site, how much of it each element occupies."""
    mixes, kinds = atoms.info.get("occupancy"), atoms.arrays.get("spacegroup_kinds")
    if not isinstance(mixes, dict) or kinds is None:
        return [{symbol: 1.0} for symbol in atoms.symbols]
    # A CIF has `?` or `.` for a value that it does not give.
    sites = [
        {s: 1.0 if n in ("?", ".") else float(n) for s, n in mixes[str(kind)].items()}
        for kind in kinds
    ]
    if not all(0 <= share <= 100 for site in sites for share in site.values()):
        raise ValueError("not an occupancy")
    return sites


def _amounts(shares: list[dict[str, float]]) -> dict[str, float]:
    """How many atoms of each element there are, in the order of a formula: metals first."""
    from ase.formula import Formula

    totals: dict[str, float] = defaultdict(float)
    for site in shares:
        for symbol, share in site.items():
            totals[symbol] += share
    order = re.findall("[A-Z][a-z]*", Formula.from_list(list(totals)).format("metal"))
    return {symbol: round(totals[symbol], 3) for symbol in order}


def _read(text: str, form: str) -> Any:
    if form != "json":
        import ase.io

        file = io.BytesIO(text.encode("latin-1", "replace")) if form == "cif" else io.StringIO(text)
        return ase.io.read(file, format=form)  # the last, of several
    from ase import Atoms

    # pymatgen's form, or {lattice, species, frac_coords}. Their own readers build any class named.
    data = json.loads(text)
    cell = data["lattice"]["matrix"] if "matrix" in data["lattice"] else data["lattice"]
    if "sites" in data:
        places = [site["abc"] for site in data["sites"]]
        mixes = [_mix(site["species"]) for site in data["sites"]]
    else:
        places = data["frac_coords"]
        mixes = [one if isinstance(one, dict) else {one: 1} for one in data["species"]]
    atoms = Atoms([max(mix, key=mix.get) for mix in mixes], scaled_positions=places, cell=cell)
    atoms.info["occupancy"] = {str(number): mix for number, mix in enumerate(mixes)}
    atoms.new_array("spacegroup_kinds", range(len(mixes)), int)  # as ASE's reader of CIF does
    return atoms


def _mix(species: list[dict[str, Any]]) -> Any:
    """An element may be listed once for each of its oxidation states."""
    mix: dict[str, float] = defaultdict(float)
    for one in species:
        mix[one["element"]] += one.get("occu", 1)
    return mix


def main() -> None:
    """Sets the limits, and converts. The format is the first argument."""
    for name, most in _LIMITS.items():
        hard = resource.getrlimit(name)[1]
        limit = most if hard == resource.RLIM_INFINITY else min(most, hard)
        with contextlib.suppress(ValueError, OSError):  # macOS cannot limit memory
            resource.setrlimit(name, (limit, limit))
    warnings.simplefilter("ignore")
    out, sys.stdout = sys.stdout, sys.stderr  # a parser may print
    json.dump(parse(sys.stdin.buffer.read(), sys.argv[1]), out)


if __name__ == "__main__":
    main()
