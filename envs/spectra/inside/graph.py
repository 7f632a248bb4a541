"""A molecule as its heavy atoms, their hydrogens and their bonds. The standard library alone.

Bond orders are left out. They follow from the hydrogens, so a graph is the same whichever way a
ring's double bonds or a nitro group were drawn, and whether the host or RDKit read it.
"""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

RADIUS = 5
_LARGEST_RING = 7


def _hash(value: object) -> int:
    return zlib.crc32(repr(value).encode())


class Graph(NamedTuple):
    """Each field has an entry for each heavy atom."""

    elements: Sequence[str]
    hydrogens: Sequence[int]
    neighbours: Sequence[Sequence[int]]

    @classmethod
    def of(cls, molecule: Any) -> "Graph":
        """From an RDKit molecule whose hydrogens are implicit."""
        atoms = list(molecule.GetAtoms())
        return cls(
            [atom.GetSymbol() for atom in atoms],
            [atom.GetTotalNumHs() for atom in atoms],
            [[other.GetIdx() for other in atom.GetNeighbors()] for atom in atoms],
        )

    def classes(self) -> list[list[int]]:
        """The atoms, grouped by the graph's symmetry."""
        groups: dict[int, list[int]] = {}
        for atom, colour in enumerate(self._refined(self._kinds())):
            groups.setdefault(colour, []).append(atom)
        return list(groups.values())

    def identity(self) -> int:
        """The same for stereoisomers."""
        return hash(tuple(sorted(self._refined(self._kinds()))))

    def skeleton(self) -> int:
        """The same for tautomers too."""
        return hash((sum(self.hydrogens), *sorted(self._refined(self.elements))))

    def environments(self) -> list[list[int]]:
        """For each radius from 0 to RADIUS, a hash of what each atom sees within so many bonds."""
        own = [_hash(one) for one in zip(self._kinds(), self._rings(), strict=True)]
        # The outermost atoms count for less, by element and whether they are saturated, so that
        # a match reaches further.
        outer = [
            _hash((element, hydrogens + len(others) < 4, element != "C" and len(others) == 1))
            for element, hydrogens, others in zip(*self, strict=True)
        ]
        layers = [own]
        for _ in range(RADIUS):
            layers.append(outer := self._spread(own, outer))
        return layers

    def _kinds(self) -> list[tuple[str, int, int]]:
        return [(one, hydrogens, len(others)) for one, hydrogens, others in zip(*self, strict=True)]

    def _spread(self, own: Sequence[int], theirs: Sequence[int]) -> list[int]:
        return [
            _hash((mine, sorted([theirs[other] for other in others])))
            for mine, others in zip(own, self.neighbours, strict=True)
        ]

    def _refined(self, labels: Sequence[object]) -> list[int]:
        """Colour refinement. Python's own hash is quicker, and these never leave the process."""
        colours = [hash(label) for label in labels]
        while True:
            finer = [
                hash((mine, *sorted([colours[other] for other in others])))
                for mine, others in zip(colours, self.neighbours, strict=True)
            ]
            if len(set(finer)) == len(set(colours)):
                return finer
            colours = finer

    def _rings(self) -> list[int]:
        """The size of each atom's smallest ring, or 0 if it is in none up to _LARGEST_RING."""
        core = {atom: set(others) for atom, others in enumerate(self.neighbours)}
        leaves = [atom for atom in core if len(core[atom]) < 2]
        for leaf in leaves:  # chains hold no ring, and cost time
            for other in core.pop(leaf):
                core[other].discard(leaf)
                if len(core[other]) == 1:
                    leaves.append(other)
        return [_ring(core, atom) if atom in core else 0 for atom in range(len(self.elements))]


def _ring(neighbours: dict[int, set[int]], start: int) -> int:
    """Walk outwards until two ways that left by different bonds meet."""
    seen = {first: (first, 1) for first in neighbours[start]}
    queue = list(seen)
    for atom in queue:
        way, depth = seen[atom]
        for other in neighbours[atom] - {start}:
            if other not in seen and depth < _LARGEST_RING // 2:
                seen[other] = way, depth + 1
                queue.append(other)
    sizes = (
        depth + seen[other][1] + 1
        for atom, (way, depth) in seen.items()
        for other in neighbours[atom]
        if other in seen and seen[other][0] != way
    )
    return min(sizes, default=0)
