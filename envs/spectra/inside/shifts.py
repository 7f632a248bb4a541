"""Predict a shift as the median of those measured in the same surroundings, as HOSE codes do."""

import base64
import bisect
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .graph import Graph

# Big-endian, so that rows sort as their bytes do: the nucleus, the radius and the environment;
# then the median and the interquartile range in hundredths of a ppm, and the number of molecules.
_KEY, _VALUE = struct.Struct(">?BI"), struct.Struct(">hHH")
_ROW = _KEY.size + _VALUE.size
Key = tuple[bool, int, int]


class Estimate(NamedTuple):
    """A median shift and its interquartile range in ppm, from matches out to `radius` bonds."""

    shift: float
    spread: float
    examples: int
    radius: int


def pack(measured: Mapping[Key, Sequence[float]]) -> str:
    """The table as text, which a lookup can search without parsing it."""
    rows = []
    for key in sorted(measured):
        shifts = sorted(measured[key])
        count = len(shifts)
        median = (shifts[count // 2] + shifts[(count - 1) // 2]) / 2
        spread = shifts[-1 - count // 4] - shifts[count // 4]
        value = round(100 * median), round(100 * spread), min(count, 0xFFFF)
        rows.append(_KEY.pack(*key) + _VALUE.pack(*value))
    return base64.b64encode(b"".join(rows)).decode()


class Predictor:
    """Looks shifts up in the table that library.py makes."""

    def __init__(self, table: str) -> None:
        self._rows = base64.b64decode(table)

    def estimate(self, layers: list[list[int]], atom: int, proton: bool) -> Estimate | None:
        """From the widest surroundings on record. `layers` is `Graph.environments()`."""
        rows, best = self._rows, None
        for radius, layer in enumerate(layers):
            key = _KEY.pack(proton, radius, layer[atom])
            start = _ROW * bisect.bisect_left(
                range(0, len(rows), _ROW), key, key=lambda at: rows[at : at + _KEY.size]
            )
            if rows[start : start + _KEY.size] != key:
                break
            median, spread, count = _VALUE.unpack_from(rows, start + _KEY.size)
            best = Estimate(median / 100, spread / 100, count, radius)
        return best

    def predict(self, graph: Graph) -> list[tuple[list[int], Estimate | None, Estimate | None]]:
        """Each class of atoms, with its 13C and 1H shifts where it has them and one is known."""
        layers = graph.environments()
        return [
            (
                atoms,
                self.estimate(layers, atoms[0], False) if graph.elements[atoms[0]] == "C" else None,
                self.estimate(layers, atoms[0], True) if graph.hydrogens[atoms[0]] else None,
            )
            for atoms in graph.classes()
        ]
