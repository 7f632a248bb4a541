"""Whether a VASP input set that is well formed would give a sound result."""

from __future__ import annotations

import itertools
import math

from . import vasp_tags

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .vasp_files import Inputs

    Faults = Iterator[tuple[str, str]]  # the tag or file at fault, and why

_VACUUM = 6  # Å without an atom
_SAMPLED = 7  # Å, the least period of the supercell that a k-point mesh stands for
_WAVE_NUMBER = 0.5123  # 1/Å, of an electron of 1 eV


def spoilt(inputs: Inputs) -> Faults:
    """What would spoil a calculation of any kind."""
    for tag, (low, high) in vasp_tags.SOUND.items():
        if not all(low <= value <= high for value in inputs.tags.get(tag, ())):
            yield tag, f"{tag} is outside the range of any sound calculation"
    for rule in (_basis, _electrons, _smearing, _hubbard, _ions, _cell):
        yield from rule(inputs)


def astray(inputs: Inputs, run: str, functional: str) -> Faults:
    """What would make it other than a plain self-consistent run of that kind."""
    neutral = vasp_tags.NEUTRAL | (vasp_tags.PBE if functional == "pbe" else {})
    for tag, allowed in neutral.items():
        given = inputs.tags.get(tag, [])
        words = given and isinstance(given[0], str)
        if any(value not in allowed for value in (given[:1] if words else given)):
            yield tag, f"{tag} changes the calculation in a way that was not asked for"
    if not _self_consistent(inputs):
        yield "ALGO", "this ALGO does not find the ground state"
    if not inputs.word("PREC", "n").startswith(tuple("namhsl" if run == "dynamics" else "namhs")):
        yield "PREC", "PREC is unknown, or too low for this run"
    held = inputs.first("NUPDOWN", -1)
    if held >= 0 and abs(held - abs(sum(inputs.tags.get("MAGMOM", ())))) > 0.05:
        yield "NUPDOWN", "NUPDOWN holds the spin away from that of the starting moments"
    yield from _motion(inputs, run)
    # A force field that is trained on the fly still rests on DFT, but only dynamics can train it.
    resumed = max(inputs.first(tag, 0) not in (0, 1) for tag in ("ML_ISTART", "ML_FF_ISTART"))
    training = run == "dynamics" and inputs.word("ML_MODE", "train") == "train" and not resumed
    for tag in ("ML_LMLFF", "ML_FF_LMLFF"):
        if inputs.first(tag) and not training:
            yield tag, f"{tag} puts a force field in the place of DFT"
    for rule in (_charge, _functional, _parts, _dipole, _sampling):
        yield from rule(inputs)


def _charge(inputs: Inputs) -> Faults:
    """NELECT may state the neutral count: of the named potentials, or else of any usual ones."""
    if "NELECT" not in inputs.tags:
        return
    totals: set[int] = set()
    if poscar := inputs.poscar:
        totals = {0}
        names = dict(zip(poscar.species, inputs.potentials, strict=False))
        for symbol in set(poscar.species):
            extras = {end: n for end, n, symbols in vasp_tags.SEMICORE if symbol in symbols}
            choices = {0, *extras.values()}
            if symbol in names:
                choices = {sum(extras.get(end, 0) for end in names[symbol].split("_")[1:])}
            base, count = vasp_tags.VALENCE.get(symbol, 3), poscar.sites.count(symbol)
            totals = {total + count * (base + extra) for total in totals for extra in choices}
    if inputs.first("NELECT") not in totals:
        yield "NELECT", "NELECT charges the cell, which was not asked for"


def _parts(inputs: Inputs) -> Faults:
    """A functional that is put together from parts needs both exchange and correlation."""
    lists = {"XC": inputs.tags["XC"]} if "XC" in inputs.tags else {}
    if {inputs.first("GGA"), inputs.first("METAGGA")} & {"libxc", "li"}:
        lists["LIBXC1"] = [inputs.first("LIBXC1"), inputs.first("LIBXC2")]
    for tag, names in lists.items():
        if isinstance(names[0] if names else None, float):  # Libxc's numbers do not tell
            continue
        parts = {part for name in names for part in str(name).split("_")} & {"x", "c", "xc"}
        known = {*vasp_tags.GGAS, *vasp_tags.META_GGAS} - {"none", "--", False, "libxc", "li"}
        whole = "xc" in parts or parts == {"x", "c"} if parts else known.intersection(names[:1])
        if not whole:
            yield tag, f"{tag} names no whole functional"


def _self_consistent(inputs: Inputs) -> bool:
    algorithm = inputs.word("ALGO", "normal")
    known = algorithm.startswith(vasp_tags.GROUND_STATE)
    return known and not algorithm.startswith(vasp_tags.NOT_GROUND_STATE)


