"""The Materials Project's formulas, parted once and for all by chemical system.

The table's energies are public, so a model may remember them. They are dropped as it is read.

A system belongs to the database, to the targets of `train` or to those of `test`, whatever the task
and the seed. So no episode shows a label that another hides, nor a polymorph's, nor a neighbour's.
"""

import functools
import gzip
import hashlib
import zlib
from pathlib import Path

from harness import UsageError
from harness.tasks import data

from .inside.chemistry import system_of

DATASET = "science/materials"
_SHA256 = "90e895635c96447c5be4e9070d26f26e1b4d17925102a6597ae3c4d79c32555b"  # of the plain file
_PARTS = ("open", "open", "open", "train", "test")


def part_of(system: str) -> str:
    """The part that a chemical system belongs to, by the hash of its name."""
    return _PARTS[int.from_bytes(hashlib.sha256(system.encode()).digest()) % len(_PARTS)]


def systems(part: str) -> dict[str, list[str]]:
    """{such as Fe-O: a formula for each of its crystals}. Callers must not change it."""
    return _read(data.folder(DATASET) / "mp_e_form.csv.gz")[part]


@functools.cache
def _read(path: Path) -> dict[str, dict[str, list[str]]]:
    fix = f"delete it, and run `harness data fetch {DATASET}`"
    try:
        text = gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{path} cannot be read ({error}): {fix}.") from None
    if hashlib.sha256(text).hexdigest() != _SHA256:
        raise UsageError(f"{path} is not the table that the limits were measured on: {fix}.")
    found: dict[str, list[str]] = {}
    for line in text.decode().split()[1:]:
        formula = line.partition(",")[0]
        found.setdefault(system_of(formula), []).append(formula)
    parts: dict[str, dict[str, list[str]]] = {part: {} for part in _PARTS}
    for system in sorted(found):
        if "-" in system:  # an element's formation energy is 0 by definition
            parts[part_of(system)][system] = found[system]
    return parts
