"""Compact shapes on the lattices that small particles adopt, and moves of their surface atoms."""

import functools
import itertools

import numpy as np

from ..inside.potential import Array, Structure, distances

MOTIFS = ("icosahedron", "bcc", "decahedron", "twin")
_REACH, _BOND = 5.7, 1.2  # in neighbour distances
_REPLICAS = 8


def _sites(motif: str) -> Array:
    """A lattice around the origin, with neighbours about 1 apart. Sites may repeat."""
    grid = np.indices((19, 19, 19)).reshape(3, -1).T - 9
    if motif == "bcc":
        return np.asarray(grid[np.ptp(grid % 2, axis=1) == 0] * 0.56)
    if motif == "twin":
        i, j, layer = grid.T
        a, b = i + abs(layer) % 3 / 3, j + abs(layer) % 3 / 3
        return np.asarray(np.c_[a + b / 2, b * 0.75**0.5, layer * (2 / 3) ** 0.5])
    if motif == "decahedron":
        i, j, k = grid[(grid[:, :2] >= 0).all(axis=1)].T
        turns = 0.867 * np.exp(0.4j * np.pi * np.arange(6))
        flat = (i * turns[:-1, None] + j * turns[1:, None]).ravel()
        return np.asarray(np.c_[flat.real, flat.imag, np.tile(k + (i + j) % 2 / 2, 5)])
    golden = (1 + 5**0.5) / 2
    corners = np.array(
        [np.roll([0, a, b * golden], n) for a in (1, -1) for b in (1, -1) for n in range(3)]
    )
    near = distances(corners, corners) < 2.1
    faces = [f for f in itertools.combinations(range(12), 3) if near[np.ix_(f, f)].all()]
    steps = grid[(grid >= 0).all(axis=1) & (grid.sum(axis=1) < 9)]
    return np.asarray(np.concatenate([steps @ corners[[*face]] for face in faces]) * 0.508)


@functools.cache
def _lattice(motif: str) -> tuple[Array, Array]:
    """The sites, nearest to the origin first, and their neighbours, padded with a big index."""
    sites = _sites(motif)
    sites = np.unique(sites[(sites**2).sum(axis=1) < _REACH**2].round(4) + 0.0, axis=0)
    sites = sites[np.argsort((sites**2).sum(axis=1))].astype(np.float32)
    i, j = np.nonzero((distances(sites, sites) < _BOND) & ~np.eye(len(sites), dtype=bool))
    neighbours = np.full((len(sites), 14), len(sites))
    neighbours[i, np.arange(len(i)) - np.searchsorted(i, i)] = j
    return sites, neighbours


def carve(motif: str, size: int, random: np.random.Generator, moves: int = 80) -> Array:
    """A shape with many bonds, by annealing a lattice gas from balls around several centres."""
    sites, neighbours = _lattice(motif)
    count = min(len(sites), int(2.4 * size) + 60)
    sites, neighbours = sites[:count], np.minimum(neighbours[:count], count)
    # Bonds alone would decide where the centre goes, so the replicas stay near a random one.
    centres = random.normal(0, 0.25, (_REPLICAS, 3))
    centres += random.normal(0, 0.15 if motif == "icosahedron" else 0.4, 3)
    rows = np.arange(_REPLICAS)
    full = np.zeros((_REPLICAS, count + 1), np.float32)
    full[rows[:, None], np.argsort(distances(centres, sites), axis=1)[:, :size]] = 1
    bonds = np.zeros_like(full)
    bonds[:, :count] = full[:, neighbours].sum(axis=2)
    bonds[:, count] = np.nan  # the padding, which `pull` leaves out
    noise = random.gumbel(size=(_REPLICAS + 64, count)).astype(np.float32)
    for heat in np.linspace(0.7, 0.1, moves).tolist():
        for change in (-1, 1):  # lift a loose atom, then fill a snug vacancy
            jolt = noise[random.integers(64) :][:_REPLICAS]
            pull = change * (bonds[:, :count] - 100 * full[:, :count]) + heat * jolt
            chosen = pull.argmax(axis=1)
            full[rows, chosen] += change
            bonds[rows[:, None], neighbours[chosen]] += change
    best = (np.sqrt(bonds[:, :count]) * full[:, :count]).sum(axis=1).argmax()
    return np.asarray(sites[full[best, :count] > 0], float)


def resurfaced(structure: Structure, spacing: float, random: np.random.Generator) -> Structure:
    """With one to three loose atoms moved into snug hollows, on or off the lattice."""
    x = structure.positions / spacing
    apart = distances(x, x)
    bonds = (apart < _BOND).sum(axis=1) - 1
    outer = np.flatnonzero(bonds < 12)
    near = np.triu(apart[np.ix_(outer, outer)] < 1.55, 1)
    i, j = np.nonzero(near)
    edge, k = np.nonzero(near[i] & near[j])
    a, b, c = x[outer[i[edge]]], x[outer[j[edge]]], x[outer[k]]
    u, v = b - a, c - a
    normal = np.cross(u, v)
    area = (normal**2).sum(axis=1, keepdims=True) + 1e-9
    across = (u**2).sum(axis=1, keepdims=True) * v - (v**2).sum(axis=1, keepdims=True) * u
    centre = np.cross(across, normal) / (2 * area)
    rise = normal * np.sqrt(np.maximum(1 - (centre**2).sum(axis=1, keepdims=True), 0) / area)
    hollows = np.r_[a + centre + rise, a + centre - rise].astype(np.float32)
    hollows = hollows[distances(hollows, x.astype(np.float32)).min(axis=1) > 0.83]
    loose = np.argsort(bonds - 0.6 * random.gumbel(size=len(x)))[: random.choice([1, 1, 2, 3])]
    old, x[loose] = x[loose], 99
    for atom in loose if len(hollows) else ():
        gaps = distances(hollows, x)
        taken = (gaps.min(axis=1) < 0.8) | (distances(hollows, old).min(axis=1) < 0.5)
        snug = (gaps < _BOND).sum(axis=1) - 20 * taken + 0.4 * random.gumbel(size=len(hollows))
        x[atom] = hollows[snug.argmax()]
    return Structure(structure.kinds, x * spacing) if len(hollows) else structure
