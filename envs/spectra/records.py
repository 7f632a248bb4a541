"""Read NMR8K's records, without RDKit."""

import functools
import gzip
import re
import zlib
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.tasks import data

from .inside.graph import Graph

DATASET = "science/nmr"
Record = dict[str, Any]

_FIELD = re.compile(r"(?m)^> +<(.+?)>.*\n(.*)")
_VALENCES = {"B": (3,), "C": (4,), "N": (3, 5), "O": (2,), "Si": (4,), "P": (3, 5), "S": (2, 4, 6)}
_SOLVENTS = {"CDCl3": "CDCl3", "DMSO": "DMSO-d6", "D2O": "D2O", "CD3OD": "CD3OD", "CCl4": "CCl4"}


def path() -> Path:
    """Where the records are, once they have been fetched."""
    return data.folder(DATASET) / "NMR8K.sdf.gz"


def texts() -> dict[int, str]:
    """{nmrshiftdb2's number: the record's text}, less those whose spectra are calculated."""
    return _texts(path())


@functools.lru_cache(maxsize=1)
def _texts(source: Path) -> dict[int, str]:
    try:
        whole = gzip.decompress(source.read_bytes()).decode()
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise _damaged(f"cannot be read ({error})") from None
    return {
        int(number[1]): text
        for text in whole.split("$$$$\n")
        if (number := re.search(r"<nmrshiftdb2 ID>.*\n(\d+)", text)) and "<Program>" not in text
    }


def _damaged(why: str) -> UsageError:
    return UsageError(f"{path()} {why}: run `harness data fetch {DATASET}`.")


def read(number: int) -> Record:
    """As JSON. `13C` and `1H` list [heavy atom, shift], from the first spectrum of each."""
    if not (text := texts().get(number)):
        raise _damaged("lacks a record that the tasks need")
    fields = dict(_FIELD.findall(text))
    graph, heavy, multiple = _structure(text.split("\n"))
    record = {"smiles": fields["SMILES"], "graph": graph, "multiple": multiple, "solvents": {}}
    for nucleus in ("13C", "1H"):
        name = min((one for one in fields if one.startswith(f"Spectrum {nucleus} ")), default="")
        items = [item.split(";") for item in fields.get(name, "").split("|") if ";" in item]
        pairs = [(heavy[int(at)], float(shift)) for shift, _, at in items if int(at) in heavy]
        record[nucleus] = [
            (atom, shift)
            for atom, shift in pairs
            if (graph.hydrogens[atom] if nucleus == "1H" else graph.elements[atom] == "C")
        ]
        record["solvents"][nucleus] = _solvent(fields.get("Solvent", ""), name.rpartition(" ")[2])
    return record


def _solvent(field: str, spectrum: str) -> str:
    """The field reads `1:Chloroform-D1 (CDCl3) 0:Unreported`."""
    given = dict(re.findall(r"(\d+):(.*?)(?= \d+:|$)", field)).get(spectrum, "Unreported").strip()
    short = (name for mark, name in _SOLVENTS.items() if mark in given)
    return next(short, "not reported" if given == "Unreported" else given)


def _structure(lines: list[str]) -> tuple[Graph, dict[int, int], list[tuple[int, int]]]:
    """A V2000 block's graph, {its atom: the graph's}, and its double and triple bonds."""
    atoms, bonds = int(lines[3][:3]), int(lines[3][3:6])
    symbols = [line[31:34].strip() for line in lines[4 : 4 + atoms]]
    heavy = {old: new for new, old in enumerate(i for i in range(atoms) if symbols[i] != "H")}
    neighbours: list[list[int]] = [[] for _ in heavy]
    used, multiple = [0] * len(heavy), []
    for line in lines[4 + atoms : 4 + atoms + bonds]:
        one, other, order = int(line[:3]) - 1, int(line[3:6]) - 1, int(line[6:9])
        if one in heavy and other in heavy:
            ends = heavy[one], heavy[other]
            multiple += [ends] * (order > 1)
            for near, far in (ends, ends[::-1]):
                neighbours[near].append(far)
                used[near] += order
    charges: dict[int, int] = {}
    for line in lines[4 + atoms + bonds :]:
        if line.startswith("M  CHG"):
            numbers = [int(word) for word in line.split()[3:]]
            charges |= zip(numbers[::2], numbers[1::2], strict=True)
    hydrogens = [_hydrogens(symbols[at], charges.get(at + 1, 0), used[heavy[at]]) for at in heavy]
    return Graph([symbols[at] for at in heavy], hydrogens, neighbours), heavy, multiple


def _hydrogens(element: str, charge: int, used: int) -> int:
    change = -charge if element == "B" else -abs(charge) if element in ("C", "Si") else charge
    free = (valence + change - used for valence in _VALENCES.get(element, ()))
    return next((count for count in free if count >= 0), 0)
