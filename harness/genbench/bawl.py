"""The BAWL hash, with the settings behind LeMat-Bulk's stored hashes."""

import functools
import math
from collections import Counter
from hashlib import blake2b
from typing import Any

import numpy as np
from pymatgen.core import Element, Structure

from harness.genbench.inside.validity import covalent_radius

_CUTOFF, _LEAST_WEIGHT, _ROUNDS = 10.0, 0.2, 100


def bawl(structure: Structure, space_group: int | None) -> str:
    """`<graph hash>_<space group>_<formula>`."""
    labels = [species.symbol for species in structure.species]
    counts = Counter(labels)
    # pymatgen's formula as of 2025.6: ties, and noble gases with no value, follow the sites' order.
    order = sorted(counts, key=lambda symbol: Element(symbol).X)
    formula = "".join(f"{symbol}{counts[symbol]}" for symbol in order)
    return f"{_graph_hash(labels, bonds(structure))}_{space_group or ''}_{formula}"


def shorten(full: str) -> str:
    """The short BAWL hash: the full one without its symmetry."""
    graph, _, formula = full.split("_")
    return f"{graph}_{formula}"


def bonds(structure: Structure) -> set[tuple[int, int]]:
    """Hoppe's effective coordination with fictive radii, as pairs (lower index, higher index)."""
    count = len(structure)
    radii = np.array([_radius(species) for species in structure.species])
    centres, others, _, distances = structure.get_neighbor_list(_CUTOFF)
    if len(np.unique(centres)) < count:
        raise ValueError(f"an atom has no neighbour within {_CUTOFF:g} Å")
    fictive = distances * (radii[centres] / (radii[centres] + radii[others]))
    mean = np.full(count, np.inf)
    np.minimum.at(mean, centres, fictive)
    moving = np.ones(count, bool)
    rounds = 0
    while moving.any():  # each atom's mean stops on its own, as one at a time would
        weights = np.exp(1 - np.minimum(fictive / mean[centres], 2.9) ** 6)
        new = np.bincount(centres, weights * fictive) / np.bincount(centres, weights)
        settled = (abs(new - mean) <= 1e-4) & (rounds > 0)
        mean = np.where(moving, new, mean)
        moving &= ~settled
        rounds += 1
    bonded = (np.exp(1 - (fictive / mean[centres]) ** 6) > _LEAST_WEIGHT) & (distances < _CUTOFF)
    pairs = np.sort([centres[bonded], others[bonded]], axis=0)
    return set(zip(*pairs.tolist(), strict=True))


@functools.cache
def _radius(species: Any) -> float:
    """The ionic radius if there is a charge label, and else the covalent one."""
    element = Element(species.symbol)
    if charge := getattr(species, "oxi_state", 0):
        ionic, low, high = element.ionic_radii, math.floor(charge), math.ceil(charge)
        if low in ionic and high in ionic:
            return float((1 - (charge - low)) * ionic[low] + (charge - low) * ionic[high])
        if (
            mean := element.average_cationic_radius
            if charge > 0
            else element.average_anionic_radius
        ):
            return float(mean)
    if radius := covalent_radius(element.symbol) or element.atomic_radius:
        return float(radius)
    raise ValueError(f"{element} has no radius")


def _graph_hash(labels: list[str], edges: set[tuple[int, int]]) -> str:
    """Weisfeiler-Lehman over each site's successors, which makes it depend on the sites' order."""
    successors: list[list[int]] = [[] for _ in labels]
    for low, high in edges:
        successors[low].append(high)
    history: list[tuple[str, int]] = []
    for _ in range(_ROUNDS):
        labels = [
            _digest(label + "".join(sorted([labels[other] for other in others])))
            for label, others in zip(labels, successors, strict=True)
        ]
        history += sorted(Counter(labels).items())
    return _digest(str(tuple(history)))


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()
