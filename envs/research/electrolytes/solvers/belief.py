"""What is known of one host: an ensemble of its constants, by randomised maximum likelihood.

A recipe is a row here: two dopants' numbers, their mol%, the excess and the firing's celsius.
"""

from typing import Any

import numpy as np

from ..inside import orders, physics
from ..inside.physics import ROOM, Array, Dopant, Host, Pellet
from . import files
from .files import Book

MEMBERS = 32
_HOST, _DOPANT = len(Host._fields), 6
# Rounded from the train split's hosts. A dopant's constants are about the trends in `__init__`.
_HOST_MEAN = np.array([11.5, 0.3, -4.5, -0.5, 0, -2, 0, 10.8, 0, -0.7, 0.1, -3.7])
_HOST_SPREAD = np.array([0.7, 0.03, 0.5, 0.5, 0.4, 0.4, 50, 0.2, 70, 0.7, 0.04, 0.3])
_DOPANT_SPREAD = np.array([0.07, 0.03, 0.2, 1, 45, 0.9])
_LOW, _HIGH = np.array([orders.AMOUNT, orders.AMOUNT, orders.EXCESS, orders.FURNACE], float).T


class Belief:
    """Each member fits the data with noise added, from its own draw of the prior."""

    def __init__(self, book: Book, host: str) -> None:
        self.host, self.names = host, [*book["dopants"]]
        self.random = np.random.default_rng(int(host[1:]))
        self.charge, radius = np.array(
            [(d["charge"], d["radius_pm"]) for d in book["dopants"].values()]
        ).T
        misfit, usual = (
            radius / book["hosts"][host]["site_radius_pm"] - 1,
            book["hosts"][host]["usual_celsius"],
        )
        trends = np.zeros((len(misfit), _DOPANT))
        trends[:, 0] = 0.22 + 1.2 * misfit**2 + 0.03 * self.charge
        trends[:, 1], trends[:, 3] = 0.02 + 0.02 * self.charge, 20 * misfit
        self.mean = np.r_[_HOST_MEAN, trends.ravel()]
        self.mean[[6, 8]] = usual + 200, usual + 280
        self.spread = np.r_[_HOST_SPREAD, np.tile(_DOPANT_SPREAD, len(misfit))]
        self.draws = self._balanced(len(self.mean))
        self.jitter = self._balanced(5 * 80).reshape(MEMBERS, -1, 5)
        self.members, self.seen = self.draws.copy(), (-1, -1)
        # For each member and each dopant, the best recipe that has this dopant first.
        starts = [[n, not n, 5, 1, 8, usual] for n in range(len(misfit))]
        self.chains = np.tile(np.array(starts, float), (MEMBERS, 1, 1))
        self.optima = self.chains[:, 0]  # of each member
        self.best = self.optima[0]  # on average

    def _balanced(self, size: int) -> Array:
        half = self.random.normal(size=(MEMBERS // 2, size))
        return np.vstack([half, -half])

    def row(self, recipe: dict[str, Any]) -> list[float]:
        """From the way that the laboratory writes a recipe."""
        doping = [(self.names.index(name), amount) for name, amount in recipe["dopants"].items()]
        doping = doping or [(0, 0)]
        (first, one), (second, other) = [*doping, (int(not doping[0][0]), 0)][:2]
        return [first, second, one, other, recipe["excess"], recipe["celsius"]]

    def recipe(self, row: Array) -> dict[str, Any]:
        """The reverse of `row`."""
        values = row.round(1).tolist()
        dopants = {self.names[int(values[n])]: values[n + 2] for n in (0, 1) if values[n + 2]}
        return {"dopants": dopants, "excess": values[4], "celsius": values[5]}

    def constants(self) -> Host:
        """The host's, as a column for the members."""
        return Host(*(self.mean + self.spread * self.members).T[:_HOST, :, None])

    def predict(self, rows: Array, measured: Any = ROOM) -> Pellet:
        """[member, recipe]. `rows` may have an axis for the members too."""
        return self._model(self.members, rows, measured, np.zeros(_HOST + 2 * _DOPANT))

    def _model(self, members: Array, rows: Array, measured: Any, nudge: Array) -> Pellet:
        values = (self.mean + self.spread * members).T
        host = Host(*(values[n, :, None] + self.spread[n] * nudge[n] for n in range(_HOST)))
        doping, member = [], np.arange(MEMBERS)[:, None]
        for slot in (0, 1):
            which, nudges = rows[..., slot].astype(int), nudge[_HOST + slot * _DOPANT :]
            own = [
                values[_HOST + n :: _DOPANT][which, member] + _DOPANT_SPREAD[n] * nudges[n]
                for n in range(_DOPANT)
            ]
            own.append(self.charge[which])
            doping.append((Dopant(*own), rows[..., 2 + slot] / 100))
        return physics.pellet(host, doping, rows[..., 4] / 100, rows[..., 5], measured)

    def update(self, book: Book, passes: int) -> None:
        """Take in what is new, and find the best recipes again."""
        mine = [p for p in book["pellets"].values() if p["host"] == self.host and p["impedance"]]
        calculated = {k: v for k, v in book["calculations"][self.host].items() if v}
        if self.seen == (len(mine), len(calculated)) and book["day"] <= book["last_day"]:
            return
        self.seen = len(mine), len(calculated)
        precision, anchors = self._prior(calculated)
        if mine:
            self._fit(book, mine[: self.jitter.shape[1]], precision, anchors, passes)
        else:
            self.members = anchors
        for _ in range(passes if mine else 8):
            self._climb()

    def _climb(self) -> None:
        rows = self.near(self.chains.reshape(-1, 6), 16)
        values = self.predict(rows.reshape(MEMBERS, -1, 6)).total.reshape(len(rows), -1)
        self.chains = rows[np.arange(len(rows)), values.argmax(axis=1)].reshape(MEMBERS, -1, 6)
        winners = values.max(axis=1).reshape(MEMBERS, -1).argmax(axis=1)
        self.optima = self.chains[np.arange(MEMBERS), winners]
        either = np.array([self.best, self.best[[1, 0, 3, 2, 4, 5]]])
        rows = np.vstack([*self.near(either, 24), self.optima])
        self.best = rows[self.predict(rows).total.mean(axis=0).argmax()]

    def near(self, rows: Array, count: int) -> Array:
        """[row, count, 6]: each row itself, and changes of all in it but the first dopant."""
        random, shape = self.random, (len(rows), count)
        found = np.repeat(rows[:, None], count, axis=1)
        steps = random.normal(size=(*shape, 4)) * random.choice([0.15, 0.4, 1], (*shape, 1))
        found[..., 2:] += steps * [3, 3, 1.5, 30]
        found[..., 4] *= np.exp(steps[..., 3] * 30 / 80)  # the loss follows the temperature
        swap, dopants = random.random(shape) < 0.4, len(self.names)
        found[swap, 1] = (found[swap, 0] + random.integers(1, dopants, swap.sum())) % dopants
        found[swap, 3] = np.exp(random.uniform(0, 2.7, swap.sum()))
        found[..., 2:] = np.clip(found[..., 2:], _LOW, _HIGH)
        found[:, 0] = rows
        return found

    def _prior(self, calculated: dict[str, dict[str, float]]) -> tuple[Array, Array]:
        """Its precision given the calculations, and each member's draw from it."""
        covariance, pull = np.eye(len(self.mean)), np.zeros(len(self.mean))
        covariance[6, 8] = covariance[8, 6] = 0.75  # what sinters late also evaporates late
        precision = np.linalg.inv(covariance)
        trust = np.linalg.inv(0.55 * np.eye(len(calculated)) + 0.5)  # a host's errors are alike
        for n in range(3 if calculated else 0):
            where = [_HOST + _DOPANT * self.names.index(name) + n for name in calculated]
            said = np.array([[*one.values()][n] for one in calculated.values()])
            precision[np.ix_(where, where)] += trust
            pull[where] = trust @ ((said - self.mean[where]) / self.spread[where])
        covariance = np.linalg.inv(precision)
        return precision, covariance @ pull + self.draws @ np.linalg.cholesky(covariance).T

    def _fit(
        self, book: Book, pellets: list[Any], precision: Array, anchors: Array, passes: int
    ) -> None:
        """Damped Gauss-Newton steps for all members at once."""
        rows, count = np.array([self.row(one) for one in pellets]), _HOST + 2 * _DOPANT
        measured = np.array([one["impedance"][0]["celsius"] for one in pellets])
        data, weights, resolved = _observations(book, pellets)

        def misses(members: Array, nudge: Array) -> Array:
            one = self._model(members, rows, measured, nudge)
            parts = one.bulk, one.total - resolved * one.bulk, *one[2:]
            found = np.stack(np.broadcast_arrays(*parts), axis=-1)
            return np.asarray(
                (found - data) * weights + self.jitter[:, : len(rows)] * (weights > 0)
            )

        def cost(members: Array) -> Array:
            away = members - anchors
            fit = (misses(members, np.zeros(count)) ** 2).sum(axis=(1, 2))
            fit += (away @ precision * away).sum(axis=1)
            return np.where(np.isnan(fit), np.inf, fit)

        # A pellet depends only on the host and on its own two dopants, so few nudges are needed.
        nudges = 1e-5 * np.eye(count, count + 1)[..., None, None]
        columns = _HOST + _DOPANT * rows[:, :2, None].astype(int) + np.arange(_DOPANT)
        columns = np.c_[np.tile(np.arange(_HOST), (len(rows), 1)), columns.reshape(len(rows), -1)]
        for turn in range(passes):
            nudged = misses(self.members, nudges)
            slopes: Array = np.zeros((MEMBERS, len(self.mean), len(rows), 5))
            slopes[:, columns.T, np.arange(len(rows))] = (nudged[:-1] - nudged[-1]).swapaxes(
                0, 1
            ) * 1e5
            slopes = slopes.reshape(MEMBERS, len(self.mean), -1)
            downhill = ((anchors - self.members) @ precision)[..., None] - slopes @ nudged[
                -1
            ].reshape(MEMBERS, -1, 1)
            step = np.linalg.solve(slopes @ slopes.swapaxes(1, 2) + 1.2 * precision, downhill)[
                ..., 0
            ]
            step /= np.maximum(1, abs(step).max(axis=1, keepdims=True) / 2)
            trials = self.members + np.array([0, 0.15, 0.5, 1])[:, None, None] * step
            costs = np.array([cost(one) for one in trials])
            self.members, costs = (
                trials[costs.argmin(axis=0), np.arange(MEMBERS)],
                costs.min(axis=0),
            )
            if turn == passes - 2:  # a member that is stuck in a poor minimum starts again
                stuck = costs > np.median(costs) + 3 * np.sqrt(2 * np.median(costs))
                self.members[stuck] = self.members[costs.argmin()]


def _observations(book: Book, pellets: list[Any]) -> tuple[Array, Array, Array]:
    """[pellet, 5] values and weights, and whether the second value is `total` less `bulk`."""
    bulk, total = (
        np.array([files.reading(book, one, which) for one in pellets], float)
        for which in ("bulk", "total")
    )
    density, second, strain = (
        np.array([one.get(key) for one in pellets], float)
        for key in ("density", "second_phases", "strain")
    )
    resolved = np.isfinite(bulk)
    data = np.c_[bulk, total - np.nan_to_num(bulk), density / 100, second / 100, strain]
    noise = np.tile([0.08, 0.13, 0.013, 0.007, 0.03], (len(pellets), 1))
    noise[:, 3] += 0.1 * np.nan_to_num(second) / 100
    return np.nan_to_num(data), np.isfinite(data) / noise, resolved
