"""The rules of the laboratory, and the checks of what the agent writes. None of this is secret."""

from collections.abc import Collection
from typing import Any

AMOUNT, EXCESS, FURNACE, RIG = (0, 20), (0, 25), (800, 1400), (-60, 150)  # mol% and °C
BOTTLE = 100  # mol%, summed over pellets
CALCULATION, DIFFRACTION = 15, 10  # prices
QUEUE, COOLING = 2, 2  # days from an order until a calculation or a pellet can be used
RESOLVED = -3.7  # log10 S/cm: a bulk arc above this lies past the rig's highest frequency
FAINTEST = -10.0  # log10 S/cm


def fields(value: Any, what: str, allowed: Collection[str]) -> dict[str, Any]:
    """`value`, if it is an object with no other keys than `allowed`."""
    if not isinstance(value, dict) or value.keys() - allowed:
        raise ValueError(f"{what} must be an object with keys among {', '.join(allowed)}")
    return value


def listed(value: Any, what: str, most: int) -> list[Any]:
    """`value`, if it is a list of at most `most` items."""
    if not isinstance(value, list) or len(value) > most:
        raise ValueError(f"{what} must be a list of at most {most}")
    return value


def number(value: Any, what: str, limits: tuple[int, int]) -> float:
    """`value`, if it is a number within `limits`."""
    if type(value) not in (int, float) or not limits[0] <= value <= limits[1]:
        raise ValueError(f"{what} must be a number from {limits[0]} to {limits[1]}")
    return float(value)


def one_of(value: Any, what: str, allowed: Collection[Any]) -> Any:
    """`value`, if it is one of the names or whole numbers in `allowed`."""
    if type(value) not in (str, int) or value not in allowed:
        raise ValueError(f"{what} must be one of: {', '.join(map(str, allowed)) or 'none yet'}")
    return value


def recipe(value: dict[str, Any], dopants: Collection[str]) -> dict[str, Any]:
    """The `dopants`, `excess` and `celsius` of `value`, checked. Only the last is required."""
    named = fields(value.get("dopants", {}), "dopants", dopants)
    amounts = {name: number(one, "a dopant's mol%", AMOUNT) for name, one in named.items()}
    amounts = {name: one for name, one in amounts.items() if one}
    if len(amounts) > 2:
        raise ValueError("a pellet takes at most 2 dopants")
    return {
        "dopants": amounts,
        "excess": number(value.get("excess", 0), "excess", EXCESS),
        "celsius": number(value.get("celsius"), "the firing's celsius", FURNACE),
    }
