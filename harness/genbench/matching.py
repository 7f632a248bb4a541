"""The two fingerprints that compare pairs. Only structures of one formula are ever compared."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from pymatgen.core import Structure

from harness.genbench import pdd
from harness.genbench.analysis import Cell, Crystal
from harness.genbench.bawl import bawl, shorten
from harness.genbench.pool import Failure, Pool
from harness.genbench.settings import Settings


class _Comparison(Protocol):
    def prepare(self, structure: Structure) -> Any:
        """The part of the work that each structure needs only once."""

    def same(self, first: Any, second: Any) -> bool: ...


class _Matcher:
    def __init__(self, tolerance: float) -> None:
        from pymatgen.analysis.structure_matcher import StructureMatcher

        self._matcher = StructureMatcher(ltol=tolerance)

    def prepare(self, structure: Structure) -> Cell:
        return Cell.of(structure.get_reduced_structure("niggli").get_primitive_structure())

    def same(self, first: Cell, second: Cell) -> bool:
        return len(first.species) == len(second.species) and bool(
            self._matcher.fit(first.structure(), second.structure(), skip_structure_reduction=True)
        )


class Distances:
    """Takes structures for the same if their PDDs are within `tolerance` Å."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance

    def prepare(self, structure: Structure) -> pdd.Distribution:
        """The form that `same` compares, worked out once for each structure."""
        return pdd.distribution(structure)

    def same(self, first: pdd.Distribution, second: pdd.Distribution) -> bool:
        """Whether the two are within the tolerance."""
        return pdd.within(first, second, self._tolerance)


class Pairs:
    """Compares the valid structures of one run, which it knows by their positions."""

    def __init__(self, crystals: Sequence[Crystal], settings: Settings, pool: Pool) -> None:
        self._crystals, self._pool = crystals, pool
        self._prepared: dict[str, Any] = {}  # by digest
        self._method: _Comparison = (
            Distances(settings.pdd_tolerance)
            if settings.fingerprint_method == "pdd"
            else _Matcher(settings.matcher_tolerance)
        )

    def primitive_hashes(self, indices: Sequence[int]) -> list[str | Failure]:
        """For a reference that has only hashes, which a larger cell would get past."""

        def work(index: int) -> str:
            cell = self._crystals[index].cell.structure().remove_oxidation_states()
            return shorten(bawl(cell.get_primitive_structure().get_sorted_structure(), None))

        return self._pool.map("Hashing primitive cells", work, indices)

    def _prepare(self, indices: Iterable[int]) -> None:
        cells = {self._crystals[i].digest: self._crystals[i].cell for i in indices}
        todo = [digest for digest in cells if digest not in self._prepared]
        results = self._pool.map(
            "Preparing comparisons", lambda key: self._method.prepare(cells[key].structure()), todo
        )
        self._prepared.update(zip(todo, results, strict=True))

    def _form(self, index: int) -> Any:
        return self._prepared[self._crystals[index].digest]

    def next_match(self, order: Sequence[int]) -> dict[int, int | Failure | None]:
        """For each structure, one that it matches among those after it in `order`."""
        groups = defaultdict(list)
        for index in order:
            groups[self._crystals[index].formula].append(index)
        matches: dict[int, int | Failure | None] = dict.fromkeys(order)
        jobs: list[tuple[list[int], int]] = []
        for group in groups.values():
            last = {self._crystals[index].digest: index for index in group}
            distinct = [index for index in group if last[self._crystals[index].digest] == index]
            matches |= {i: last[self._crystals[i].digest] for i in set(group) - set(distinct)}
            jobs += [(distinct, place) for place in range(len(distinct)) if len(distinct) > 1]
        self._prepare(group[place] for group, place in jobs)
        found = self._pool.map("Comparing", lambda job: self._search(*job), jobs)
        return matches | {g[place]: one for (g, place), one in zip(jobs, found, strict=True)}

    def _search(self, group: list[int], place: int) -> int | Failure | None:
        form, row = self._form(group[place]), self._crystals[group[place]].row
        if isinstance(form, Failure):
            return form

        def unlikeness(index: int) -> float:
            return float(abs(self._crystals[index].row["density"] - row["density"]))

        for index in sorted(group[place + 1 :], key=unlikeness):  # any match will do
            self._pool.restart_clock()
            other = self._form(index)
            if not isinstance(other, Failure) and self._method.same(form, other):
                return index
        return None

    def known(self, lookup: Callable[[str], Sequence[Cell]]) -> list[bool | Failure]:
        """Whether each structure matches one of those that `lookup` has of its formula."""

        def search(crystal: Crystal) -> bool:
            form = None
            for cell in lookup(crystal.formula):
                self._pool.restart_clock()
                form = form or self._method.prepare(crystal.cell.structure())
                if self._method.same(form, self._method.prepare(cell.structure())):
                    return True
            return False

        return self._pool.map("Searching the reference", search, self._crystals)
