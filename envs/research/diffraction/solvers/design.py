"""Where to scan, and over which angles: the most variance off the map for each second."""

from typing import Any

import numpy as np

from ..inside import powder
from ..inside.section import GRID
from . import model
from .model import TOP, Fit, Model

_SECONDS, _POINTS = 10, 57
_WINDOWS = [[low, low + wide] for wide in (10, 20, 30, 50) for low in range(20, 71 - wide, 5)]


class Plan:
    """A library's posterior near its best fit, linearised, as a round is filled with scans."""

    def __init__(self, of: Model, fit: Fit, random: np.random.Generator) -> None:
        corners = GRID.max(axis=1) == GRID.max()
        self.points = np.r_[GRID[corners], random.permutation(GRID[~corners])[:_POINTS]]
        guess = model.stacked([fit.guess])
        at = model.local(guess, self.points / 100)
        rates, slopes = (one[0] for one in of.spectra(guess, at))
        dwell = np.array([powder.exposure(_SECONDS, one) for one in _WINDOWS])
        weighted = slopes[:, None] * (dwell / rates[:, None])[:, :, None]
        self.information = weighted @ slopes[:, None].mT  # [point, window, value, value]
        self.slopes, self.covariance = at.slopes[0].astype(float), np.linalg.inv(fit.curvature)
        rows = self.slopes[:, :TOP].reshape(-1, len(of.mean)).copy()
        rows[:, -model.SHARED :] = 0  # the thickness is no part of the map
        # The loss is an absolute error, so a variance counts for less where it is large.
        variances = abs(((rows @ self.covariance) * rows).sum(axis=1, keepdims=True))
        errors = np.sqrt(variances + 0.02**2)
        self.stake = rows.T @ (rows / errors / np.maximum(errors / 0.15, 1))
        self._choose()

    def _choose(self) -> None:
        levers = self.slopes @ self.covariance
        variance, stake = levers @ self.slopes.mT, levers @ self.stake @ levers.mT
        matrix = np.eye(2 * TOP + 1) + self.information @ variance[:, None]
        gains = np.linalg.solve(matrix, self.information)
        worth = np.einsum("nwij,nij->nw", gains, stake)
        self.worth, self.best = worth.max(), np.unravel_index(worth.argmax(), worth.shape)
        self.settled = levers[self.best[0]].T @ gains[self.best] @ levers[self.best[0]]

    def take(self) -> dict[str, Any]:
        """The best scan. The next best then allows for what this one will settle."""
        at, angles = self.points[self.best[0]].tolist(), _WINDOWS[self.best[1]]
        self.covariance -= self.settled
        self._choose()
        return {"at": at, "seconds": _SECONDS, "angles": angles}


def fill(plans: dict[str, Plan], ledger: dict[str, Any], seconds: int) -> list[dict[str, Any]]:
    """A round of about so many `seconds`, one library after another."""
    taken: dict[str, list[dict[str, Any]]] = {name: [] for name in plans}

    def price(name: str, visits: float) -> float:
        change = 0 if taken[name] else ledger["change_seconds"] / visits
        return float(_SECONDS + ledger["move_seconds"] + change)

    while affordable := [name for name in plans if price(name, 1) <= seconds]:
        name = max(affordable, key=lambda one: plans[one].worth / price(one, 3))
        seconds -= int(price(name, 1))
        scan = {"library": name} | plans[name].take()
        if same := [one for one in taken[name] if one | {"seconds": 0} == scan | {"seconds": 0}]:
            same[0]["seconds"] += scan["seconds"] + ledger["move_seconds"]
        else:
            taken[name].append(scan)
    scans = [scan for one in taken.values() for scan in one]
    for scan in scans[:seconds]:
        scan["seconds"] += 1
    return scans
