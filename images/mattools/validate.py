"""Check a folder of VASP inputs, each by itself and against the others."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mattools import Refused, finding, inputs, read_text, structures
from mattools.inside.incar import uncommented
from mattools.tags import Findings, check, flag, number, numbers, read
from pymatgen.core import Structure

Problems = Iterator[tuple[str, str, str]]
VACUUM = 7.0  # Å without an atom


@dataclass
class Sampling:
    """How the zone is sampled."""

    style: str  # gamma, monkhorst, line, other
    mesh: tuple[int, ...] = ()


def validate(path: str) -> Findings:
    """`mat validate`: the folder's findings, errors first."""
    if not (folder := Path(path)).is_dir():
        raise Refused(f"there is no folder {path}")
    found: Findings = []

    def load(name, reader):
        try:
            return reader(folder / name)
        except (Refused, ValueError, IndexError) as error:
            present = (folder / name).exists()
            message = f"{name}: {error}" if present else f"there is no {name}"
            found.append(
                finding("error", "unreadable_file" if present else "missing_file", message)
            )

    tags, problems = load("INCAR", lambda file: read(read_text(file))) or ({}, [])
    found += problems + check(tags)
    structure = load("POSCAR", lambda file: structures.read(str(file)))
    sampling = load("KPOINTS", _sampling) if (folder / "KPOINTS").exists() else None
    rules = [_run(tags, folder), _kpoints(tags, sampling, structure, folder)]
    if structure:
        rules += [_lists(tags, structure), _geometry(tags, structure)]
        rules.append(_potentials(tags, structure, folder))
    found += [finding(*problem) for rule in rules for problem in rule]
    return sorted(found, key=lambda one: one["level"])


def _sampling(file: Path) -> Sampling:
    lines = [uncommented(line).strip().lower() for line in read_text(file).splitlines()]
    if len(lines) < 4:
        raise ValueError("it needs a comment, a count, a style and the points")
    count, style = int(lines[1].split()[0]), lines[2][:1]
    if style == "l":
        return Sampling("line")
    if count or style not in ("g", "m"):
        return Sampling("other")
    mesh = tuple(map(int, lines[3].split()[:3]))
    if len(mesh) < 3 or min(mesh) < 1:
        raise ValueError("the mesh must be three whole numbers above 0")
    return Sampling("gamma" if style == "g" else "monkhorst", mesh)


def _blocks(structure: Structure) -> list[tuple[str, int]]:
    symbols = (site.specie.symbol for site in structure)
    return [(symbol, len(list(group))) for symbol, group in itertools.groupby(symbols)]


def _run(tags: dict[str, str], folder: Path) -> Problems:
    steps = number(tags, "NSW", 0)
    method = number(tags, "IBRION", 0 if steps > 0 else -1)
    if steps > 0 and method == -1:
        yield "warning", "ions_frozen", "NSW is above 0, but IBRION = -1 moves no ion"
    if steps == 0 and method in (0, 1, 2, 3):
        yield "warning", "ions_frozen", f"IBRION = {method:g} moves no ion while NSW is 0"
    if steps > 0 and method == 0 and "POTIM" not in tags:
        yield "error", "no_time_step", "molecular dynamics (IBRION = 0) needs POTIM"
    if steps > 0 and method >= 0 and number(tags, "ISMEAR", 1) in (-4, -5):
        yield "warning", "tetrahedron_forces", "tetrahedra give a metal inexact forces"
    if (charge := number(tags, "ICHARG", 2)) in (1, 11) and not (folder / "CHGCAR").exists():
        yield "warning", "no_chgcar", f"ICHARG = {charge:g} reads a CHGCAR, and there is none"
    if charge >= 10 and flag(tags, "LHFCALC"):
        yield "error", "hybrid_fixed_density", "a hybrid functional cannot run with ICHARG >= 10"
    if "NCORE" in tags and "NPAR" in tags:
        yield "warning", "ncore_and_npar", "NPAR overrides NCORE: give one"


def _kpoints(
    tags: dict[str, str], sampling: Sampling | None, structure: Structure | None, folder: Path
) -> Problems:
    if (folder / "KPOINTS").exists():
        if "KSPACING" in tags:
            yield "warning", "kspacing_ignored", "KSPACING is ignored beside a KPOINTS file"
    else:
        if "KSPACING" not in tags:
            yield "warning", "no_kpoints", "with no KPOINTS, KSPACING is a coarse 0.5"
        if structure and (spacing := number(tags, "KSPACING", 0.5)) > 1e-6:
            lengths = structure.lattice.reciprocal_lattice.abc
            sampling = Sampling("gamma", tuple(math.ceil(one / spacing) for one in lengths))
    if not sampling:
        return
    few = sampling.style == "line" or (sampling.mesh and math.prod(sampling.mesh) < 4)
    if few and number(tags, "ISMEAR", 1) in (-4, -5):
        yield "error", "tetrahedron_mesh", "tetrahedra need a mesh of at least 4 k-points"
    if sampling.style == "line" and number(tags, "ICHARG", 2) < 10:
        yield "warning", "line_mode_scf", "a path cannot give the density: set ICHARG = 11"
    if structure and sampling.style == "monkhorst" and structure.lattice.is_hexagonal():
        axis = int(np.argmax([abs(angle - 90) for angle in structure.lattice.angles]))
        if any(count % 2 == 0 for i, count in enumerate(sampling.mesh) if i != axis):
            yield "warning", "hexagonal_mesh", "a hexagonal cell needs a mesh centred on Gamma"


