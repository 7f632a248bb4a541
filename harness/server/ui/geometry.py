"""Where a structure's atoms, bonds and cell edges are drawn, in Å."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

_MAX_BONDED = 600  # atoms; the search for the bonds to draw is quadratic
_BOND_STRETCH, _LEAST_APART, _MOST_NEIGHBOURS = 1.2, 0.4, 13
_ON_FACE, _VACUUM = 1e-3, 6
_NONMETALS = {"H", "B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "As", "Se", "Br", "Te", "I"}
Graph = dict[int, list[tuple[int, Any]]]  # each atom's neighbours, and the cell that each is in


@dataclass(frozen=True)
class Scene:
    """An atom on a face of the cell appears more than once."""

    sites: list[int]  # for each point, which of the structure's sites it shows
    points: Any
    radii: Any
    bonds: list[tuple[int, int]]
    edges: Any  # pairs of points


def arrange(found: dict[str, Any]) -> Scene:
    """The scene of what atoms.py read."""
    symbols, points = found["symbols"], np.array(found["positions"])
    reach = np.array([found["elements"][symbol]["radius"] for symbol in symbols])
    sites, edges = list(range(len(symbols))), np.zeros((0, 2, 3))
    if found["cell"]:
        cell, periodic = np.array(found["cell"]), np.array(found["periodic"])
        inside = points @ np.linalg.inv(cell)
        inside = np.where(periodic, (inside + _ON_FACE) % 1 - _ON_FACE, inside)
        graph = _graph(inside, cell, periodic, reach)
        inside, bound = _joined(inside, graph, periodic, symbols)
        sites, inside = _repeated(inside, cell, periodic, bound)
        points, edges = inside @ cell, _edges(periodic, inside.min(0)) @ cell
    return Scene(sites, points, 0.16 + 0.24 * reach[sites], _bonds(points, reach[sites]), edges)


def _shifts(periodic: Any, steps: tuple[int, ...]) -> Any:
    return np.array(list(itertools.product(*(steps if one else (0,) for one in periodic))))


def _graph(inside: Any, cell: Any, periodic: Any, reach: Any) -> Graph:
    """Which atoms are within their covalent radii, across the cell's faces too."""
    from scipy.spatial import KDTree

    shifts = _shifts(periodic, (-1, 0, 1))
    tree = KDTree((shifts[:, None] + inside).reshape(-1, 3) @ cell)
    farthest = 2 * _BOND_STRETCH * reach.max()
    apart, images = tree.query(inside @ cell, _MOST_NEIGHBOURS, distance_upper_bound=farthest)
    cells, others = np.divmod(images, len(inside))
    bonded = (apart > _LEAST_APART) & (apart < _BOND_STRETCH * (reach[:, None] + reach[others]))
    graph: Graph = defaultdict(list)
    for atom, rank in np.argwhere(bonded).tolist():
        other, shift = int(others[atom, rank]), shifts[cells[atom, rank]]
        graph[atom].append((other, shift))
        graph[other].append((atom, -shift))
    return graph


def _joined(inside: Any, graph: Graph, periodic: Any, symbols: list[str]) -> tuple[Any, Any]:
    """Each molecule in one piece, with its centre in the cell; and which atoms are in one.

    A molecule that touches a metal's lattice, as an adsorbate or a carbonate does, shows only
    once the metals are left out. Hence the second pass.
    """
    placed, bound = inside.copy(), np.zeros(len(inside), bool)
    nonmetals = {atom for atom, symbol in enumerate(symbols) if symbol in _NONMETALS}
    for candidates in (set(range(len(inside))), nonmetals):
        left = {atom for atom in candidates if not bound[atom]}
        while left:
            cells, finite = _walk(min(left), graph, left)
            left -= cells.keys()
            if finite and len(atoms := list(cells)) > 1:
                whole = inside[atoms] + np.array(list(cells.values()))
                placed[atoms] = whole - np.floor(whole.mean(0) + _ON_FACE) * periodic
                bound[atoms] = True
    return placed, bound


def _walk(start: int, graph: Graph, among: set[int]) -> tuple[dict[int, Any], bool]:
    """The cell of each atom that bonds lead to, and whether none is reached in two cells."""
    cells, finite, queue = {start: np.zeros(3, int)}, True, [start]
    for atom in queue:
        for other, shift in graph[atom]:
            if other in cells:
                finite = finite and bool((cells[other] == cells[atom] + shift).all())
            elif other in among:
                cells[other] = cells[atom] + shift
                queue.append(other)
    return cells, finite


def _repeated(inside: Any, cell: Any, periodic: Any, bound: Any) -> tuple[list[int], Any]:
    """An atom on a face shows on the opposite one too. Not so in a molecule, nor across a slab's
    vacuum, where it would look like one more layer."""
    heights = 1 / np.linalg.norm(np.linalg.inv(cell), axis=0)
    dense = (1 - inside.max(0)) * heights < _VACUUM
    on_face = (inside < _ON_FACE) & dense & ~bound[:, None]
    copies = [
        (site, inside[site] + shift)
        for shift in _shifts(periodic, (0, 1))
        for site in np.flatnonzero((on_face | (shift == 0)).all(1)).tolist()
    ]
    return [site for site, _ in copies], np.array([place for _, place in copies])


def _edges(periodic: Any, lowest: Any) -> Any:
    """Of a box, or with fewer cell vectors of a plane or a line through the lowest atom."""
    pairs = itertools.combinations(_shifts(periodic, (0, 1)), 2)
    return np.array([(a, b) for a, b in pairs if abs(a - b).sum() == 1]) + lowest * ~periodic


def _bonds(points: Any, reach: Any) -> list[tuple[int, int]]:
    """Pairs within their covalent radii that are nearest neighbours of both atoms."""
    if len(points) > _MAX_BONDED:
        return []
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    apart[apart < _LEAST_APART] = np.inf
    stretch = apart / (reach[:, None] + reach)
    nearest = apart.min(1)
    near = (stretch < _BOND_STRETCH) & (apart < 1.3 * np.maximum(nearest[:, None], nearest))
    covalent = (stretch < 1.15) & (apart < 1.9)  # a carbon's nearest is hydrogen
    pairs = np.argwhere(np.triu(near | covalent))
    return [(i, j) for i, j in pairs.tolist()] if len(pairs) <= 8 * len(points) else []


def camera(found: dict[str, Any], along: str) -> Any:
    """Seen along the vector a, b or c, or else obliquely. Rows: right, up, toward the viewer."""

    def unit(vector: Any) -> Any:
        return vector / np.linalg.norm(vector)

    a, b, c = map(unit, np.array(found["cell"] or np.eye(3)))
    toward, up = {"a": (a, c), "b": (b, c), "c": (c, np.cross(c, a))}.get(along, (None, None))
    if toward is None:
        up = unit(np.cross(a, b))
        height = 0.22 if found["periodic"][2] else 0.9  # a sheet shows little from its edge
        toward = unit(a + 0.3 * np.cross(up, a) + height * up)
    right = unit(np.cross(up, toward))
    return np.array([right, np.cross(toward, right), toward])
