"""The oracle of the discovery tasks: intergrow two simple compounds that have no kind in common.

It knows only the task's demands and a table of radii. It pairs compounds whose bonds are about as
long, tries each ordering with the agent's own tools, and keeps what passes.
"""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .inside import likeness
from .inside.rules import Rules

if TYPE_CHECKING:
    from harness import Env

# {parent: {charge: (cations, anions)}}, with radii in Å whose sums are about the bonds' lengths.
_IONS: dict[str, dict[int, tuple[dict[str, float], dict[str, float]]]] = {
    "rock salt": {
        1: (
            {"Li": 0.74, "Na": 1.03, "K": 1.38, "Rb": 1.52},
            {"F": 1.32, "Cl": 1.81, "Br": 1.97, "I": 2.21},
        ),
        2: (
            {"Mg": 0.74, "Ca": 1.02, "Sr": 1.19, "Ba": 1.39},
            {"O": 1.40, "S": 1.84, "Se": 1.96, "Te": 2.17},
        ),
        3: (
            {"Sc": 0.76, "Lu": 0.90, "Ho": 0.95, "Y": 0.96, "Nd": 1.10, "La": 1.17},
            {"N": 1.49, "P": 1.86, "As": 1.94, "Sb": 2.13, "Bi": 2.18},
        ),
        4: ({"Ti": 0.68, "Hf": 0.84, "Zr": 0.87}, {"C": 1.49}),
    },
    "zinc blende": {
        1: ({"Cu": 1.25, "Ag": 1.51}, {"Br": 1.22, "I": 1.36}),
        2: ({"Zn": 1.31, "Cd": 1.51}, {"S": 1.05, "Se": 1.17, "Te": 1.36}),
        3: ({"Al": 1.27, "Ga": 1.27, "In": 1.47}, {"P": 1.11, "As": 1.21, "Sb": 1.41}),
    },
    "caesium chloride": {  # alloys, whose "charges" only keep the kinds apart
        1: ({"Li": 1.40}, {"Al": 1.35, "Ga": 1.29, "In": 1.53, "Tl": 1.57}),
        2: ({"Mg": 1.47, "Zn": 1.33, "Cd": 1.48}, {"Pd": 1.29, "Ag": 1.41, "Au": 1.39}),
    },
}
# Of the cubic cell, in bonds.
_EDGE = {"rock salt": 2, "zinc blende": 4 / math.sqrt(3), "caesium chloride": 2 / math.sqrt(3)}
# {parent: {the system that it gives: (two vectors in a layer, the steps from layer to layer in
# turn, where the anion lies from its cation)}}. The unit is half the cubic cell's edge.
# Layers are neutral, since charged ones would cost much energy.
_LAYERS_100 = [(1, 1, 0), (-1, 1, 0)], [(1, 0, 1), (-1, 0, 1)]
_LAYERS_110 = [(0, 0, 2), (1, -1, 0)], [(1, 0, 1), (0, 1, -1)]
_STACKINGS: dict[str, dict[str, Any]] = {
    "rock salt": {
        "tetragonal": (*_LAYERS_100, (1, 0, 0)),
        "orthorhombic": (*_LAYERS_110, (0, 0, 1)),
    },
    "zinc blende": {"orthorhombic": (*_LAYERS_110, (0.5, -0.5, -0.5))},
    "caesium chloride": {"tetragonal": ([(2, 0, 0), (0, 2, 0)], [(0, 0, 2)], (1, 1, 1))},
}
# Formula units of each compound. Thicker layers have fewer interfaces, but cost more to relax.
_LAYERS = ((3, 1), (2, 1), (1, 2), (1, 1), (4, 2), (2, 4), (2, 2), (6, 3), (3, 6), (4, 4))
_CALLS_FOR_ONE = 12


class Compound(NamedTuple):
    """A simple compound of one cation and one anion. Its bond is in Å."""

    parent: str
    charge: int
    cation: str
    anion: str
    bond: float


def pairs(wanted: Rules) -> list[tuple[Compound, Compound]]:
    """Those of the allowed elements that hold the required ones, the best matched first."""
    allowed = set(wanted.allowed.split())
    compounds = [
        Compound(parent, charge, cation, anion, cations[cation] + anions[anion])
        for parent, charges in _IONS.items()
        for charge, (cations, anions) in charges.items()
        for cation, anion in itertools.product(cations, anions)
        if {cation, anion} <= allowed
    ]
    found = [
        (one, other)
        for one, other in itertools.combinations(compounds, 2)
        if one.parent == other.parent and one.charge < other.charge
        if set(wanted.required.split()) <= {one.cation, one.anion, other.cation, other.anion}
        if wanted.system in (None, *_STACKINGS[one.parent])
    ]
    return sorted(found, key=lambda pair: abs(math.log(pair[0].bond / pair[1].bond)))


def stack(units: list[Compound], system: str | None) -> dict[str, Any]:
    """A cell with a layer of each of `units` in turn."""
    import numpy as np

    stackings = _STACKINGS[units[0].parent]
    plane, steps, offset = stackings[system or next(iter(stackings))]
    layers = np.cumsum([(0, 0, 0), *itertools.islice(itertools.cycle(steps), len(units))], axis=0)
    cell = np.array([*plane, layers[-1]])
    edge = _EDGE[units[0].parent] * np.mean([unit.bond for unit in units])
    positions = np.concatenate([layers[:-1], layers[:-1] + offset])
    return {
        "lattice": (cell * edge / 2).round(4).tolist(),
        "species": [unit.cation for unit in units] + [unit.anion for unit in units],
        "frac_coords": (positions @ np.linalg.inv(cell)).round(6).tolist(),
    }


def candidates(wanted: Rules) -> Iterator[dict[str, Any]]:
    """The intergrowths to try, in order, as the tools take them."""
    for (one, other), (first, second) in itertools.product(pairs(wanted), _LAYERS):
        yield stack([one] * first + [other] * second, wanted.system)


def solve(wanted: Rules, env: "Env") -> None:
    """Try candidates until enough have passed or the budget ends, and submit those."""

    def call(tool: str, **arguments: Any) -> Any:
        observation = env.step({"tool": tool, "args": arguments})[0]
        return json.loads(observation) if observation.startswith("{") else {"problem": observation}

    found: dict[str, likeness.Shares] = {}
    known: list[likeness.Shares] = []
    calls = wanted.calls
    for candidate in candidates(wanted):
        missing = wanted.count - len(found)
        if not missing or not calls or len(env.trajectory.steps) + 3 > env.task.limits.steps:
            break
        shares = likeness.shares(Counter(candidate["species"]))
        if shares in known or any(likeness.alike(shares, one) for one in found.values()):
            continue
        if (report := call("check", structure=candidate))["problem"]:
            known += [shares] if "known" in report["problem"] else []
            continue
        most = max(1, min(_CALLS_FOR_ONE, calls // missing))
        report = call("relax", structure=report["id"], max_calls=most)
        calls = report.get("calls_left", calls)
        if not report["problem"]:
            found[report["id"]] = shares
    env.step({"tool": "submit", "args": {"answer": json.dumps(list(found))}})