def _moves(inputs: Inputs) -> int | None:
    """IBRION, if the ions take steps."""
    method = int(inputs.first("IBRION", 0))
    return method if inputs.first("NSW", 0) > 1 and 0 <= method <= 3 else None


def _basis(inputs: Inputs) -> Faults:
    poscar, soft = inputs.poscar, [one[:-2] for one in inputs.potentials if one.endswith("_s")]
    elements = poscar.species if poscar else []
    least = max([200, *(250 if x in soft else vasp_tags.CUTOFFS.get(x, 0) for x in elements)])
    if (cutoff := inputs.first("ENCUT", least)) < least:
        yield "ENCUT", "ENCUT is too low for these elements"
    if not poscar:
        return
    for tag, vector in zip(vasp_tags.GRIDS, itertools.cycle(poscar.lattice)):
        needed = _WAVE_NUMBER * math.sqrt(cutoff) * math.hypot(*vector) / math.pi
        if inputs.first(tag, needed) < needed:
            yield tag, f"{tag} is too coarse to hold the plane waves"
    electrons = inputs.first("NELECT", sum(vasp_tags.VALENCE.get(x, 3) for x in poscar.sites))
    spin = inputs.first("NUPDOWN", -1)
    spin = abs(sum(inputs.tags.get("MAGMOM", ()))) if spin < 0 else spin
    filled = electrons if inputs.noncollinear else min(electrons, (electrons + spin) / 2)
    if inputs.first("NBANDS", filled) < filled:
        for tag in ("NBANDS", *filter(inputs.first, ("LSORBIT", "LNONCOLLINEAR"))):
            yield tag, "NBANDS cannot hold the electrons"


def _electrons(inputs: Inputs) -> Faults:
    if inputs.first("EDIFF", 0) > max(1e-3, 5.1e-5 * inputs.atoms):  # pymatgen's is 5e-5 an atom
        yield "EDIFF", "EDIFF is too loose to converge the electrons"
    steps = inputs.first("NELM", 60)
    # Diagonalising once, from a density that is read in, is a calculation of its own.
    once = inputs.word("ALGO", "").startswith("e") or not _self_consistent(inputs)
    if steps < 20 and not once:
        yield "NELM", "NELM leaves too few steps to converge the electrons"
    if inputs.first("NELMIN", 0) > steps:
        yield "NELMIN", "NELMIN is above NELM"
    if "NELMDL" in inputs.tags and abs(inputs.first("NELMDL", 0)) > 0.7 * steps:
        yield "NELMDL", "NELMDL leaves too few steps in which the density may change"


def _smearing(inputs: Inputs) -> Faults:
    kind = inputs.first("ISMEAR", 1)
    ionic = inputs.poscar and any(x in vasp_tags.ANIONS for x in inputs.poscar.species)
    widest = 0.5 if kind > 0 and not ionic else 0.3
    if kind not in (-2, -3, -4, -5) and not 1e-5 <= inputs.first("SIGMA", 0.2) <= widest:
        yield "SIGMA", "SIGMA is no usable width for this smearing"


def _hubbard(inputs: Inputs) -> Faults:
    if inputs.first("LDAU") and inputs.first("LDAUTYPE", 2) != 3:  # which takes two potentials
        for _, _, u, j in _shells(inputs):
            if j and j >= u:
                yield "LDAUJ", "LDAUJ cancels U: the effective U is not above 0"


def _shells(inputs: Inputs) -> list[tuple[str, float, float, float]]:
    """Each species whose LDAUL names a shell, with that shell, U and J."""
    lists = (("LDAUL", 2), ("LDAUU", 0), ("LDAUJ", 0))
    columns = (inputs.tags.get(tag) or itertools.repeat(default) for tag, default in lists)
    rows = zip(inputs.poscar.species if inputs.poscar else (), *columns, strict=False)
    return [(symbol, shell, u, j) for symbol, shell, u, j in rows if shell >= 0]


def _ions(inputs: Inputs) -> Faults:
    if (method := _moves(inputs)) is None:
        return
    if method == 0:
        if not 0.01 <= inputs.first("POTIM", 0) <= 10:
            yield "POTIM", "molecular dynamics needs a usable time step in POTIM"
        return
    # The VTST optimisers are switched on in just this way, and choose their own steps.
    vtst = method == 3 and inputs.first("IOPT") in (1, 2, 3, 4, 7)
    if not (vtst or 0.005 <= inputs.first("POTIM", 0.5) <= 3):
        yield "POTIM", "with this POTIM the ions cannot relax"
    if not -0.2 <= inputs.first("EDIFFG", 0) <= max(0.01, 5.1e-4 * inputs.atoms):
        yield "EDIFFG", "EDIFFG is so loose that the relaxation would stop at once"
    if 0 < abs(inputs.first("EDIFFG", 0)) < 1e-9:
        yield "EDIFFG", "EDIFFG can never be met"


