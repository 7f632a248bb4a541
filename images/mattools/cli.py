"""Structures and VASP inputs, offline. Lengths are in Å, and sites count from 0.

A SOURCE is an id that `mat search` lists, or a file: POSCAR, CONTCAR, .vasp, .cif, .json, .xyz,
.lmp, or pw.x's .pwi and .pwo. Results are JSON. The exit code is 1 if `validate` or `diagnose`
finds an error, and 2 for a wrong call.
"""

import argparse
import json
import math
import signal
import sys
import warnings
from typing import Any

from mattools import Refused

SETS = (
    *("MPRelaxSet", "MPStaticSet", "MPNonSCFSet", "MPHSERelaxSet", "MPHSEBSSet", "MPMDSet"),
    *("MPScanRelaxSet", "MPScanStaticSet", "MP24RelaxSet", "MatPESStaticSet", "MITRelaxSet"),
)
_SYSTEMS = "triclinic monoclinic orthorhombic tetragonal trigonal hexagonal cubic"
_COLUMNS = ("id", "formula", "spacegroup", "spacegroup_symbol", "sites", "density", "name")
_CELL = {"choices": ("primitive", "conventional"), "help": "as spglib standardises it"}
_SITE = {"nargs": 4, "action": "append", "metavar": ("EL", "X", "Y", "Z")}


def count(text: str) -> int:
    """An argument that is a whole number above 0 and below a million."""
    if not 0 < int(text) < 10**6:
        raise ValueError
    return int(text)


def positive(text: str) -> float:
    """An argument that is a finite number above 0."""
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


def _parser() -> argparse.ArgumentParser:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog="mat", description=__doc__, formatter_class=raw)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, source: bool = True, output: str | None = "FILE") -> Any:
        one = commands.add_parser(name, help=text, description=text)
        if source:
            one.add_argument("source", metavar="SOURCE")
        if output:
            one.add_argument("-o", "--output", required=True, metavar=output)
        return one.add_argument

    _finding_commands(command)
    _building_commands(command)
    add = command("inputs", "write INCAR, POSCAR, KPOINTS and POTCAR.spec", output="FOLDER")
    names = {name.lower(): name for name in SETS}
    add("--set", type=lambda name: names.get(name.lower(), name), choices=SETS, default=SETS[0])
    add("--incar", nargs="+", action="extend", default=[], metavar="TAG=VALUE")
    add("--unset", nargs="+", action="extend", default=[], metavar="TAG")
    add("--mesh", nargs=3, type=count, metavar="N", help="centred on Gamma")
    add("--potcar", action="store_true", help="a real POTCAR, from $PMG_VASP_PSP_DIR")
    add = command("validate", "check a folder of VASP inputs", False, None)
    add("path", nargs="?", default=".")
    add = command("diagnose", "say how a run of VASP, pw.x or LAMMPS went", False, None)
    add("path", nargs="?", default=".", help="an output, or a folder of them")
    return parser


def _finding_commands(command: Any) -> None:
    add = command("search", "list the collection's crystals that meet every filter", False, None)
    add("--formula", help="such as TiO2; compared reduced")
    add("--elements", nargs="+", default=[], metavar="EL", help="has all of these")
    add("--exclude", nargs="+", default=[], metavar="EL", help="has none of these")
    add("--chemsys", help="has exactly these elements, such as Li-Fe-O")
    add("--nelements", type=count)
    add("--spacegroup", help="a number or a symbol, found within 0.01 Å")
    add("--crystal-system", type=str.lower, choices=_SYSTEMS.split())
    add("--name", help="part of a mineral's name")
    add("--prototype", help="a Strukturbericht symbol such as B1, or an AFLOW label")
    add("--max-sites", type=count, help="in the cell as it is stored")
    sources = "aflow: prototypes; dcdft: PBE elemental crystals; pmg: pymatgen's examples"
    add("--source", nargs="+", choices=("aflow", "dcdft", "pmg"), help=sources)
    add("--json", action="store_true", help="every field, instead of a table; density in g/cm3")
    add = command("get", "write a structure, in the format that FILE's name gives")
    add("--cell", **_CELL)
    add = command("info", "give a structure's formula, cell and symmetry", output=None)
    add("--symprec", type=positive, default=0.01)
    add("--sites", action="store_true", help="list the sites, and which are equivalent")


