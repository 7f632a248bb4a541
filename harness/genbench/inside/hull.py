"""The convex hull of one model's energies."""

import csv
import gzip
import itertools
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from .chemistry import Counts, counts_of

Entry = tuple[dict[str, int], float]  # a composition, and its energy in eV per atom


class Hull:
    """The reference energies per atom, grouped by chemical system."""

    def __init__(self, path: str | Path, column: str) -> None:
        """A gzipped CSV with `composition`, and the cell's energy in `column`."""
        self._systems: dict[frozenset[str], list[Entry]] = defaultdict(list)
        with gzip.open(path, "rt", newline="") as file:
            for row in csv.DictReader(file):
                if row[column]:
                    counts = counts_of(row["composition"])
                    entry = counts, float(row[column]) / sum(counts.values())
                    self._systems[frozenset(counts)].append(entry)

    def entries(self, elements: Collection[str]) -> list[Entry]:
        """Those made of these elements alone."""
        if len(elements) > 12:
            systems = [system for system in self._systems if system <= set(elements)]
        else:
            sizes = range(1, len(elements) + 1)
            subsets = (itertools.combinations(sorted(elements), size) for size in sizes)
            systems = list(map(frozenset, itertools.chain(*subsets)))
        return [entry for system in systems for entry in self._systems.get(system, ())]

    def energy(self, counts: Counts) -> float:
        """The least energy per atom of any mixture of entries with this composition."""
        from scipy.optimize import linprog

        for element in counts:
            if frozenset([element]) not in self._systems:
                raise ValueError(f"the hull has no entry for {element}")
        entries = self.entries(counts)
        shares = [[one.get(e, 0) / sum(one.values()) for one, _ in entries] for e in counts]
        target = np.array(list(counts.values())) / sum(counts.values())
        return float(linprog([energy for _, energy in entries], A_eq=shares, b_eq=target).fun)

    def above(self, counts: Counts, energy: float) -> float:
        """In eV per atom, from the cell's energy. Negative below the hull."""
        return round(energy / sum(counts.values()) - self.energy(counts), 9) + 0.0
