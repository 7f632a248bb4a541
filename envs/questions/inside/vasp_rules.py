"""The one check that a VASP input set holds together, and would give a sound result."""

from __future__ import annotations

import math
import os

from harness.images.mattools.inside.incar import agree, parse

from ...common.inside.errors import Unreadable
from ...common.inside.files import exists, read_path
from . import vasp_physics, vasp_tags
from .vasp_files import Inputs, Kpoints, Poscar, element, parse_potcar_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Literal

    from harness import Submission

    from .common import Result

_LISTS = ("MAGMOM", "LDAUL", "LDAUU", "LDAUJ")


def vasp_inputs(
    submission: Submission,
    *,
    folder: str | list[str] = ".",
    optional: list[Literal["POSCAR", "KPOINTS"]] | None = None,
    run: Literal["static", "relaxation", "dynamics"] | None = None,
    functional: Literal["any", "pbe"] = "any",
    asked: list[str] | None = None,
) -> Result:
    """Each folder's files parse and agree with each other, and no setting spoils the result.

    With `run`, it must also be a plain self-consistent run of that kind. The tags and files in
    `asked` are the author's choice, and need only be well formed.
    """
    chosen = {name.upper() for name in asked or ()}
    for one in [folder] if isinstance(folder, str) else folder:
        inputs, found = _read(submission, one, optional or [])
        # Each step counts on the types and lengths that those before it have checked.
        found = found or list(_types(inputs)) or [*_lists(inputs), *_tetrahedra(inputs)]
        if not found:
            faults = [*vasp_physics.spoilt(inputs)]
            faults += vasp_physics.astray(inputs, run, functional) if run else ()
            found = [why for culprit, why in faults if culprit not in chosen]
        if found:
            return False, f"{'' if one == '.' else one + ': '}{found[0]}", found[:20]
    return True, "the input files are sound", None


def _read(submission: Submission, folder: str, optional: Sequence[str]) -> tuple[Inputs, list[str]]:
    """The folder's files, and what they lack or contradict."""
    incar, structure, mesh, spec, constraints = (
        os.path.normpath(os.path.join(folder, name))
        for name in ("INCAR", "POSCAR", "KPOINTS", "POTCAR.spec", "ICONST")
    )
    if not (given := parse(read_path(submission, incar))):
        raise Unreadable(f"{incar} sets no tag")
    inputs = Inputs(given)
    found = [
        f"{tag} is set twice, to different values"
        for tag, texts in given.items()
        if tag != "SYSTEM" and not all(agree(texts[0], text) for text in texts[1:])
    ]
    if "POSCAR" not in optional or exists(submission, structure):
        inputs.poscar = Poscar(read_path(submission, structure), structure)
        inputs.own_poscar = structure in submission.files
    if exists(submission, mesh):
        inputs.kpoints = Kpoints(read_path(submission, mesh), mesh)
    elif "KPOINTS" not in optional and "KSPACING" not in given:
        found.append("there is neither a KPOINTS nor KSPACING")
    if exists(submission, spec):
        inputs.potentials = parse_potcar_spec(read_path(submission, spec))
        if inputs.poscar and list(map(element, inputs.potentials)) != inputs.poscar.species:
            found.append("POTCAR.spec does not follow the POSCAR's species")
    if exists(submission, constraints):
        rows = map(str.split, read_path(submission, constraints).split("\n"))
        inputs.constrained = any(row[-1:] == ["0"] for row in rows)  # other statuses only watch
    return inputs, found


def _types(inputs: Inputs) -> Iterator[str]:
    numbers = {*_LISTS, *vasp_tags.NUMBERS, *vasp_tags.SOUND}
    for tag in inputs.tags:
        value = inputs.first(tag)
        numeric = isinstance(value, float)
        if tag in vasp_tags.POSITIVE and not (numeric and value > 0):
            yield f"{tag} must be a number above 0"
        elif tag in vasp_tags.NOT_NEGATIVE and not (numeric and value >= 0):
            yield f"{tag} must be a number, and not negative"
        elif tag in vasp_tags.WHOLE and not (numeric and value.is_integer()):
            yield f"{tag} must be a whole number"
        elif tag in vasp_tags.CHOICES and not (numeric and value in vasp_tags.CHOICES[tag]):
            yield f"{tag} has a value that VASP does not know"
        elif tag in vasp_tags.LOGICALS and not isinstance(value, bool):
            yield f"{tag} must be .TRUE. or .FALSE."
        elif tag == "LREAL" and not (isinstance(value, bool) or str(value).startswith(("a", "o"))):
            yield "LREAL must be .TRUE., .FALSE., Auto or On"
        elif tag in numbers and not numeric:
            yield f"{tag} must be given in numbers"


def _lists(inputs: Inputs) -> Iterator[str]:
    tags, poscar, vectors = inputs.tags, inputs.poscar, inputs.noncollinear
    if "MAGMOM" in tags:
        if poscar and len(tags["MAGMOM"]) != len(poscar.sites) * (3 if vectors else 1):
            yield f"MAGMOM needs {'three values' if vectors else 'one value'} for each atom"
        if any(tags["MAGMOM"]) and not vectors and inputs.first("ISPIN") != 2:
            yield "MAGMOM has no effect without ISPIN = 2"
    for tag in ("LDAUL", "LDAUU", "LDAUJ"):
        if poscar and tag in tags and len(tags[tag]) != len(poscar.species):
            yield f"{tag} needs one value for each species"
    if any(tags.get("LDAUU", ())) and not inputs.first("LDAU"):
        yield "LDAUU has no effect without LDAU = .TRUE."
    pairs = zip(tags.get("LDAUL", ()), tags.get("LDAUU", ()), strict=False)
    if any(shell < 0 and u for shell, u in pairs):
        yield "LDAUU is set on a species whose LDAUL is -1"


def _tetrahedra(inputs: Inputs) -> Iterator[str]:
    if inputs.first("ISMEAR") not in (-4, -5, -14, -15):
        return
    kpoints = inputs.kpoints
    mesh = [kpoints.count] if kpoints and kpoints.style == "explicit" else inputs.mesh()
    if kpoints and kpoints.style == "line":
        yield "tetrahedron smearing needs a mesh, not a path"
    elif mesh and math.prod(mesh) < 4:
        yield "tetrahedron smearing needs at least four k-points"
