"""Write one of pymatgen's VASP input sets."""

import bz2
import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from mattools import Refused, collection, structures
from mattools.tags import check, read


def valences(symbols: list[str]) -> list[float | None]:
    """The electrons of each PBE potential, from pymatgen's table. None for an unknown name."""
    path = collection.shipped("pymatgen", "io/vasp/potcar-summary-stats.json.bz2")
    table = json.loads(bz2.decompress(path.read_bytes()))
    known = {
        entry["symbol"]: entry["ZVAL"]
        for release in ("PBE", "PBE_54", "PBE_64")
        for entries in table[release].values()
        for entry in entries
    }
    return [known.get(symbol) for symbol in symbols]


def write(call: Namespace) -> dict[str, Any]:
    """`mat inputs`: write the files, and return what they hold."""
    from pymatgen.io.vasp import sets
    from pymatgen.io.vasp.inputs import Incar, Kpoints

    structure = structures.ordered(structures.read(call.source))
    tags, problems = read("\n".join(call.incar))
    problems += check(tags)
    if errors := [one for one in problems if one["level"] == "error" or one["code"] == "no_tag"]:
        raise Refused(f"--incar: {errors[0]['message']}")
    if call.potcar and not os.environ.get("PMG_VASP_PSP_DIR"):
        raise Refused(
            "--potcar needs licensed potentials, in the folder that PMG_VASP_PSP_DIR names"
        )
    options: dict[str, Any] = {}
    if call.mesh:
        options["user_kpoints_settings"] = Kpoints.gamma_automatic(tuple(call.mesh))
        options["user_incar_settings"] = {"KSPACING": None}
    files = getattr(sets, call.set)(structure, **options).get_input_set(potcar_spec=not call.potcar)
    # Set afterwards, so that a list is written as it was given: in the order of the new POSCAR.
    given = "\n".join(f"{tag} = {value}" for tag, value in tags.items())
    files["INCAR"].update(Incar.from_str(given))
    for tag in call.unset:
        files["INCAR"].pop(tag.upper(), None)
    texts = {name: str(content) for name, content in files.items() if content is not None}
    Path(call.output).mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        Path(call.output, name).write_text(text.rstrip("\n") + "\n")
    poscar = files["POSCAR"]
    potentials = files["POTCAR"].symbols if call.potcar else texts["POTCAR.spec"].split()
    electrons = valences(potentials)
    return {
        "folder": call.output,
        "files": sorted(texts),
        "species": poscar.site_symbols,
        "counts": poscar.natoms,
        "potentials": potentials,
        "electrons": None
        if None in electrons
        else sum(one * count for one, count in zip(electrons, poscar.natoms, strict=True)),
    }
