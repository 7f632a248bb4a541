"""The laboratory that runs a day at a time, and the regret of the recipes that it led to."""

import contextlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from harness import Submission, ToolResult, tool

from ...inside.lab import Lab, Unusable, requested
from ...inside.scale import Regret
from . import orders
from .orders import fields, listed, number, one_of

if TYPE_CHECKING:
    from .world import World

_ORDERS = ("buy", "calculate", "fire", "diffract", "impedance", "standard")
_SHOWN = 12  # calculations in one reply; the file has them all


class Laboratory(Lab):
    """A supplier, a computer, a furnace, a diffractometer and an impedance rig."""

    def begin(self) -> Mapping[str, bytes]:
        """Start the ledger, and list the hosts and the dopants."""
        self.today, self.purse = 1, self.settings["purse"]
        self.shelf = dict.fromkeys(self.world().catalogue, float(self.settings["shelf"]))
        self.deliveries: list[dict[str, Any]] = []
        self.due: dict[tuple[str, str], int] = {}  # the day from which a calculation is known
        self.pellets: dict[int, dict[str, Any]] = {}
        self.standard: dict[int, float] = {}
        return self._files()

    def world(self) -> "World":
        """The hidden part."""
        from . import world

        return world.drawn(self.entropy, *(self.settings[k] for k in ("hosts", "dopants", "lead")))

    @tool
    def day(self, request: dict[str, Any] | str) -> ToolResult:
        """Give today's orders, let the day pass, and add what comes back to lab.json.

        Orders that are malformed or over a limit are refused whole, and the day does not pass.

        Args:
            request: The orders, or the path of a JSON file that holds them. Each key is optional:
                {"buy": {"Ax": 1}, "calculate": {"H1": ["Ax", "Bz"]}, "fire": {"celsius": 1100,
                "pellets": [{"host": "H1", "dopants": {"Ax": 8}, "excess": 5}]}, "diffract": [1],
                "impedance": [{"pellet": 1, "celsius": 25}], "standard": true}
        """
        if self.today > self.settings["days"]:
            raise ValueError("no day is left")
        before = self.snapshot()
        try:
            given = fields(requested(request), "the request", _ORDERS)
            self._buy(given.get("buy", {}))
            self._calculate(given.get("calculate", {}))
            news = self._fire(given["fire"]) if given.get("fire") else []
            news += self._diffract(given.get("diffract", []))
            if self.purse < 0:
                raise ValueError(f"that costs {-self.purse} more than the purse holds")
            news += self._measure(given.get("impedance", []), given.get("standard", False))
        except Exception:
            self.restore(before)
            raise
        self.today += 1
        news += self._morning()
        left = self.settings["days"] + 1 - self.today
        head = f"Day {self.today - 1} is over. Left: {left} days, {self.purse} in the purse."
        return ToolResult("\n".join([head, *news]), files=self._files())

    def _buy(self, wanted: Any) -> None:
        for name, bottles in fields(wanted, "buy", self.shelf).items():
            if number(bottles, "a count of bottles", (0, 99)) % 1:
                raise ValueError("bottles are sold whole")
            offer = self.world().catalogue[name]
            self.purse -= int(bottles) * offer["price"]
            if bottles:
                day = self.today + offer["lead_days"]
                self.deliveries.append({"dopant": name, "bottles": int(bottles), "day": day})

    def _calculate(self, wanted: Any) -> None:
        for host, names in fields(wanted, "calculate", self.world().hosts).items():
            for name in listed(names, "a host's dopants", len(self.shelf)):
                if (host, one_of(name, "a dopant", self.shelf)) not in self.due:
                    self.due[host, name] = self.today + orders.QUEUE
                    self.purse -= orders.CALCULATION

    def _fire(self, firing: Any) -> list[str]:
        firing, numbers = fields(firing, "fire", ("celsius", "pellets")), []
        for one in listed(firing.get("pellets"), "pellets", self.settings["places"]):
            one = fields(one, "a pellet", ("host", "dopants", "excess"))
            host = one_of(one.get("host"), "a pellet's host", self.world().hosts)
            recipe = orders.recipe(one | {"celsius": firing.get("celsius")}, self.shelf)
            for name, amount in recipe["dopants"].items():
                if amount > self.shelf[name] + 1e-6:
                    raise ValueError(f"the shelf has too little {name}")
                self.shelf[name] = max(0.0, round(self.shelf[name] - amount, 9))
            numbers.append(len(self.pellets) + 1)
            ready = self.today + orders.COOLING
            self.pellets[numbers[-1]] = {"host": host, **recipe, "ready": ready, "impedance": []}
        return [f"In the furnace: pellets {numbers}"] if numbers else []

    def _ready(self, which: Any) -> dict[str, Any]:
        if type(which) is not int or which not in self.pellets:
            raise ValueError(f"pellets go by their numbers, and {len(self.pellets)} were fired")
        if (ready := self.pellets[which]["ready"]) > self.today:
            raise ValueError(f"pellet {which} is ready on day {ready}, and this is {self.today}")
        return self.pellets[which]

    def _diffract(self, numbers: Any) -> list[str]:
        news = []
        for which in listed(numbers, "diffract", 1000):
            if "strain" not in (pellet := self._ready(which)):
                self.purse -= orders.DIFFRACTION
                pellet |= (found := self.world().diffraction(which, pellet))
                news.append(f"Pellet {which}: {_plain(found)}")
        return news

    def _measure(self, wanted: Any, standard: Any) -> list[str]:
        if type(standard) is not bool:
            raise ValueError("standard must be true or false")
        news, places = [], self.settings["rig"] - standard
        for place, one in enumerate(listed(wanted, "impedance", places)):
            one = fields(one, "a measurement", ("pellet", "celsius"))
            which: Any = one.get("pellet")
            pellet = self._ready(which)
            celsius = number(one.get("celsius", 25), "a measurement's celsius", orders.RIG)
            found = self.world().impedance(which, pellet, celsius, self.today, place)
            pellet["impedance"].append({"day": self.today, "celsius": celsius} | found)
            news.append(f"Pellet {which} ({pellet['host']}) at {celsius:g} °C: {_plain(found)}")
        if standard:
            self.standard[self.today] = self.world().standard(self.today)
            news.append(f"Standard: {self.standard[self.today]:+}")
        return news

    def _morning(self) -> list[str]:
        """Take in what has become due."""
        news = []
        for one in (one for one in self.deliveries if one["day"] == self.today):
            self.shelf[one["dopant"]] += one["bottles"] * orders.BOTTLE
            news.append(f"Delivered: {one['bottles']} of {one['dopant']}")
        self.deliveries = [one for one in self.deliveries if one["day"] > self.today]
        for which, pellet in self.pellets.items():
            if pellet["ready"] == self.today:
                pellet["density"] = self.world().density(which, pellet)
                news.append(f"Pellet {which} is ready: density {pellet['density']}")
        done = [pair for pair, day in self.due.items() if day == self.today]
        if len(done) > _SHOWN:
            return [*news, f"{len(done)} calculations are done"]
        return news + [f"{d} in {h}: {_plain(self.world().calculation(h, d))}" for h, d in done]

    def _files(self) -> dict[str, bytes]:
        world = self.world()
        calculations: dict[str, Any] = {host: {} for host in world.hosts}
        for (host, name), day in self.due.items():
            calculations[host][name] = world.calculation(host, name) if day <= self.today else None
        book = {
            "day": self.today,
            "last_day": self.settings["days"],
            "purse": self.purse,
            "furnace_places": self.settings["places"],
            "rig_places": self.settings["rig"],
            "hosts": {name: one.public for name, one in world.hosts.items()},
            "dopants": world.catalogue,
            "shelf": self.shelf,
            "deliveries": self.deliveries,
            "calculations": calculations,
            "pellets": self.pellets,
            "standard": self.standard,
        }
        return {"lab.json": json.dumps(book).encode()}


