"""One thermodynamic model for all of a library's counts, fitted by damped Gauss-Newton steps.

Several guesses are fitted at once: they are the first axis of every array here.
"""

from typing import NamedTuple

import numpy as np

from ..inside import section
from ..inside.section import OPEN, Array
from . import files

DEPTH, SOFTNESS = 8.0, 4e-4  # in kT; see `near_envelope` and `equilibrium`
# A phase's parameters: its height, composition (logits), antisite costs and own strain. Those of
# the library follow all the phases': sizes, log thickness and log fluorescence at the corners.
EACH, SHARED = 11, 9
HEIGHT, LOGITS, COSTS, STRAIN = 0, slice(1, 4), slice(4, 10), 10
STRAINS = np.linspace(-0.02, 0.02, 21)
TOP = 4  # phases that count at one point: the phase rule's three, and one that nearly is stable
_PHASE_COST = 0.5  # minus the log of the prior odds on one more phase
_HOSTS, _GUESTS = np.nonzero(1 - np.eye(3))


class Guess(NamedTuple):
    """A slot holds a phase. The first three slots are the elements."""

    cards: Array  # [slot]: its candidate, or -1 for none
    elements: Array  # [slot, element]: whether its ideal composition has any
    values: Array  # the parameters

    def own(self) -> Array:
        """[slot, parameter], as a view."""
        return self.values[..., :-SHARED].reshape(*self.cards.shape, EACH)

    def phases(self) -> section.Phases:
        """The free energies."""
        own = self.own()
        sites, costs = np.exp(own[..., LOGITS]) * self.elements, np.zeros((*own.shape[:-1], 3, 3))
        costs[..., _HOSTS, _GUESTS] = own[..., COSTS]
        heights = own[..., HEIGHT] + 100 * (self.cards < 0)
        return section.near_envelope(sites / sites.sum(-1, keepdims=True), heights, costs, DEPTH)


class Fit(NamedTuple):
    """A guess at a peak of the posterior."""

    guess: Guess
    loss: float  # minus the log of its evidence, by Laplace's method
    curvature: Array


class Local(NamedTuple):
    """What a guess says of each point: TOP amounts, their TOP strains, and the fluorescence."""

    slots: Array  # [guess, point, TOP]
    values: Array  # [guess, point, value]
    slopes: Array  # [guess, point, value, parameter]


def stacked(guesses: list[Guess]) -> Guess:
    """The guesses along a first axis."""
    return Guess(*map(np.array, zip(*guesses, strict=True)))


def local(guess: Guess, points: Array, softness: float = SOFTNESS) -> Local:
    """The equilibrium at `points`, and its derivatives by the implicit function theorem."""
    phases = guess.phases()
    state = section.equilibrium(phases, points, softness, 6)
    slots = np.argsort(-state.fractions.mT, axis=2)[..., :TOP]
    each, point = np.arange(len(slots))[:, None, None], np.arange(len(points))[:, None]
    share, found = state.fractions[each, slots, point], state.compositions[each, slots, :, point]
    stiffness = share / state.gaps[each, slots, point]
    sites, shared = phases.sites[each, slots], guess.values[:, -SHARED:].reshape(-1, 3, 3)
    drive, shift, spread, moved = _direct(sites, phases.weights[each, slots], state, found)
    pulled = stiffness[..., None] * found
    matrix = pulled.mT @ found + np.einsum("gnt,gntij->gnij", share, spread) + 1e-9 * np.eye(3)
    pushed = pulled[..., None] * drive[..., None, :] + share[..., None, None] * shift
    tilt = -np.linalg.inv(matrix) @ pushed.swapaxes(2, 3).reshape(*matrix.shape[:3], -1)
    sizes = shared[:, None, None, :1]
    thickness, glow = np.exp(shared[:, 1] @ points.T)[..., None], np.exp(shared[:, 2:]) * points
    rows = np.concatenate([pulled, (sizes @ spread)[..., 0, :]], axis=2) @ tilt
    rows, top = rows.reshape(*rows.shape[:3], TOP, EACH), np.arange(TOP)
    shift[..., LOGITS] -= moved
    rows[:, :, top, top] += stiffness[..., None] * drive
    rows[:, :, TOP + top, top] += (sizes @ shift)[..., 0, :] + np.eye(EACH)[STRAIN]
    rows[:, :, :TOP] *= thickness[..., None, None]
    amounts, dissolved = share * thickness, found - sites
    strains = guess.own()[each, slots, STRAIN] + (dissolved @ sizes[:, 0].mT)[..., 0]
    slopes = np.zeros((*slots.shape[:2], 2 * TOP + 1, guess.cards.shape[1] + 1, EACH), np.float32)
    slopes[each, point, :-1, slots] = rows.swapaxes(2, 3)
    slopes[:, :, TOP:-1, -1, :3], slopes[:, :, -1, -1, 6:9] = dissolved, glow
    slopes[:, :, :TOP, -1, 3:6] = amounts[..., None] * points[:, None]
    values = np.concatenate([amounts, strains, glow.sum(axis=2, keepdims=True)], axis=2)
    return Local(slots, values, slopes.reshape(*values.shape, -1)[..., : SHARED - EACH])


