"""The two fingerprints that compare pairs. Only structures of one formula are ever compared."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from pymatgen.core import Structure

from harness.genbench import pdd, screen
from harness.genbench.analysis import Cell, Crystal
from harness.genbench.bawl import bawl, shorten
from harness.genbench.pool import Failure, Pool
from harness.genbench.settings import Settings


class _Comparison(Protocol):
    def prepare(self, structure: Structure) -> Any:
        """The part of the work that each structure needs only once."""

    def candidates(self, first: Any, others: Sequence[Any]) -> Iterator[Sequence[int]]:
        """The places in `others` of all that could be the same, in order, a batch at a time."""

    def same(self, first: Any, second: Any) -> bool: ...


_Reduced = tuple[Cell, screen.Shape]


class Matcher:
    """Takes structures for the same if pymatgen fits their primitive cells."""

    def __init__(self, tolerance: float) -> None:
        from pymatgen.analysis.structure_matcher import StructureMatcher

        self._matcher = StructureMatcher(ltol=tolerance)

    def prepare(self, structure: Structure) -> _Reduced:
        """The form that `same` compares, worked out once for each structure."""
        cell = Cell.of(structure.get_reduced_structure("niggli").get_primitive_structure())
        return cell, screen.Shape.of(cell)

    def candidates(self, first: _Reduced, others: Sequence[_Reduced]) -> Iterator[Sequence[int]]:
        """Those that the screen lets through. Batches start small, as a match ends the search."""
        within = screen.Tolerances(self._matcher.ltol, self._matcher.stol, self._matcher.angle_tol)
        start = 0
        while start < len(others):
            stop = start + min(4 + 8 * start, screen.batch_size(first[1]))
            shapes = [shape for _, shape in others[start:stop]]
            yield [start + place for place in screen.may_fit(first[1], shapes, within)]
            start = stop

    def same(self, first: _Reduced, second: _Reduced) -> bool:
        """pymatgen's own verdict."""
        ours, theirs = first[0], second[0]
        return len(ours.species) == len(theirs.species) and bool(
            self._matcher.fit(ours.structure(), theirs.structure(), skip_structure_reduction=True)
        )


class Distances:
    """Takes structures for the same if their PDDs are within `tolerance` Å."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance

    def prepare(self, structure: Structure) -> pdd.Distribution:
        """The form that `same` compares, worked out once for each structure."""
        return pdd.distribution(structure)

    def candidates(self, first: Any, others: Sequence[Any]) -> Iterator[Sequence[int]]:
        """All of them."""
        yield range(len(others))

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
            else Matcher(settings.matcher_tolerance)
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

        later = sorted(group[place + 1 :], key=unlikeness)  # any match will do
        later = [index for index in later if not isinstance(self._form(index), Failure)]
        found = self._first_match(form, [self._form(index) for index in later])
        return None if found is None else later[found]

    def _first_match(self, form: Any, others: Sequence[Any]) -> int | None:
        for batch in self._method.candidates(form, others):
            for place in batch:
                self._pool.restart_clock()
                if self._method.same(form, others[place]):
                    return place
            self._pool.restart_clock()
        return None

    def known(self, lookup: Callable[[str], Sequence[Cell]]) -> list[bool | Failure]:
        """Whether each structure matches one of those that `lookup` has of its formula."""

        def search(crystal: Crystal) -> bool:
            form = None
            for cell in lookup(crystal.formula):
                self._pool.restart_clock()
                form = form or self._method.prepare(crystal.cell.structure())
                if self._first_match(form, [self._method.prepare(cell.structure())]) is not None:
                    return True
            return False

        return self._pool.map("Searching the reference", search, self._crystals)
