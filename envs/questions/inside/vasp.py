"""Verifiers that parse VASP's input files."""

from __future__ import annotations

import math
import os

from harness.images.mattools.inside.incar import parse, values

from ...common.inside.errors import Unreadable
from ...common.inside.files import locate, read_path, read_text
from .common import in_range, judged
from .vasp_files import Kpoints, Poscar, element, parse_potcar_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from harness import Submission
    from harness.images.mattools.inside.incar import Value

    from .common import Result, Scalar
    from .common import Rule as TagRule

# Of these tags' words, VASP reads the first letter.
_INITIALS = {
    "PREC": ("low", "medium", "high", "normal", "single", "accurate"),
    "ALGO": ("normal", "fast", "veryfast", "all", "damped"),
    "LREAL": ("auto", "on"),
}
_ONE_WORD = ("GGA", "METAGGA", "ALGO", "PREC", "LREAL", "PRECFOCK")  # the rest is a remark


def _read(tag: str, given: Any) -> list[Value]:
    text = " ".join(map(str, given)) if isinstance(given, list) else str(given)
    found: list[Value] = values(text)
    if tag in _ONE_WORD:
        found = found[:1]
    if tag in _INITIALS and found and isinstance(word := found[0], str):
        return [next((full for full in _INITIALS[tag] if word and full.startswith(word)), word)]
    return found


def _same(ours: list[Value], theirs: list[Value]) -> bool:
    return len(ours) == len(theirs) and all(
        type(a) is type(b) and (math.isclose(a, b) if type(a) is type(b) is float else a == b)
        for a, b in zip(ours, theirs, strict=True)
    )


def _meets(tag: str, found: list[Value], rule: Any) -> bool:
    if not isinstance(rule, dict):
        return _same(found, _read(tag, rule))
    if rule.get("absent") or not found:
        return False
    if rule.get("magnitude"):
        found = [abs(one) if isinstance(one, float) else one for one in found]
    if rule.get("allowed_values") is not None:
        return any(_same(found, _read(tag, one)) for one in rule["allowed_values"])
    if rule.get("sum"):
        numbers = [one for one in found if isinstance(one, float)]
        return bool(numbers) and in_range(rule, round(sum(numbers), 9))
    if isinstance(rule.get("expected"), str | list):
        wanted = _read(tag, rule["expected"])
        pairs = zip(found, wanted, strict=False)
        return len(found) == len(wanted) and all(
            in_range(rule | {"expected": b}, a) if isinstance(b, float) else a == b
            for a, b in pairs
        )
    bounded = any(rule.get(key) is not None for key in ("expected", "min", "max"))
    return not bounded or all(in_range(rule, one) for one in found)


def _may_be_absent(rule: Any) -> bool:
    return isinstance(rule, dict) and bool(rule.get("absent") or rule.get("allow_missing_key"))


def _beside(submission: Submission, path: str, name: str = "POSCAR") -> Poscar:
    path = os.path.join(os.path.dirname(path), name)
    return Poscar(read_path(submission, path), path)


def incar_tags(
    submission: Submission,
    *,
    filename: str = "INCAR",
    tags: dict[str, Scalar | list[Scalar] | TagRule] | None = None,
    per_species: dict[str, dict[str, Scalar | TagRule]] | None = None,
    anywhere: bool,
) -> Result:
    """Each tag has this value. A tag that is set twice must have it both times."""
    path = locate(submission, filename, anywhere)
    given = parse(read_path(submission, path))
    for name, rule in (tags or {}).items():
        found = given.get(tag := name.upper(), [])
        if not found and isinstance(rule, dict) and rule.get("default") is not None:
            found = [rule["default"]]
        holds = all(_meets(tag, _read(tag, one), rule) for one in found)
        if not (holds if found else _may_be_absent(rule)):
            return judged(False, tag, found[:5], rule)
    for name, rules in (per_species or {}).items():
        poscar = _beside(submission, path)
        owners = poscar.sites if (tag := name.upper()) == "MAGMOM" else poscar.species
        for text in given.get(tag, [""]):
            if len(listed := values(text)) != len(owners):
                return judged(False, f"the length of {tag}", len(listed), len(owners))
            for symbol, rule in rules.items():
                own = [one for one, owner in zip(listed, owners, strict=True) if owner == symbol]
                groups = [own] if isinstance(rule, dict) and rule.get("sum") else [[x] for x in own]
                if not own or not all(_meets(tag, group, rule) for group in groups):
                    return judged(False, f"{tag} on {symbol}", own[:20], rule)
    names = [name.upper() for name in (*(tags or ()), *(per_species or ()))]
    return judged(True, path, {tag: given.get(tag) for tag in names}, [tags, per_species])


