"""Read what the agent is given, keep notes from one day to the next, and hand in recipes."""

import json
import pickle
from pathlib import Path
from typing import Any

from ..inside import orders

Call = tuple[str, dict[str, Any]]
Book = dict[str, Any]
_NOTES = Path("notes.pickle")


def book() -> Book:
    """lab.json."""
    return dict(json.loads(Path("lab.json").read_text()))


def recall() -> Any:
    """What `keep` was given yesterday, or None."""
    return pickle.loads(_NOTES.read_bytes()) if _NOTES.exists() else None


def keep(notes: Any, recipes: dict[str, Any]) -> None:
    """Save the notes, and the best recipes so far."""
    _NOTES.write_bytes(pickle.dumps(notes))
    Path("recipes.json").write_text(json.dumps(recipes))


def fresh(book: Book) -> dict[int, dict[str, Any]]:
    """The pellets that became ready today."""
    return {int(n): one for n, one in book["pellets"].items() if one["ready"] == book["day"]}


def reading(book: Book, pellet: dict[str, Any], which: str) -> float | None:
    """A pellet's first `bulk` or `total` conductivity, less that day's standard."""
    if not pellet["impedance"] or (first := pellet["impedance"][0])[which] is None:
        return None
    return float(first[which] - book["standard"][str(first["day"])])


def firings_left(book: Book) -> int:
    """How many firings, today's included, can still be measured."""
    return int(max(0, book["last_day"] - orders.COOLING - book["day"] + 1))


def restock(book: Book, needs: dict[str, float], purse: int) -> tuple[dict[str, int], int]:
    """The bottles that cover these needs in mol%, the greatest lack first, and the purse left."""
    lacks = {name: need - book["shelf"][name] for name, need in needs.items()}
    for one in book["deliveries"]:
        lacks[one["dopant"]] = lacks.get(one["dopant"], 0) - one["bottles"] * orders.BOTTLE
    bought = {}
    for name in sorted(lacks, key=lambda name: -lacks[name]):
        offer = book["dopants"][name]
        if lacks[name] > 0 and offer["price"] <= purse and offer["lead_days"] < firings_left(book):
            bought[name], purse = 1, purse - offer["price"]
    return bought, purse
