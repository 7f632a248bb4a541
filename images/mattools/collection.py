"""The offline collection: the crystals that pymatgen and ASE ship, read from where they lie."""

import functools
import gzip
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mattools import Refused, structures
from pymatgen.core import Composition, Element, Structure


@dataclass
class Entry:
    """One crystal of the collection. Its structure is read only by `load`."""

    id: str
    composition: Composition
    load: Callable[[], Structure]
    facts: dict[str, Any] = field(default_factory=dict)


def shipped(package: str, path: str) -> Path:
    """pymatgen's folder may be spread over several places."""
    for folder in find_spec(package).submodule_search_locations:
        if (found := Path(folder, path)).exists():
            return found
    raise Refused(f"this version of {package} lacks {path}")


def _composition(document: dict[str, Any]) -> Composition:
    amounts: dict[str, float] = {}
    for part in (part for site in document["sites"] for part in site["species"]):
        amounts[part["element"]] = amounts.get(part["element"], 0) + part["occu"]
    return Composition(amounts)


def _from_document(document: dict[str, Any]) -> Structure:
    sites = document["sites"]
    species = [{part["element"]: part["occu"] for part in site["species"]} for site in sites]
    return Structure(document["lattice"]["matrix"], species, [site["abc"] for site in sites])


def _aflow() -> Iterator[Entry]:
    path = shipped("pymatgen", "analysis/prototypes/aflow_prototypes.json.gz")
    for record in json.loads(gzip.decompress(path.read_bytes())):
        tags, composition = record["tags"], _composition(record["snl"])
        facts = {"name": tags["mineral"], "prototype": tags["aflow"]}
        if tags["strukturbericht"] != "None":
            facts["strukturbericht"] = tags["strukturbericht"]
        name = f"aflow-{structures.formula(composition)}-{tags['aflow']}"
        yield Entry(name, composition, functools.partial(_from_document, record["snl"]), facts)


def _dcdft() -> Iterator[Entry]:
    rows = json.loads(shipped("ase", "collections/dcdft.json").read_text())
    for row in (rows[str(number)] for number in rows["ids"]):
        pairs = row["key_value_pairs"]
        symbols = [pairs["name"]] * len(row["numbers"])
        load = functools.partial(
            Structure, row["cell"], symbols, row["positions"], coords_are_cartesian=True
        )
        facts = {
            "wien2k_volume_per_atom": pairs["wien2k_volume"],
            "wien2k_bulk_modulus_gpa": pairs["wien2k_B"],
            "wien2k_bulk_modulus_derivative": pairs["wien2k_Bp"],
        }
        yield Entry(f"dcdft-{pairs['name']}", Composition(pairs["name"]), load, facts)


def _examples() -> Iterator[Entry]:
    for path in sorted(shipped("pymatgen", "util/structures").glob("*.json")):
        document = json.loads(path.read_text())
        name = "pmg-" + re.sub(r"\W", "", path.stem)
        yield Entry(name, _composition(document), functools.partial(_from_document, document))


SOURCES = {"aflow": _aflow, "dcdft": _dcdft, "pmg": _examples}


def get(name: str) -> Entry:
    """The entry with this id. Raises Refused if there is none."""
    for entry in SOURCES.get(name.partition("-")[0], list)():
        if entry.id == name:
            return entry
    raise Refused(f"{name} is neither a file nor an id that `mat search` lists")


def _elements(symbols: list[str]) -> set[str]:
    words = {word.capitalize() for text in symbols for word in re.findall(r"[^\s,-]+", text)}
    if unknown := sorted(word for word in words if not Element.is_valid_symbol(word)):
        raise Refused(f"{unknown[0]} is not an element")
    return words


def _plain(text: str) -> str:
    return re.sub(r"[\s_]", "", text).lower()


def search(query: Any) -> list[dict[str, Any]]:
    """Composition and names come first, since symmetry takes far longer to find."""
    entries = [entry for name in query.source or SOURCES for entry in SOURCES[name]()]
    needed, barred = _elements(query.elements), _elements(query.exclude)
    system = _elements([query.chemsys or ""])
    wanted = Composition(query.formula, strict=True) if query.formula else None
    rows = []
    for entry in sorted(entries, key=lambda entry: entry.id):
        present, facts = set(entry.composition.as_dict()), entry.facts
        labels = {_plain(facts.get(key, "")) for key in ("prototype", "strukturbericht")}
        if (
            not needed <= present
            or barred & present
            or (system and system != present)
            or query.nelements not in (None, len(present))
            or (wanted and structures.formula(wanted) != structures.formula(entry.composition))
            or _plain(query.name or "") not in _plain(facts.get("name", ""))
            or (query.prototype and _plain(query.prototype) not in labels)
        ):
            continue
        row = {"id": entry.id, **structures.describe(entry.load()), **facts}
        groups = {str(row["spacegroup"]), _plain(row["spacegroup_symbol"])}
        if (
            (not query.spacegroup or _plain(query.spacegroup) in groups)
            and query.crystal_system in (None, row["crystal_system"])
            and (query.max_sites is None or row["sites"] <= query.max_sites)
        ):
            rows.append(row)
    return rows