def _cell(inputs: Inputs) -> Faults:
    if not (poscar := inputs.poscar):
        return
    if poscar.volume < 0:
        yield "POSCAR", "the cell is left-handed, which VASP refuses"
    only_ions = _moves(inputs) is not None and inputs.first("ISIF", 2) < 3
    if only_ions and not any(map(any, poscar.free)):
        yield "POSCAR", "every atom is frozen"


def _motion(inputs: Inputs, run: str) -> Faults:
    steps, method = inputs.first("NSW", 0), _moves(inputs)
    if run == "static":
        if steps > 1:
            yield "NSW", "a static run takes no ionic steps"
        if inputs.first("IBRION", -1) > 3:
            yield "IBRION", "this IBRION does not give a static run"
        return
    if steps < 10:
        yield "NSW", "NSW leaves the ions too few steps"
    if method not in ((0,) if run == "dynamics" else (1, 2, 3)):
        yield "IBRION", f"this IBRION does not give {run}"
    if inputs.first("ISIF", 2) in (5, 6, 7):
        yield "ISIF", "this ISIF moves no ion"
    if run == "dynamics" and inputs.first("SMASS") in (-1, -2):
        yield "SMASS", "this SMASS overrides the velocities"
    if run == "relaxation" and inputs.first("IBRION") == 3 and inputs.first("SMASS", 0) >= 2:
        yield "SMASS", "this SMASS damps all motion"
    if inputs.word("METAGGA", "") in ("mbj", "lmbj"):
        yield "METAGGA", "this METAGGA is only a potential, and gives no forces"
    if inputs.poscar and inputs.own_poscar and not all(map(all, inputs.poscar.free)):
        yield "POSCAR", "atoms are frozen that were not asked to be"
    if inputs.constrained:
        yield "ICONST", "ICONST holds coordinates that were not asked to be held"
    if inputs.poscar and inputs.first("ISIF", 2) == 3 and max(inputs.poscar.gaps()) > _VACUUM:
        yield "ISIF", "this ISIF lets the vacuum collapse"


def _functional(inputs: Inputs) -> Faults:
    """Any established functional will do, but not a part of one, or two corrections at once."""
    hybrid, dispersion = inputs.first("LHFCALC"), inputs.first("LUSE_VDW")
    if inputs.first("GGA", "pe") not in vasp_tags.GGAS:
        yield "GGA", "GGA names no whole functional"
    if inputs.first("METAGGA", "none") not in vasp_tags.META_GGAS:
        yield "METAGGA", "METAGGA names no whole functional"
    exchange, b3lyp = 0.4 if hybrid else 1, inputs.first("GGA") in ("b3", "b5")
    shares = dict.fromkeys(("ALDAX", "AGGAX", "AMGGAX"), exchange)
    shares |= {"ALDAC": 1, "AMGGAC": 1, "AGGAC": 0 if dispersion else 1}
    for tag, least in shares.items():
        if not b3lyp and not least <= inputs.first(tag, 1) <= 1:
            yield tag, f"{tag} scales a part of the functional"
    if dispersion and inputs.first("IVDW", 0):
        yield "IVDW", "IVDW and LUSE_VDW count dispersion twice"
    used = [row for row in _shells(inputs) if row[2]] if inputs.first("LDAU") else []
    if used and hybrid:
        yield "LHFCALC", "exact exchange on top of U corrects the same error twice"
    for symbol, shell, *_ in used:
        if symbol not in vasp_tags.CORRELATED.get(int(shell), ()):
            yield "LDAUU", f"U acts on a shell of {symbol} that was not asked for"


def _dipole(inputs: Inputs) -> Faults:
    if not (inputs.first("LDIPOL") and inputs.poscar):
        return
    axis, gaps = int(inputs.first("IDIPOL", 0)), inputs.poscar.gaps()
    if not axis or min(gaps if axis == 4 else [gaps[axis - 1]]) < _VACUUM:
        yield "IDIPOL", "LDIPOL needs an IDIPOL that points across a vacuum"
    if inputs.first("EPSILON", 1) != 1:
        yield "EPSILON", "EPSILON scales the dipole correction, but a vacuum screens nothing"


def _sampling(inputs: Inputs) -> Faults:
    name = "KPOINTS" if inputs.kpoints else "KSPACING"
    if inputs.kpoints and inputs.kpoints.style == "line":
        yield name, "a path of k-points cannot give the density"
    elif inputs.poscar and (mesh := inputs.mesh()):
        periods = [n / b for n, b in zip(mesh, inputs.poscar.reciprocal_lengths(), strict=True)]
        if min(periods) < _SAMPLED:
            yield name, "the k-points are too few for this cell"