def _building_commands(command: Any) -> None:
    add = command("bulk", "build a simple crystal, by default in its primitive cell", False)
    add("formula", help="such as Cu or MgO")
    kinds = "sc fcc bcc hcp diamond zincblende rocksalt cesiumchloride fluorite wurtzite"
    add("prototype", type=str.lower, choices=kinds.split())
    add("--a", type=positive, required=True, help="of the conventional cell")
    add("--c", type=positive)
    add("--u", type=positive, help="wurtzite's internal parameter")
    add("--cell", **_CELL)
    add = command("crystal", "build a crystal from its space group", False)
    add("spacegroup", help="a number or a symbol")
    add("--lattice", nargs=6, type=positive, required=True, metavar="X", help="a b c and angles")
    add("--site", required=True, help="one of each orbit, in fractions such as 1/3", **_SITE)
    add = command("supercell", "repeat a cell")
    add("size", nargs="+", type=int, help="3 repeats, or a matrix's 9 entries by rows")
    add = command("slab", "cut an unrelaxed slab, with c along the normal")
    add("--miller", nargs=3, type=int, required=True, metavar="N", help="in SOURCE's own cell")
    add("--layers", type=count, required=True, help="atomic planes")
    add("--vacuum", type=positive, required=True, help="from the top plane to the next image")
    add("--repeat", nargs=2, type=count, default=[1, 1], help="of the primitive surface cell")
    add("--termination", type=int, default=0, help="the cut under the slab; 0 is the widest gap")
    add("--fix", type=int, default=0, metavar="N", help="freeze the N lowest planes, in a POSCAR")
    add = command("strain", "deform a cell, keeping its fractional coordinates")
    add("--volume", type=positive, metavar="FACTOR")
    add("--voigt", nargs=6, type=float, metavar="E", help="xx yy zz yz xz xy; engineering shear")
    add = command("edit", "make substitutions, vacancies, interstitials or adatoms")
    site = "SITE is an index in SOURCE, or an element for all of its sites"
    add("--replace", nargs=2, action="append", default=[], metavar=("SITE", "EL"), help=site)
    add("--remove", nargs="+", action="extend", default=[], metavar="SITE")
    add("--add", default=[], help="at fractional coordinates", **_SITE)


def _structure_result(call: argparse.Namespace) -> Any:
    from mattools import building, collection, inputs, structures

    if call.command == "search":
        rows = collection.search(call)
        table = ["\t".join(str(row.get(key, "")) for key in _COLUMNS).rstrip() for row in rows]
        return rows if call.json else "\n".join(["\t".join(_COLUMNS), *table])
    if call.command == "inputs":
        return inputs.write(call)
    if call.command == "info":
        structure = structures.read(call.source)
        row = structures.describe(structure, call.symprec)
        row["shortest_distance"] = round(structures.shortest_distance(structure), 5)
        return row | (
            {"site_list": structures.sites(structure, call.symprec)} if call.sites else {}
        )
    if call.command == "strain" and (call.volume is None) == (call.voigt is None):
        raise Refused("give either --volume or --voigt")
    structure = getattr(building, "convert" if call.command == "get" else call.command)(call)
    structures.write(structure, call.output)
    return {"file": call.output, **structures.describe(structure, None)}


def _result(call: argparse.Namespace) -> tuple[Any, list[dict[str, str]]]:
    if call.command == "validate":
        from mattools.validate import validate

        found = validate(call.path)
        return {"valid": all(one["level"] != "error" for one in found), "findings": found}, found
    if call.command == "diagnose":
        from mattools.diagnose import diagnose

        reports = diagnose(call.path)
        return reports, [one for report in reports for one in report["findings"]]
    return _structure_result(call), []


def main(arguments: list[str] | None = None) -> int:
    """Run one command, print its result, and return the exit code."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` is no error
    sys.stdout.reconfigure(encoding="utf-8")
    call = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(action="ignore"):
            result, found = _result(call)
    except (Refused, OSError, ValueError, KeyError, ArithmeticError) as error:
        print(f"mat {call.command}: {error}", file=sys.stderr)
        return 2
    print(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False))
    return int(any(one["level"] == "error" for one in found))
