"""Bayesian fits of the textbook laws, with each firing filled by expected improvement.

Dopants are bought ahead by how often the members of the ensembles want them, and what the purse
can spare goes to diffraction.
"""

from typing import Any

import numpy as np

from ..inside import orders, physics
from ..inside.physics import Array
from . import files
from .belief import Belief
from .files import Book

# Tuned on train seeds.
TUNED = {"calculations": 0.25, "reach": 90.0, "ahead": 6.0, "reserve": 0.5, "curiosity": 1.5}


def _calculations(book: Book, beliefs: dict[str, Belief]) -> dict[str, list[str]]:
    """For each host, the dopants that its prior favours."""
    count = int(TUNED["calculations"] * book["purse"] / orders.CALCULATION / len(beliefs))
    return {
        host: [one.names[n] for n in np.argsort(-_demand(one) - (one.charge > 0))[:count]]
        for host, one in beliefs.items()
    }


def _demand(belief: Belief) -> Array:
    """The mol% of each dopant in the members' best recipes, on average."""
    which, amounts = belief.optima[:, :2].astype(int).ravel(), belief.optima[:, 2:4].ravel()
    return np.bincount(which, amounts, len(belief.names)) / len(belief.optima)


class Offer:
    """A host's candidates for today's firing, and what each would gain for each member."""

    def __init__(self, book: Book, belief: Belief) -> None:
        self.belief, shelf = belief, np.array([*book["shelf"].values()])
        rows = belief.near(np.vstack([belief.optima, belief.best]), 6).reshape(-1, 6)
        rows[:, 2:4] = np.minimum(rows[:, 2:4], shelf[rows[:, :2].astype(int)]) // 0.1 / 10
        mine = [one for one in book["pellets"].values() if one["host"] == belief.host]
        pending = [belief.row(one) for one in mine if not one["impedance"]]
        values = belief.predict(np.vstack([rows, belief.best, *pending])).total
        self.rows, self.values = rows, values[:, : len(rows)]
        self.bar = values[:, len(rows) :].max(axis=1, keepdims=True)
        self.weight = 0.6 ** len(pending)
        # What a dopant could gain at its best: a pellet that holds it teaches about that too.
        hopes = np.maximum(belief.predict(belief.chains).total - self.bar, 0).mean(axis=0)
        tried = [sum(name in one["dopants"] for one in mine) for name in belief.names]
        early = min(1, 3 * files.firings_left(book) / book["last_day"])
        self.hopes = TUNED["curiosity"] * early * hopes * 0.3 ** np.array(tried)

    def worth(self, celsius: Array, shelf: Array) -> Array:
        """[temperature, candidate]. One that is fired off its temperature teaches less."""
        gain = (0.05 * np.logaddexp(0, (self.values - self.bar) / 0.05)).mean(axis=0) + 1e-4
        which, amounts = self.rows[:, :2].astype(int), self.rows[:, 2:4]
        gain += (self.hopes[which] * np.minimum(amounts / 6, 1)).sum(axis=1)
        stocked = (shelf[which] >= amounts).all(axis=1)
        off = (celsius[:, None] - self.rows[:, 5]) / TUNED["reach"]
        return np.asarray(self.weight * gain * stocked / (1 + off**2))

    def take(self, place: int, celsius: float) -> Array:
        """A candidate, with its excess changed for the loss at this temperature."""
        row, host = self.rows[place].copy(), self.belief.constants()
        more = 100 * np.mean(physics.lost(host, celsius) - physics.lost(host, row[5]))
        row[4:] = np.clip(row[4] + more, *orders.EXCESS), celsius
        self.bar, self.weight = np.maximum(self.bar, self.values[:, [place]]), 0.6 * self.weight
        self.hopes[row[:2].astype(int)] *= 0.3
        return np.asarray(row)


def _firing(book: Book, beliefs: dict[str, Belief]) -> dict[str, Any]:
    offers, places = [Offer(book, one) for one in beliefs.values()], book["furnace_places"]
    shelf, grid = np.array([*book["shelf"].values()]), np.arange(*orders.FURNACE, 10.0)
    each = np.sort([one.worth(grid, shelf).max(axis=1) for one in offers], axis=0)
    celsius, pellets = grid[[each[-places:].sum(axis=0).argmax()]], []
    for _ in range(places):
        worths = np.array([one.worth(celsius, shelf)[0] for one in offers])
        if not worths.any():
            break
        which, place = np.unravel_index(worths.argmax(), worths.shape)
        row, belief = offers[which].take(int(place), celsius[0]), offers[which].belief
        shelf[row[:2].astype(int)] -= row[2:4]
        recipe = belief.recipe(row)
        pellets.append(
            {"host": belief.host, "dopants": recipe["dopants"], "excess": recipe["excess"]}
        )
    return {"celsius": float(celsius[0]), "pellets": pellets}


def _measurement(belief: Belief, pellet: dict[str, Any]) -> float:
    """The warmest temperature, up to the room's, at which the bulk arc should be resolved."""
    choices = np.array([25, 5, -15, -35, -60.0])
    bulk = belief.predict(np.tile(belief.row(pellet), (len(choices), 1)), choices).bulk
    safe = np.quantile(bulk, 0.9, axis=0) < orders.RESOLVED - 0.3
    return float(choices[safe.argmax() if safe.any() else -1])


def _spending(book: Book, beliefs: dict[str, Belief]) -> dict[str, Any]:
    """Bottles for the firings until a later order could arrive, and diffraction with the rest."""
    daily = book["furnace_places"] * np.mean([_demand(one) for one in beliefs.values()], axis=0)
    lead, price = np.array([(d["lead_days"], d["price"]) for d in book["dopants"].values()]).T
    left = files.firings_left(book)
    needs = daily * np.minimum(lead + TUNED["ahead"], left) - 8
    needs = np.where(daily * (left - lead) > 15, needs, 0)
    bought, purse = files.restock(
        book, dict(zip(book["dopants"], needs, strict=True)), book["purse"]
    )
    held = np.array([book["shelf"][d] + orders.BOTTLE * bought.get(d, 0) for d in book["dopants"]])
    for one in book["deliveries"]:
        held[[*book["dopants"]].index(one["dopant"])] += one["bottles"] * orders.BOTTLE
    reserve = TUNED["reserve"] * np.maximum(daily * left - held, 0) @ price / orders.BOTTLE
    spare = int(max(0, purse - reserve) // orders.DIFFRACTION)
    doped = [n for n, one in files.fresh(book).items() if one["dopants"]]
    return {"buy": bought, "diffract": doped[:spare]}


def act() -> files.Call | None:
    """One day."""
    book = files.book()
    beliefs = files.recall() or {host: Belief(book, host) for host in book["hosts"]}
    over = book["day"] > book["last_day"]
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then not taken
        for belief in beliefs.values():
            belief.update(book, 10 if over else 3)
    request: dict[str, Any] = {"standard": True}
    if book["day"] == 1:
        request["calculate"] = _calculations(book, beliefs)
    else:
        request |= _spending(book, beliefs)
    if files.firings_left(book):
        request["fire"] = _firing(book, beliefs)
    request["impedance"] = [
        {"pellet": n, "celsius": _measurement(beliefs[one["host"]], one)}
        for n, one in files.fresh(book).items()
    ]
    files.keep(beliefs, {host: one.recipe(one.best) for host, one in beliefs.items()})
    return None if over else ("day", {"request": request})