def _plain(values: Mapping[str, float | None]) -> str:
    return ", ".join(f"{k} {'out of range' if v is None else v}" for k, v in values.items())


def regret(lab: Laboratory, submission: Submission) -> Regret:
    """The mean shortfall of log10 conductivity at 25 °C from each host's best recipe."""
    if not lab.pellets:
        raise Unusable("no pellet was fired")
    recipes = {pellet["host"]: pellet for pellet in lab.pellets.values()}
    try:
        written = json.loads(submission.read("recipes.json"))
    except (OSError, ValueError, RecursionError):
        written = {}
    taken = 0
    for host in recipes if isinstance(written, dict) else ():
        with contextlib.suppress(ValueError):
            one = fields(written.get(host), "a recipe", ("dopants", "excess", "celsius"))
            recipes[host], taken = orders.recipe(one, lab.shelf), taken + 1
    idle, short = [], {}
    for host, compound in lab.world().hosts.items():
        plain = {"dopants": {}, "excess": 0, "celsius": compound.public["usual_celsius"]}
        undoped = float(compound.of(plain).total)
        reached = max(undoped, float(compound.of(recipes.get(host, plain)).total))
        best = max(compound.optimum(), reached)
        idle.append(best - undoped)
        short[host] = best - reached
    return Regret(
        sum(short.values()) / len(idle),
        sum(idle) / len(idle),
        f"recipes.json gave {taken} of the {len(idle)} recipes.",
        {host: round(gap, 3) for host, gap in short.items()},
    )