def _lists(tags: dict[str, str], structure: Structure) -> Problems:
    blocks, vectors = _blocks(structure), flag(tags, "LNONCOLLINEAR") or flag(tags, "LSORBIT")
    if "MAGMOM" in tags:
        given, wanted = len(numbers(tags["MAGMOM"])), len(structure) * (3 if vectors else 1)
        if given != wanted:
            yield "error", "magmom_length", f"MAGMOM has {given} values, and needs {wanted}"
        if not vectors and number(tags, "ISPIN", 1) != 2:
            yield "warning", "magmom_ignored", "MAGMOM does nothing without ISPIN = 2"
    lists = {tag: numbers(tags[tag]) for tag in ("LDAUL", "LDAUU", "LDAUJ") if tag in tags}
    if not flag(tags, "LDAU"):
        if any(lists.get("LDAUU", ())):
            yield "warning", "ldau_off", "LDAUU does nothing without LDAU = .TRUE."
        return
    for tag, values in lists.items():
        if len(values) != len(blocks):
            yield (
                "error",
                "ldau_length",
                f"{tag} has {len(values)} values for {len(blocks)} species",
            )
    shells = lists.get("LDAUL", [2] * len(blocks))
    used = [one for one in zip(blocks, shells, lists.get("LDAUU", ()), strict=False) if one[2]]
    for (symbol, _), shell, _ in used:
        if shell >= 2 and next(e for e in structure.elements if e.symbol == symbol).Z < 19:
            yield "error", "ldau_species", f"U acts on l = {shell:g} of {symbol}: check the order"
    if number(tags, "LMAXMIX", 2) < (needed := 2 * max((one[1] for one in used), default=0)):
        yield "warning", "lmaxmix", f"DFT+U on these shells needs LMAXMIX = {needed:g}"


def _geometry(tags: dict[str, str], structure: Structure) -> Problems:
    if (distance := structures.shortest_distance(structure)) < 0.6:
        yield "error", "atoms_overlap", f"two atoms are {distance:.2f} Å apart"
    if np.linalg.det(structure.lattice.matrix) < 0:
        yield "error", "left_handed", "the cell is left-handed: swap two of its vectors"
    fractions = np.sort(structure.frac_coords % 1, axis=0)
    gaps = np.diff(fractions, axis=0, append=fractions[:1] + 1).max(axis=0)
    widths = gaps / structure.lattice.reciprocal_lattice_crystallographic.abc
    if widths.max() > VACUUM and number(tags, "NSW", 0) and number(tags, "ISIF", 2) in (3, 6, 7):
        yield "warning", "vacuum_relaxed", "this ISIF lets the vacuum shrink: use ISIF = 2"


def _potentials(tags: dict[str, str], structure: Structure, folder: Path) -> Problems:
    if (folder / "POTCAR").is_file():
        text = read_text(folder / "POTCAR")
        names = re.findall(r"TITEL\s*=\s*\S+\s+(\S+)", text)
        electrons = [float(one) for one in re.findall(r"ZVAL\s*=\s*(\d+\.?\d*)", text)]
        cutoff = max(map(float, re.findall(r"ENMAX\s*=\s*(\d+\.?\d*)", text)), default=0)
        if number(tags, "ENCUT", cutoff) < cutoff:
            yield "warning", "encut_low", f"ENCUT is below the potentials' {cutoff:g} eV"
    elif (folder / "POTCAR.spec").is_file():
        electrons = inputs.valences(names := read_text(folder / "POTCAR.spec").split())
        if None in electrons:
            yield (
                "error",
                "unknown_potential",
                f"no PBE potential is {names[electrons.index(None)]}",
            )
    else:
        yield "warning", "no_potentials", "there is neither a POTCAR nor a POTCAR.spec"
        return
    symbols, counts = zip(*_blocks(structure), strict=True)
    if tuple(re.match("[A-Za-z]*", name)[0] for name in names) != symbols:
        message = f"the potentials are {' '.join(names)}, and POSCAR has {' '.join(symbols)}"
        yield "error", "species_order", message
    elif None not in electrons and len(electrons) == len(counts):
        total = number(tags, "NELECT", float(np.dot(electrons, counts)))
        least = total if flag(tags, "LNONCOLLINEAR") or flag(tags, "LSORBIT") else total / 2
        if number(tags, "NBANDS", least) < least:
            yield "error", "too_few_bands", f"NBANDS cannot hold {total:g} electrons"
