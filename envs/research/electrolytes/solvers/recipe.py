"""The textbook campaign: screen dopants by calculation, then vary one factor at a time about the
best pellet so far, and hand in the best that was measured."""

import math
from typing import Any

from ..inside import orders
from . import files
from .files import Book

_STAGES = ("dopant", "celsius", "amount", "excess", "partner", "celsius", "amount", "excess")
_SCREENED = 3
Recipe = dict[str, Any]


def _likely(book: Book, host: str) -> list[str]:
    """The two thirds of the dopants that are most worth a calculation, by Hume-Rothery's rule."""
    site, dopants = book["hosts"][host]["site_radius_pm"], book["dopants"]
    ranked = sorted(
        dopants, key=lambda d: (not dopants[d]["charge"], abs(dopants[d]["radius_pm"] - site))
    )
    return ranked[: math.ceil(len(ranked) * 2 / 3)]


def _ranked(book: Book, host: str) -> list[tuple[str, float]]:
    """The calculated dopants with a soluble amount of each, the best predicted first."""
    found = []
    for name, one in (item for item in book["calculations"][host].items() if item[1]):
        x = min(0.1, max(0.03, math.exp(-one["solution_eV"] / 0.118)))
        free = (
            book["dopants"][name]["charge"] * x / (1 + 4 * x * math.exp(one["binding_eV"] / 0.0257))
        )
        gain = free * math.exp(-one["barrier_eV_per_unit"] * x / 0.0257)
        found.append((-gain, name, float(round(100 * x))))
    return [(name, amount) for _, name, amount in sorted(found)]


def _best(book: Book, host: str) -> Recipe:
    start = {
        "dopants": {},
        "excess": 8,
        "celsius": round(book["hosts"][host]["usual_celsius"] / 50) * 50,
    }
    mine = [one for one in book["pellets"].values() if one["host"] == host and one["impedance"]]
    best = max(mine, key=lambda one: files.reading(book, one, "total") or -99, default=start)
    return {key: best[key] for key in start}


def _series(book: Book, host: str, stage: str) -> list[Recipe]:
    """The best recipe with one factor changed, to values that were not tried yet."""
    best, ranked = _best(book, host), _ranked(book, host)[:_SCREENED]
    main = max(best["dopants"], key=best["dopants"].get, default=ranked[0][0])
    amount = best["dopants"].get(main, ranked[0][1])
    amounts = [min(20, round(amount * factor)) for factor in (0.6, 1.6)]
    changes: dict[str, list[Recipe]] = {
        "dopant": [{"dopants": dict([one])} for one in ranked],
        "amount": [{"dopants": best["dopants"] | {main: one}} for one in amounts],
        "partner": [{"dopants": {main: amount, d: x / 2}} for d, x in ranked if d != main],
        "excess": [{"excess": min(25, max(0, best["excess"] + step))} for step in (-3, 4)],
        "celsius": [{"celsius": min(1400, max(800, best["celsius"] + d))} for d in (-50, 50)],
    }
    tried = [{k: p[k] for k in best} for p in book["pellets"].values() if p["host"] == host]
    return [best | change for change in changes[stage] if best | change not in tried]


def _firing(book: Book, waiting: dict[str, list[Recipe]]) -> dict[str, Any]:
    """The temperature that fills the furnace best, with the least studied hosts first."""
    made = [one["host"] for one in book["pellets"].values()]
    queue = [(host, one) for host in sorted(waiting, key=made.count) for one in waiting[host]]
    queue.sort(key=lambda pair: not pair[1]["dopants"])
    loads = []
    for celsius in dict.fromkeys(one["celsius"] for _, one in queue):
        shelf, load = dict(book["shelf"]), list[tuple[str, Recipe]]()
        for host, one in queue:
            stocked = all(shelf[name] >= x for name, x in one["dopants"].items())
            if one["celsius"] == celsius and stocked and len(load) < book["furnace_places"]:
                shelf |= {name: shelf[name] - x for name, x in one["dopants"].items()}
                load.append((host, one))
        loads.append(load)
    sizes = [sum(1 if one["dopants"] else 0.1 for _, one in load) for load in loads]
    if not any(sizes):
        return {}
    load = loads[sizes.index(max(sizes))]
    for host, one in load:
        waiting[host].remove(one)
    pellets = [{"host": h, "dopants": one["dopants"], "excess": one["excess"]} for h, one in load]
    return {"celsius": load[0][1]["celsius"], "pellets": pellets}


def _plan(book: Book, waiting: dict[str, list[Recipe]], stages: dict[str, int]) -> None:
    """Give each host whose series is measured its next one. Undoped firings fill the first days."""
    busy = {one["host"] for one in book["pellets"].values() if not one["impedance"]}
    for host in waiting:
        if book["day"] == 1:
            start = _best(book, host)
            waiting[host] = [start | {"celsius": start["celsius"] + d} for d in (-50, 0, 50)]
        elif book["day"] == 1 + orders.QUEUE:
            waiting[host], stages[host] = _series(book, host, "dopant") + waiting[host], 1
        elif stages[host] and host not in busy and not any(r["dopants"] for r in waiting[host]):
            waiting[host] = _series(book, host, _STAGES[stages[host] % len(_STAGES)])
            stages[host] += 1


def act() -> files.Call | None:
    """One day."""
    book = files.book()
    hosts = book["hosts"]
    waiting, stages = files.recall() or (
        {h: list[Recipe]() for h in hosts},
        dict.fromkeys(hosts, 0),
    )
    request: dict[str, Any] = {"standard": True}
    request["impedance"] = [{"pellet": n, "celsius": 25} for n in files.fresh(book)]
    if book["day"] == 1:
        request["calculate"] = {host: _likely(book, host) for host in hosts}
    if files.firings_left(book):
        _plan(book, waiting, stages)
        needs = dict.fromkeys(book["dopants"], 0.0)
        for host in hosts:
            screened = [{"dopants": dict(_ranked(book, host)[:_SCREENED])}] * (stages[host] < 3)
            for one in waiting[host] + screened + 3 * [_best(book, host)]:
                needs |= {name: needs[name] + x for name, x in one["dopants"].items()}
        request["buy"] = files.restock(book, needs, book["purse"])[0]
        request["fire"] = _firing(book, waiting)
    files.keep((waiting, stages), {host: _best(book, host) for host in hosts})
    return ("day", {"request": request}) if book["day"] <= book["last_day"] else None
