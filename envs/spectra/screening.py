"""Whether a record makes a fair task. The tests and benchmarks/spectra.py apply it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from .inside import nmr
from .inside.graph import Graph
from .inside.masses import ELEMENTS
from .inside.shifts import Estimate, Predictor
from .records import Record

MAX_ATOMS = 38  # hydrogens too; xTB's time grows with the third power
MAX_ERROR = {"13C": 12.0, "1H": 0.8}  # ppm from the prediction; beyond it, suspect the record
MIN_LEAD = 8.0  # in `misfit`'s units
_PROTON_WEIGHT = 10
_IMPOSSIBLE = 1e6


def flaw(record: Record) -> str | None:
    """The first reason that its peak lists would be incomplete or misleading."""
    graph, sites = nmr.sites(record)
    if set(graph.elements) - set(ELEMENTS) or "." in record["smiles"]:
        return "it has other elements, or several parts"
    if len(graph.elements) + sum(graph.hydrogens) > MAX_ATOMS:
        return "it is too large"
    for atoms, carbon, proton in sites:
        on_carbon, hydrogens = graph.elements[atoms[0]] == "C", graph.hydrogens[atoms[0]]
        if len(carbon) != on_carbon:
            return "a carbon has no shift, or equivalent ones have several"
        if not bool(hydrogens) <= len(proton) <= (2 if on_carbon and hydrogens == 2 else 1):
            return "a proton has no shift, or equivalent ones have several"
        if not on_carbon and proton and sum(proton[0] in one.proton for one in sites) > 1:
            return "a proton that is not on carbon lies under another signal"
    lines = [shift for site in sites for shift in site.carbon]
    return "two carbon lines coincide" if len(set(lines)) < len(lines) else None


def outlier(record: Record, predictor: Predictor) -> bool:
    """Whether a shift is far from those of its kind, as after a slip in typing or assigning."""
    graph, sites = nmr.sites(record)
    return any(
        not guess or abs(shift - guess.shift) > MAX_ERROR[nucleus]
        for site, (_, carbon, proton) in zip(sites, predictor.predict(graph), strict=True)
        if site.carbon
        for nucleus, shifts, guess in (("13C", site.carbon, carbon), ("1H", site.proton, proton))
        for shift in shifts
    )


class _Line(NamedTuple):
    carbon: float | None
    proton: float | None
    methylene: bool
    integral: int | None  # None where the spectrum does not show it
    pattern: str | None


def _observed(record: Record) -> list[_Line]:
    graph, sites = nmr.sites(record)
    signals, lines = nmr.signals(graph, sites), []
    for atoms, carbon, proton in sites:
        if carbon or proton:
            hydrogens = graph.hydrogens[atoms[0]]
            shape = signals[proton[0]].pattern if proton else "m"
            alone = sum(signals[shift].integral for shift in proton) == hydrogens * len(atoms)
            lines.append(
                _Line(
                    carbon[0] if carbon else None,
                    sum(proton) / len(proton) if proton else None,
                    bool(carbon) and hydrogens == 2,
                    hydrogens * len(atoms) if alone else None,
                    None if shape == "m" else shape,
                )
            )
    return lines


def _fits(line: _Line, graph: Graph, atoms: list[int]) -> bool:
    on_carbon, hydrogens = graph.elements[atoms[0]] == "C", graph.hydrogens[atoms[0]]
    return (
        (line.carbon is not None, line.proton is not None) == (on_carbon, hydrogens > 0)
        and line.methylene == (on_carbon and hydrogens == 2)
        and line.integral in (None, hydrogens * len(atoms))
        and line.pattern in (None, nmr.pattern(graph, atoms))
    )


def _distance(line: _Line, carbon: Estimate | None, proton: Estimate | None) -> float:
    if line.carbon is None:  # the shifts of OH and NH depend on the sample
        return 0
    gap = abs(line.carbon - carbon.shift) if carbon else MAX_ERROR["13C"]
    if line.proton is None:
        return gap
    return gap + _PROTON_WEIGHT * (abs(line.proton - proton.shift) if proton else MAX_ERROR["1H"])


def _misfit(lines: list[_Line], graph: Graph, predictor: Predictor) -> float:
    """The sum of 13C errors, plus ten times that of 1H errors, under the best assignment."""
    from scipy.optimize import linear_sum_assignment

    classes = graph.classes()
    seen = [one for one in classes if graph.elements[one[0]] == "C" or graph.hydrogens[one[0]]]
    if len(seen) != len(lines) or not all(
        any(_fits(line, graph, atoms) for line in lines) for atoms in seen
    ):
        return _IMPOSSIBLE
    costs = [
        [_distance(one, *guesses) if _fits(one, graph, atoms) else _IMPOSSIBLE for one in lines]
        for atoms, *guesses in predictor.predict(graph)
        if atoms in seen
    ]
    return float(sum(costs[i][j] for i, j in zip(*linear_sum_assignment(costs), strict=True)))


def exchanges(graph: Graph, multiple: list[tuple[int, int]]) -> Iterator[Graph]:
    """The isomers in which two single bonds, those to hydrogen included, have changed partners.

    Only those with as many CH3, CH2, CH and C: the integrals and the HSQC rule out the rest.
    """
    carbons = [atom for atom, element in enumerate(graph.elements) if element == "C"]
    census = sorted(graph.hydrogens[atom] for atom in carbons)
    fixed = [set(bond) for bond in multiple]
    bonds = [(a, b) for a, others in enumerate(graph.neighbours) for b in others if a < b]
    single: list[tuple[int, int]] = [bond for bond in bonds if set(bond) not in fixed]
    single += [(atom, -1) for atom, count in enumerate(graph.hydrogens) if count]
    for (a, b), (c, d) in itertools.combinations(single, 2):
        for made in (((a, c), (b, d)), ((a, d), (b, c))):
            ends = [sorted(bond) for bond in made]
            if any(one == other or one in graph.neighbours[other] for one, other in ends):
                continue
            hydrogens, neighbours = list(graph.hydrogens), [list(one) for one in graph.neighbours]
            for sign, (one, other) in zip((-1, -1, 1, 1), ((b, a), (d, c), *ends), strict=True):
                if one < 0:
                    hydrogens[other] += sign
                else:
                    change = list.append if sign > 0 else list.remove
                    change(neighbours[one], other)
                    change(neighbours[other], one)
            if sorted(hydrogens[atom] for atom in carbons) == census and _whole(neighbours):
                yield Graph(graph.elements, hydrogens, neighbours)


def _whole(neighbours: list[list[int]]) -> bool:
    reached = [0]
    for atom in reached:
        reached += [other for other in neighbours[atom] if other not in reached]
    return len(reached) == len(neighbours)


def lead(record: Record, predictor: Predictor) -> float:
    """How much better the molecule explains its NMR spectra than the best rival does.

    The rivals are one exchange away, or two by way of a rival that has the right lines, integrals
    and multiplicities.
    """
    lines, truth = _observed(record), Graph(*record["graph"])
    tried, best, front = {truth.identity()}, _IMPOSSIBLE, [truth]
    for _ in range(2):
        rivals, front = [new for one in front for new in exchanges(one, record["multiple"])], []
        for rival in rivals:
            if (identity := rival.identity()) not in tried:
                tried.add(identity)
                if (misfit := _misfit(lines, rival, predictor)) < _IMPOSSIBLE:
                    best = min(best, misfit)
                    front.append(rival)
    return best - _misfit(lines, truth, predictor)
