"""The adsorption sites of a slab's upper face, and their energies in ASE's EMT."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .files import Unfit
from .slab import Array, Slab

EMT_METALS = ("Al", "Ni", "Cu", "Pd", "Ag", "Pt", "Au")
_LAYER = 0.3  # Å: atoms that differ by less in height are in one layer
_SAME = 1.12  # distances within this factor are of one shell


class Site(NamedTuple):
    """A place where an adsorbate can bind."""

    name: str  # ontop, bridge, shortbridge, longbridge, hollow, fcc or hcp
    place: Array  # level with the atoms that it lies on or between
    element: str = ""  # of an ontop site's atom
    coordination: int = 0  # that atom's nearest neighbours in the slab


def sites(slab: Slab, near: Array | None = None) -> Iterator[Site]:
    """Those at and next to each outermost atom; with `near`, each element's nearest such atom."""
    symbols, heights = np.array(slab.symbols), slab.places[:, 2]
    for element in dict.fromkeys(slab.symbols):
        level = heights[symbols == element].max()
        layer = slab.places[(symbols == element) & (heights > level - _LAYER)]
        atoms = layer
        if near is not None:
            atoms = layer[[np.linalg.norm(slab.nearest(near, layer)[:, :2], axis=1).argmin()]]
        for atom in atoms:
            vectors = slab.around(atom, slab.places).reshape(-1, 3)
            if not ((np.linalg.norm(vectors[:, :2], axis=1) < 1) & (vectors[:, 2] > 0.5)).any():
                distances = np.sort(np.linalg.norm(vectors, axis=1))[1:]
                yield Site("ontop", atom, element, int((distances < _SAME * distances[0]).sum()))
            if len(set(slab.symbols)) == 1:
                yield from _between(slab, layer, atom)


def _between(slab: Slab, layer: Array, atom: Array) -> Iterator[Site]:
    vectors = slab.around(atom, layer, 2).reshape(-1, 3)
    lengths = np.linalg.norm(vectors, axis=1)
    bond = lengths[lengths > 0.5].min(initial=1e3)
    close = vectors[(lengths > 0.5) & (lengths < 1.8 * bond)][:18]
    corners = [one for one in close if np.linalg.norm(one) < _SAME * bond]
    points = [one / 2 for one in close]
    for first, second in itertools.combinations(corners, 2):
        if np.linalg.norm(first - second) < _SAME * bond:
            points.append((first + second) / 3)
    found = []
    for point in points:
        distances = np.linalg.norm(vectors - point, axis=1)
        count = int((distances < _SAME * distances.min()).sum())
        long = distances.min() > _SAME * bond / 2
        name = {2: "longbridge" if long else "bridge", 4: "hollow"}.get(count)
        if count == 3:
            name = "hcp" if _over_second_layer(slab, atom + point) else "fcc"
        if name:
            found.append(Site(name, atom + point))
    two_kinds = any(site.name == "longbridge" for site in found)
    for site in found:
        yield site._replace(name="shortbridge") if two_kinds and site.name == "bridge" else site


def _over_second_layer(slab: Slab, point: Array) -> bool:
    below = slab.places[slab.places[:, 2] < point[2] - _LAYER]
    second = below[below[:, 2] > below[:, 2].max(initial=-1e9) - _LAYER]
    return bool((np.linalg.norm(slab.nearest(point, second)[:, :2], axis=1) < 0.5).any())


def adsorption(slab: Slab, atom: str, site: Array) -> tuple[float, float]:
    """The height and adsorption energy of an atom that comes down on a frozen slab.

    It stops at the first minimum: further down, EMT lets a small atom sink into the metal.
    """
    from ase import Atoms
    from ase.calculators.emt import EMT

    if unknown := set(slab.symbols) - set(EMT_METALS):
        raise Unfit(f"EMT has no {min(unknown)} surfaces, only those of {', '.join(EMT_METALS)}")
    slab = slab.spaced(20)
    alone, clean, both = Atoms(atom), slab.atoms(), slab.holding(atom, site).atoms()
    for one in (alone, clean, both):
        one.calc = EMT()
    apart = alone.get_potential_energy() + clean.get_potential_energy()

    def energy(height: float) -> float:
        both.positions[-1, 2] = site[2] + height
        return float(both.get_potential_energy() - apart)

    height, lowest = 2.6, energy(2.6)
    for step in (-0.2, 0.04, -0.04, 0.008, -0.008):
        while abs(height) < 4 and (tried := energy(height + step)) < lowest:
            height, lowest = height + step, tried
    return height, lowest
