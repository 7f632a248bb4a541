"""The hidden libraries: an isothermal section each, and the crystals that its phases are."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import powder, section
from .section import Array

_CLOSEST = 0.22  # two ideal compositions, as vectors of three fractions
_MOST_ALIKE = 0.92  # the cosine between two patterns; past it, telling them apart would be luck
_CENTRINGS: dict[str, list[list[float]]] = {
    "P": [[0, 0, 0]],
    "I": [[0, 0, 0], [0.5, 0.5, 0.5]],
    "F": [[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]],
}


class Library(NamedTuple):
    """A composition spread. The agent is given the first three fields."""

    cards: dict[str, Array]  # each candidate's peaks: 2θ, and counts a second
    width: float
    substrate: Array
    present: Array  # which card each phase has
    phases: section.Phases
    offsets: Array  # each phase's strain at its ideal composition
    radii: Array  # each element's relative size, for Vegard's law
    thickness: Array  # its logarithm at each corner
    fluorescence: Array  # counts a second in each bin, at each corner

    def state(self, points: Array) -> section.State:
        """The equilibrium at these compositions."""
        return section.equilibrium(self.phases, points, 1e-8, 40)

    def fractions(self, points: Array) -> Array:
        """[point, candidate]."""
        found = np.zeros((len(points), len(self.cards)))
        found[:, self.present] = self.state(points).fractions[0].T
        return found

    def rates(self, points: Array) -> Array:
        """[point, bin]: the mean counts for each second of a full scan."""
        state, cards = self.state(points), [*self.cards.values()]
        dissolved = state.compositions[0] - self.phases.sites[0, :, :, None]
        strains = self.offsets[:, None] + self.radii @ dissolved
        film = sum(
            share[:, None] * powder.pattern(cards[card], self.width, strain)
            for card, share, strain in zip(self.present, state.fractions[0], strains, strict=True)
        )
        background = self.substrate + (points @ self.fluorescence)[:, None]
        return np.asarray(np.exp(points @ self.thickness)[:, None] * film + background)


@functools.lru_cache(maxsize=1)
def libraries(
    entropy: int, count: int, candidates: int, fewest: int, most: int
) -> dict[str, Library]:
    """The libraries of one episode, by name. Each has `fewest` to `most` compounds."""
    # What is shown and what is hidden have streams of their own, so neither tells of the other.
    shown, hidden = np.random.default_rng([entropy, 0]), np.random.default_rng([entropy, 1])
    found = {}
    sizes = np.resize(np.arange(fewest, most + 1), count)
    for number, compounds in enumerate(hidden.permutation(sizes)):
        hump = np.exp(-(((powder.ANGLES - shown.uniform(22, 32)) / shown.uniform(5, 9)) ** 2))
        width = round(shown.uniform(0.45, 0.75), 2)
        found[f"L{number + 1}"] = Library(
            cards=_cards(candidates, width, shown),
            width=width,
            substrate=(0.06 + shown.uniform(0.15, 0.5) * hump).round(4),
            present=hidden.permutation(candidates)[: 3 + compounds],
            phases=_phases(compounds, hidden),
            offsets=hidden.normal(0, 0.0015, 3 + compounds),
            radii=hidden.uniform(-0.035, 0.035, 3),
            thickness=hidden.normal(0, 0.2, 3),
            fluorescence=0.08 * hidden.lognormal(0, 0.6, 3),
        )
    return found


def _phases(compounds: int, random: np.random.Generator) -> section.Phases:
    sites = np.eye(3)
    while len(sites) < 3 + compounds:
        site = random.dirichlet([3, 3, 3])
        if random.random() < 0.55:
            site[random.integers(3)] = 0
        site /= site.sum()
        if site[site > 0].min() > 0.12 and np.linalg.norm(sites - site, axis=1).min() > _CLOSEST:
            sites = np.r_[sites, site[None]]
        elif random.random() < 0.02:  # there may be no room left
            sites = np.eye(3)
    depth, count = random.uniform(6, 10), len(sites)
    # Each pair of elements attracts with a strength of its own.
    heights = (sites * np.roll(sites, 1, axis=1)) @ random.normal(0, 0.12 * depth, 3)
    heights[3:] += random.normal(0, 0.012 * depth, compounds)
    # Elements that are alike replace each other in every phase; some phases take in neither.
    unlike = np.triu(random.normal(0, 0.8, (3, 3)), 1)
    costs = 3.3 + unlike + unlike.T + random.normal(0, 0.7, (count, 3, 3))
    costs = np.maximum(costs, 1) + 1.5 * sites[:, :, None] ** 2
    costs += 4 * (random.random((count, 1, 1)) < 0.3)
    return section.near_envelope(sites[None], heights[None], costs[None], depth)


def _cards(count: int, width: float, random: np.random.Generator) -> dict[str, Array]:
    """Crystals in groups of look-alikes, shuffled."""
    cards, brightness = list[Array](), 30 * random.lognormal(0, 0.25)
    earlier = np.zeros((0, len(powder.ANGLES)))
    while len(cards) < count:
        for peaks in _alike(random):
            shifted = powder.pattern(peaks, width, np.linspace(-0.008, 0.008, 5))
            shifted /= np.linalg.norm(shifted, axis=1, keepdims=True)
            if (earlier @ shifted.T < _MOST_ALIKE).all():
                peaks[:, 1] *= brightness * random.lognormal(0, 0.25) / peaks[:, 1].sum()
                cards.append(peaks.round(3))
                earlier = np.r_[earlier, shifted[2:3]]
    return {f"P{n + 1}": cards[card] for n, card in enumerate(random.permutation(count))}


def _alike(random: np.random.Generator) -> Iterator[Array]:
    """The peaks of one structure type, with slightly different cells and other atoms."""
    shape, tied, centring = _lattice(random)
    motif, copies = random.integers(12, size=(random.integers(2, 5), 3)) / 12, _CENTRINGS[centring]
    positions = (motif[:, None] + np.array(copies)).reshape(-1, 3)
    for _ in range(random.integers(1, 5)):
        cell = shape * (1 + random.normal(0, 0.005) + random.normal(0, 0.008, 3)[tied, None])
        electrons = np.repeat(random.uniform(12, 80, len(motif)), len(copies))
        yield powder.reflections(cell, positions, electrons, random.uniform(2, 3.5))


def _lattice(random: np.random.Generator) -> tuple[Array, list[int], str]:
    """A cubic, tetragonal, hexagonal or orthorhombic cell, which axes are equal, and a centring."""
    system = random.integers(4)
    tied = [[0, 0, 0], [0, 0, 2], [0, 0, 2], [0, 1, 2]][system]
    centring = "P" if system == 2 else str(random.choice([*_CENTRINGS]))
    lengths = random.uniform(3, 5.2, 3)[tied] * len(_CENTRINGS[centring]) ** (1 / 3)
    axes = np.array([[1, 0, 0], [-0.5, 0.75**0.5, 0], [0, 0, 1]]) if system == 2 else np.eye(3)
    return lengths[:, None] * axes, tied, centring