def kpoints_mesh(
    submission: Submission,
    *,
    filename: str = "KPOINTS",
    mesh: tuple[int, int, int] | None = None,
    min_mesh: tuple[int, int, int] | None = None,
    max_mesh: tuple[int, int, int] | None = None,
    style: Literal["gamma", "monkhorst", "any"] = "gamma",
    anywhere: bool,
) -> Result:
    """An automatic mesh with no shift. Where every division is odd, the styles are one mesh."""
    path = locate(submission, filename, anywhere)
    kpoints = Kpoints(read_path(submission, path), path)
    if kpoints.style in ("line", "explicit"):
        raise Unreadable(f"{path} is not an automatic mesh")
    auto = kpoints.style in ("auto", "generalised")  # both are centred on Gamma
    found = kpoints.divisions(poscar := _beside(submission, path)) if auto else kpoints.mesh
    if kpoints.style == "generalised":
        entries = sum(x != 0 for row in kpoints.supercell(poscar) for x in row)
        if entries > 3 and (mesh or max_mesh):
            raise Unreadable(f"the mesh of {path} does not follow the reciprocal axes")
    low, high = mesh or min_mesh or found, mesh or max_mesh or found
    passed = (
        all(a <= n <= b for a, n, b in zip(low, found, high, strict=True))
        and (style in ("any", "gamma" if auto else kpoints.style) or all(n % 2 for n in found))
        and not any(kpoints.shift)
    )
    seen = {"style": kpoints.style, "mesh": found, "shift": kpoints.shift}
    return judged(passed, "the mesh", seen, {"style": style, "from": low, "to": high})


def poscar_sites(
    submission: Submission,
    *,
    filename: str = "POSCAR",
    species: list[str] | None = None,
    counts: list[int] | None = None,
    fixed: int | None = None,
    fixed_at: Literal["bottom", "middle", "any"] = "bottom",
    anywhere: bool,
) -> Result:
    """What StructureMatcher cannot see: the order of the species, and selective dynamics."""
    poscar = Poscar(read_text(submission, filename, anywhere), filename)
    if species is not None and poscar.species != species:
        return judged(False, "the order of the species", poscar.species, species)
    if counts is not None and poscar.counts != counts:
        return judged(False, "the number of atoms", poscar.counts, counts)
    held = [not any(flags) for flags in poscar.free]
    if fixed is not None:
        if sum(held) != fixed or sum(map(all, poscar.free)) != len(held) - fixed:
            return judged(False, "the number of fixed atoms", sum(held), fixed)
        heights = _heights(poscar)
        if fixed_at == "middle":
            heights = [abs(height - max(heights) / 2) for height in heights]
        inner = [height for height, one in zip(heights, held, strict=True) if one]
        outer = [height for height, one in zip(heights, held, strict=True) if not one]
        if fixed_at != "any" and max(inner, default=0) > min(outer, default=1) + 1e-6:
            return judged(False, "the choice of fixed atoms", inner[:20], fixed_at)
    return True, f"{filename} is right", {"species": poscar.species, "fixed": sum(held)}


def _heights(poscar: Poscar) -> list[float]:
    """Fractions of c above the slab's underside, which is where the widest gap ends."""
    levels = sorted(row[2] % 1 for row in poscar.fractions)
    gaps = zip([levels[-1] - 1, *levels], levels, strict=False)
    bottom = max(gaps, key=lambda gap: gap[1] - gap[0])[1]
    return [(row[2] % 1 - bottom) % 1 for row in poscar.fractions]


def potcar_spec(
    submission: Submission,
    *,
    filename: str = "POTCAR.spec",
    symbols: list[str | list[str]],
    anywhere: bool,
) -> Result:
    """These potentials, in the order of the POSCAR beside it; with no POSCAR, in this order."""
    path = locate(submission, filename, anywhere)
    found = parse_potcar_spec(read_path(submission, path))
    choices = [[one] if isinstance(one, str) else one for one in symbols]
    if os.path.lexists(os.path.join(submission.workdir, os.path.dirname(path), "POSCAR")):
        species = _beside(submission, path).species
        by_element = {element(choice[0]): choice for choice in choices}
        if set(species) != set(by_element):
            return judged(False, "the POSCAR's set of species", species, symbols)
        choices = [by_element[one] for one in species]
    passed = len(found) == len(choices) and all(map(list.__contains__, choices, found))
    return judged(passed, path, found[:20], choices)
