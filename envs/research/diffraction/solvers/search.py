"""Which phases a library has: a population of fitted guesses, bred by births, deaths and swaps."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..inside import section
from ..inside.section import Array
from . import model, recipe
from .model import COSTS, HEIGHT, LOGITS, TOP, Fit, Guess, Model

_BROOD, _STEPS, _BLUR = 4, 5, 3e-3


class Move(NamedTuple):
    """A change to a guess."""

    kind: str
    place: int  # a slot, or for a birth the scan that asks for it
    card: int


class Search:
    """A search of one library. Its odds for each kind of move were tuned on train seeds."""

    def __init__(self, of: Model, random: np.random.Generator) -> None:
        self.model, self.random, self.points = of, random, of.library.points
        apart = np.linalg.norm(self.points[:, None] - self.points, axis=2)
        self.tried = Counter[Move]()
        self.near = np.exp(-((apart / 0.2) ** 2))

    def run(self, earlier: list[Guess], patience: int) -> list[Fit]:
        """The best distinct fits, best first. It stops after `patience` broods with no gain."""
        unmixed = recipe.unmix(self.model.library)
        starts = [self._fresh(unmixed) for _ in range(2 if earlier else _BROOD)]
        # With blurred fields, a phase that starts out unstable still feels the counts.
        fresh = self.model.fit(starts, 4, _BLUR)
        fits = _ranked(self.model.fit([one.guess for one in fresh] + earlier[:3], _STEPS + 1))
        waited = 0
        for _ in range(4 * patience):
            best, other = fits[0], fits[min(self.random.geometric(0.6), len(fits)) - 1]
            children = self._brood(best.guess, _BROOD - 1) + self._brood(other.guess, 1)
            fits = _ranked(fits + self.model.fit(children, _STEPS))
            waited = 0 if fits[0].loss < best.loss - 2 else waited + 1
            if waited == patience:
                break
        return _ranked(self.model.fit([one.guess for one in fits[:_BROOD]], _STEPS) + fits)

    def _fresh(self, unmixed: Array) -> Guess:
        """The candidates that the scans show most of, each where it is seen."""
        slots = self.model.slots
        guess = Guess(np.full(slots, -1), np.ones((slots, 3), bool), self.model.mean.copy())
        seen = unmixed**2 * self.random.lognormal(0, 0.3, unmixed.shape[1])
        for element in range(3):
            guess.cards[element] = (
                self.points[:, element] ** self.random.uniform(8, 30) @ seen
            ).argmax()
            guess.elements[element] = np.arange(3) == element
            seen[:, guess.cards[element]] = 0
        strength = (self.near @ seen * seen).sum(axis=0) ** 0.5
        for slot, card in zip(range(3, slots), np.argsort(-strength), strict=False):
            if strength[card] > 0.15:
                self._place(guess, slot, card, seen[:, card] ** 2 @ self.points)
        return guess

    def _place(
        self, guess: Guess, slot: int, card: int, where: Array, edge: bool | None = None
    ) -> None:
        """Put a new compound near `where`, as a binary one if `edge`."""
        where = where / where.sum()
        edge = where.min() < self.random.uniform(0.07, 0.22) if edge is None else edge
        has = np.arange(3) != (where.argmin() if edge else -1)
        logits = np.log(np.maximum(where, 0.14))
        guess.cards[slot], guess.elements[slot] = card, has
        guess.own()[slot] = self.model.mean[3 * model.EACH : 4 * model.EACH]
        guess.own()[slot, LOGITS] = (logits - logits[has].mean()) * has

    def _brood(self, parent: Guess, count: int) -> list[Guess]:
        """Changed copies. What the residuals favour is tried most often, and seldom twice."""
        amounts, births, swaps = self._hints(parent)
        phases, weight = model.stacked([parent]).phases(), amounts.sum(axis=0) + 0.02
        odds = {Move("reset", 0, 0): 2.5, Move("shake", 0, 0): 0.5}
        odds |= {Move("birth", one.argmax(), card): one.max() for card, one in enumerate(births.T)}
        odds |= {Move("swap", slot, one.argmax()): one.max() for slot, one in enumerate(swaps)}
        for slot, corner in enumerate(self.points.argmax(axis=0)):
            # An element that is seen far from its corner may be a compound.
            doubt = 2 * np.log(weight[slot] / weight.sum() / 0.07)
            odds[Move("demote", slot, births[corner].argmax())] = doubt + births[corner].max() / 2
        for slot in map(int, 3 + np.flatnonzero(parent.cards[3:] >= 0)):
            card, site, size = parent.cards[slot], phases.sites[0, slot], np.log(weight[slot])
            odds[Move("death", slot, card)] = 0.5 - 2 * size
            odds[Move("flip", slot, card)] = 1.5 + size - 25 * (site.min() - 0.12) * site.all()
            for kind in ("promote", "demote"):
                place = slot if kind == "promote" else site.argmax()
                odds[Move(kind, place, card)] = 1.5 + 15 * (site.max() - 0.8)
        drawn = sorted(odds, key=lambda one: 4 * self.tried[one] - odds[one] - self.random.gumbel())
        self.tried.update(drawn[:count])
        potentials = section.equilibrium(phases, self.points, 1e-3, 5).potentials
        return [self._child(parent, move, amounts, potentials) for move in drawn[:count]]

    def _child(self, parent: Guess, move: Move, amounts: Array, potentials: Array) -> Guess:
        child, (kind, slot, card) = Guess(*(part.copy() for part in parent)), move
        usual, sites = parent._replace(values=self.model.mean).own(), parent.phases().sites
        if kind == "reset":
            child.own()[:, HEIGHT], child.own()[:, COSTS] = 0, usual[:, COSTS]
        elif kind == "shake":
            child.values[:] += 0.4 * self.model.errors * self.random.normal(size=len(child.values))
        elif kind == "swap":
            child.cards[child.cards == card], child.cards[slot] = parent.cards[slot], card
        elif kind in ("death", "promote"):
            child.cards[slot] = -1
            if kind == "promote":
                child.cards[sites[slot].argmax()] = card
        else:
            edge = None
            if kind == "birth":
                where = self.points[slot] * self.random.lognormal(0, 0.25, 3)
            elif kind == "flip":
                where, edge = sites[slot], bool(sites[slot].all())
            else:  # the card takes an element's place, and that phase becomes a compound
                where = amounts[:, slot] ** 2 @ self.points + 1e-9
                child.cards[child.cards == card] = -1
                child.cards[slot], child.own()[slot], card = card, usual[slot], parent.cards[slot]
            if kind != "flip":
                slot = 3 + int((amounts.sum(axis=0) - (child.cards < 0))[3:].argmin())
            self._place(child, slot, card, where, edge)
            self._surface(child, slot, potentials)
        return child

    def _surface(self, guess: Guess, slot: int, potentials: Array) -> None:
        """Make a phase just stable at the nearest scan, so that the counts can pull on it."""
        phases = model.stacked([guess]).phases()
        nearest = np.linalg.norm(self.points - phases.sites[0, slot], axis=1).argmin()
        drive = section.respond(phases, potentials)[0][0, slot, nearest]
        guess.own()[slot, HEIGHT] = np.clip(drive - self.random.uniform(0, 0.06), -0.5, 0.5)

    def _hints(self, parent: Guess) -> tuple[Array, Array, Array]:
        """Its amounts [point, slot]; logits for a birth [point, card] and a swap [slot, card]."""
        library, guess = self.model.library, model.stacked([parent])
        at = model.local(guess, self.points)
        rates, slopes = (one[0] for one in self.model.spectra(guess, at))
        plain = self.model.patterns[:, len(model.STRAINS) // 2]
        residual, weights = library.counts / rates - library.dwell, library.dwell / rates
        spread = np.eye(len(parent.cards))[at.slots[0]] * at.values[0, :, :TOP, None]
        # A newcomer is judged by the part of its pattern that the present phases cannot mimic.
        weighted = slopes * weights[:, None]
        gram, overlap = weighted @ slopes.mT + 1e-3 * np.eye(2 * TOP + 1), weighted @ plain.T
        mimic = np.linalg.solve(gram, overlap)
        score = residual @ plain.T - ((slopes @ residual[..., None]) * mimic).sum(axis=1)
        size = weights @ plain.T**2
        left = np.maximum(size - (overlap * mimic).sum(axis=1), 0) + 1
        pooled = self.near @ score / np.sqrt(self.near**2 @ left)
        births = 2.5 * np.maximum(pooled, score / np.sqrt(left) - 0.5) - 4
        births[:, parent.cards[parent.cards >= 0]] = -np.inf
        amounts, now = spread.sum(axis=1), spread.mT @ slopes[:, :TOP]
        gain = (
            amounts.T @ (residual @ plain.T) - (now * residual[:, None]).sum(axis=(0, 2))[:, None]
        )
        cross = (now * weights[:, None] * amounts[..., None]).sum(axis=0) @ plain.T
        own = (now**2 * weights[:, None]).sum(axis=(0, 2))[:, None]
        gain -= (amounts.T**2 @ size - 2 * cross + own) / 2
        used = np.flatnonzero(parent.cards >= 0)
        mutual = np.ix_(used, parent.cards[used])
        gain[mutual] += gain[mutual].T
        swaps = np.arcsinh(gain / 8) * 2.5 + 3
        swaps[
            (parent.cards[:, None] == np.arange(len(plain))) | (parent.cards[:, None] < 0)
        ] = -np.inf
        return amounts, births, swaps


def _ranked(fits: list[Fit]) -> list[Fit]:
    """The best fit of each set of phases, best first."""
    best: dict[frozenset[tuple[int, bytes]], Fit] = {}
    for fit in sorted(fits, key=lambda one: one.loss):
        phases = zip(fit.guess.cards, fit.guess.elements, strict=True)
        best.setdefault(frozenset((card, has.tobytes()) for card, has in phases if card >= 0), fit)
    return [*best.values()][:12]