def _direct(sites: Array, weights: Array, state: section.State, found: Array) -> tuple[Array, ...]:
    """At fixed potentials, how a phase's parameters move its driving force and its composition;
    how the potentials move that composition; and how the logits move the ideal one."""
    potentials = state.potentials.mT[:, :, None]
    occupants = weights * np.exp(potentials)[..., None, :]
    sums = occupants.sum(axis=-1)
    occupants /= sums[..., None]
    mixed = OPEN * sites[..., None] * occupants
    spread = np.eye(3) * (found - (1 - OPEN) * sites)[..., None] - mixed.mT @ occupants
    moved = sites[..., None] * (np.eye(3) - sites[..., None, :])
    drive, shift = np.zeros((*sites.shape[:-1], EACH)), np.zeros((*sites.shape, EACH))
    by_site = OPEN * np.log(sums) + (1 - OPEN) * potentials - DEPTH * found
    drive[..., HEIGHT], drive[..., LOGITS] = -1, (by_site[..., None, :] @ moved)[..., 0, :]
    drive[..., COSTS] = -mixed[..., _HOSTS, _GUESTS]
    shift[..., LOGITS] = (OPEN * occupants.mT + (1 - OPEN) * np.eye(3) - DEPTH * spread) @ moved
    shift[..., COSTS] = (
        drive[..., None, COSTS] * (np.eye(3)[_GUESTS] - occupants[..., _HOSTS, :]).mT
    )
    return drive, shift, spread, moved


class Model:
    """A library's prior and likelihood."""

    def __init__(self, library: files.Library, patterns: Array) -> None:
        self.library, self.patterns = library, patterns
        self.slots = slots = len(patterns) // 2 + 1
        mean, errors = np.zeros((slots, EACH)), np.zeros((slots, EACH))
        mean[:, COSTS], mean[:3, COSTS] = 4.3, 5.2
        errors[:] = [0.2, *[0.65] * 3, *[0.8] * 6, 0.0015]
        errors[:3, HEIGHT] = 0.05
        self.mean = np.r_[mean.ravel(), [0] * 6, [np.log(0.08)] * 3]
        self.errors = np.r_[errors.ravel(), np.repeat([0.02, 0.2, 0.6], 3)]
        # Antisite costs go together within a phase, and within a pair of elements.
        pair, phase = np.zeros((2, slots, EACH))
        pair[:, COSTS], phase[:, COSTS] = _HOSTS + _GUESTS, 1 + np.arange(slots)[:, None]
        covariance = np.diag(self.errors**2)
        for labels, variance in (pair.ravel(), 0.6), (phase.ravel(), 1.5):
            covariance[:-SHARED, :-SHARED] += variance * (labels[:, None] == labels) * (labels > 0)
        self.precision = np.linalg.inv(covariance)

    def spectra(self, guess: Guess, at: Local) -> tuple[Array, Array]:
        """The count rates [guess, point, bin], and their slopes [guess, point, value, bin]."""
        step, values = STRAINS[1] - STRAINS[0], at.values.astype(np.float32)
        place = np.clip((values[..., TOP:-1] - STRAINS[0]) / step, 0, len(STRAINS) - 1.001)
        cards, below = (
            guess.cards[np.arange(len(place))[:, None, None], at.slots],
            place.astype(int),
        )
        plain = self.patterns[cards, below]
        rise = self.patterns[cards, below + 1] - plain
        slopes = np.ones((*values.shape, plain.shape[-1]), np.float32)
        slopes[:, :, :TOP] = plain + rise * (place % 1).astype(np.float32)[..., None]
        slopes[:, :, TOP:-1] = rise * (values[..., :TOP, None] / np.float32(step))
        film = (values[:, :, None, :TOP] @ slopes[:, :, :TOP])[:, :, 0]
        return film + values[..., -1:] + self.library.substrate.astype(np.float32), slopes

    def expand(self, guess: Guess, softness: float) -> tuple[Array, Array, Array]:
        """Minus the log posterior, its gradient, and its expected curvature."""
        counts, dwell = self.library.counts, self.library.dwell.astype(np.float32)
        at = local(guess, self.library.points, softness)
        rates, slopes = self.spectra(guess, at)
        away = guess.values - self.mean
        pull = away @ self.precision
        loss = (rates * dwell - counts * np.log(rates)).sum(axis=(1, 2)) + (away * pull).sum(1) / 2
        flat = at.slopes.reshape(len(rates), -1, len(self.mean))
        scores = slopes @ (dwell - counts / rates).astype(np.float32)[..., None]
        information = (slopes * (dwell / rates)[:, :, None]) @ slopes.mT
        gradient = (scores.reshape(len(rates), 1, -1) @ flat)[:, 0] + pull
        curvature = flat.mT @ (information @ at.slopes).reshape(flat.shape) + self.precision
        return np.nan_to_num(loss, nan=np.inf), gradient, curvature

    def fit(self, guesses: list[Guess], steps: int, softness: float = SOFTNESS) -> list[Fit]:
        """Each guess after so many steps of Levenberg and Marquardt's method."""
        guess, damping = stacked(guesses), np.full(len(guesses), 4.0)
        loss, gradient, curvature = self.expand(guess, softness)
        for _ in range(steps):
            damped = curvature + damping[:, None, None] * self.precision
            move = np.linalg.solve(damped, gradient[..., None])[..., 0]
            move /= np.maximum(abs(move / self.errors).max(axis=1, keepdims=True) / 1.5, 1)
            trial = guess._replace(values=guess.values - move)
            new = self.expand(trial, softness)
            better = new[0] < loss
            for kept, found in zip(
                (loss, gradient, curvature, guess.values), (*new, trial.values), strict=True
            ):
                kept[better] = found[better]
            damping = np.where(better, damping / 2.5, damping * 5 + 2)
        sign, volume = np.linalg.slogdet(curvature)  # single precision can spoil a wild guess's
        loss += np.where(sign > 0, volume / 2, 1e6) + _PHASE_COST * (guess.cards >= 0).sum(axis=1)
        return [
            Fit(Guess(*(part[n] for part in guess)), loss[n], curvature[n])
            for n in range(len(loss))
        ]
