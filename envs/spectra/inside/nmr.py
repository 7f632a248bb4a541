"""Peak lists from a record's assigned shifts. No list shows an atom's number or their order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .graph import Graph

_PATTERNS = ("s", "d", "t", "q", "quint", "sext", "sept")


class Site(NamedTuple):
    """Atoms that the graph's symmetry makes alike, and the distinct shifts given for them."""

    atoms: list[int]
    carbon: list[float]
    proton: list[float]


class Signal(NamedTuple):
    """One line of a 1H peak list: its shift in ppm, its hydrogens and its multiplicity."""

    shift: float
    integral: int
    pattern: str


def sites(record: dict[str, Any]) -> tuple[Graph, list[Site]]:
    """A record often assigns only one of several equivalent atoms."""
    graph = Graph(*record["graph"])

    def shifts(nucleus: str, atoms: list[int], digits: int) -> list[float]:
        return sorted({round(shift, digits) for atom, shift in record[nucleus] if atom in atoms})

    return graph, [
        Site(one, shifts("13C", one, 1), shifts("1H", one, 2)) for one in graph.classes()
    ]


def partners(graph: Graph, atoms: Sequence[int]) -> list[int]:
    """The carbons whose protons split those of `atoms`. Equivalent protons do not."""
    return [
        other
        for other in graph.neighbours[atoms[0]]
        if graph.elements[other] == "C" and graph.hydrogens[other] and other not in atoms
    ]


def pattern(graph: Graph, atoms: Sequence[int]) -> str:
    """By the n+1 rule, over H-C-C-H alone."""
    if graph.elements[atoms[0]] != "C":
        return "br s"
    count = sum(graph.hydrogens[other] for other in partners(graph, atoms))
    return _PATTERNS[count] if count < len(_PATTERNS) else "m"


def signals(graph: Graph, found: Sequence[Site]) -> dict[float, Signal]:
    """By shift. The rule fails where a CH2's protons differ, and where signals coincide."""
    split = {atom for site in found if len(site.proton) > 1 for atom in site.atoms}
    merged: dict[float, Signal] = {}
    for atoms, _, shifts in found:
        uneven = split.intersection([atoms[0], *partners(graph, atoms)])
        shape = "m" if uneven and graph.elements[atoms[0]] == "C" else pattern(graph, atoms)
        for shift in shifts:
            integral = len(atoms) * graph.hydrogens[atoms[0]] // len(shifts)
            if earlier := merged.get(shift):
                merged[shift] = Signal(shift, earlier.integral + integral, "m")
            else:
                merged[shift] = Signal(shift, integral, shape)
    return dict(sorted(merged.items(), reverse=True))


def carbon(record: dict[str, Any]) -> str:
    """The 13C peak list, as the agent sees it."""
    lines = sorted({shift for site in sites(record)[1] for shift in site.carbon}, reverse=True)
    return (
        f"13C NMR, proton-decoupled, solvent {record['solvents']['13C']}. The shifts are measured "
        "(nmrshiftdb2). Equivalent carbons give one line, and there are no intensities.\n"
        "shift/ppm\n" + "\n".join(f"{shift:.1f}" for shift in lines)
    )


def proton(record: dict[str, Any]) -> str:
    """The 1H peak list, as the agent sees it."""
    rows = signals(*sites(record)).values()
    return (
        f"1H NMR, solvent {record['solvents']['1H']}. The shifts are measured (nmrshiftdb2). The "
        "integrals and multiplicities are derived from the structure, not measured: n+1 over "
        "H-C-C-H with all couplings equal, so a dd reads as t. m: overlapping or complex. "
        "br s: not on carbon.\nshift/ppm  integral  multiplicity\n"
        + "\n".join(f"{shift:.2f}  {integral}H  {shape}" for shift, integral, shape in rows)
    )


def hsqc(record: dict[str, Any]) -> str:
    """The HSQC peak list, as the agent sees it."""
    graph, found = sites(record)
    peaks = {
        (carbon, proton, "CH2" if graph.hydrogens[site.atoms[0]] == 2 else "CH/CH3")
        for site in found
        for carbon in site.carbon
        for proton in site.proton
    }
    return (
        "Multiplicity-edited HSQC, derived from the assignments of the measured 1H and 13C shifts, "
        "not measured itself.\n13C/ppm  1H/ppm  phase\n"
        + "\n".join(f"{c:.1f}  {h:.2f}  {phase}" for c, h, phase in sorted(peaks, reverse=True))
    )
