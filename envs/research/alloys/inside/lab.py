"""The calculator that the agent pays for, and the regret of what it calculated."""

import json
from collections.abc import Mapping
from typing import Any

from harness import Submission, ToolResult, tool

from ...inside.lab import Lab, Unusable, requested
from ...inside.scale import Regret

PRICES = {"relaxed": 5, "quick": 1}  # credits for each atom
_SHOWN = 60  # results in one reply; the file has them all


class Calculator(Lab):
    """Gives the formation energies of orderings, in a few rounds and for a price."""

    def begin(self) -> Mapping[str, bytes]:
        """Start the ledger, and list the candidates."""
        from . import orderings

        self.known = {kind: {name: dict[int, float]() for name in self.alloys()} for kind in PRICES}
        self.credits_left, self.rounds_left = self.settings["credits"], self.settings["rounds"]
        systems = {name: alloy.elements for name, alloy in self.alloys().items()}
        files = {"results.json": self._results(), "systems.json": json.dumps(systems).encode()}
        for lattice in orderings.LATTICES:
            cells = orderings.enumerated(lattice, self.settings["largest"])
            files[f"{lattice}.json"] = json.dumps(orderings.as_json(lattice, cells)).encode()
        return files

    def alloys(self) -> dict[str, Any]:
        """The hidden systems, by name."""
        from . import world

        return world.alloys(self.entropy, self.settings["systems"], self.settings["largest"])

    @tool
    def calculate(
        self,
        relaxed: dict[str, list[int]] | str | None = None,
        quick: dict[str, list[int]] | str | None = None,
    ) -> ToolResult:
        """Run one round of calculations, and add the energies to results.json.

        A round that is malformed or over the budget is refused whole, and costs nothing.

        Args:
            relaxed: The ids of the orderings to relax for each system, as
                {"fcc01": [0, 5], "bcc02": [3]}, or the path of a JSON file that holds that.
            quick: The same, for quick calculations.
        """
        if not self.rounds_left:
            raise ValueError("no round is left")
        wanted = self._new("relaxed", relaxed) | self._new("quick", quick)
        if not wanted:
            raise ValueError("give `relaxed` or `quick` an ordering whose energy is not known yet")
        if (cost := sum(wanted.values())) > self.credits_left:
            raise ValueError(f"that costs {cost} credits, and {self.credits_left} are left")
        self.credits_left, self.rounds_left = self.credits_left - cost, self.rounds_left - 1
        shown = []
        for kind, name, number in wanted:
            alloy = self.alloys()[name]
            energy = float((alloy.quick if kind == "quick" else alloy.energies)[number])
            self.known[kind][name][number] = energy
            shown.append(f"{name} {number} {kind}: {energy}")
        summary = (
            f"Ran {len(wanted)} calculations for {cost} credits; results.json has them. "
            f"Left: {self.credits_left} credits, {self.rounds_left} rounds."
        )
        text = "\n".join([summary, *(shown if len(shown) <= _SHOWN else [])])
        return ToolResult(text, files={"results.json": self._results()})

    def _new(self, kind: str, given: Any) -> dict[tuple[str, str, int], int]:
        """The price of each requested calculation whose result is not known yet."""
        from . import orderings

        request, known = requested(given or {}), self.known[kind]
        if not isinstance(request, dict) or not all(isinstance(v, list) for v in request.values()):
            raise ValueError(f'{kind} must be like {{"fcc01": [0, 5]}}')
        if unknown := request.keys() - known.keys():
            raise ValueError(f"{min(unknown)[:40]!r} is not one of {', '.join(known)}")
        wanted: dict[tuple[str, str, int], int] = {}
        for name, ids in request.items():
            cells = orderings.enumerated(self.alloys()[name].lattice, self.settings["largest"])
            prices = PRICES[kind] * orderings.sizes(cells)
            if not all(type(n) is int and 0 <= n < len(prices) for n in ids):
                raise ValueError(f"the ids of {name} are whole numbers from 0 to {len(prices) - 1}")
            wanted |= {(kind, name, n): int(prices[n]) for n in ids if n not in known[name]}
        return wanted

    def _results(self) -> bytes:
        left = {"credits_left": self.credits_left, "rounds_left": self.rounds_left}
        return json.dumps(left | self.known).encode()


def regret(lab: Calculator, submission: Submission) -> Regret:
    """The mean gap between the hull of what was relaxed and the true one, in meV/atom."""
    found = lab.known["relaxed"]
    if not any(found.values()):
        raise Unusable("no ordering was relaxed")
    import numpy as np

    from . import hull, orderings

    true, missed = [], {}
    for name, alloy in lab.alloys().items():
        cells = orderings.enumerated(alloy.lattice, lab.settings["largest"])
        grid, ids = hull.Grid(orderings.fractions(cells)), np.array([*found[name]], int)
        true.append(grid.depth(np.arange(len(alloy.energies)), alloy.energies))
        missed[name] = max(0.0, true[-1] - grid.depth(ids, alloy.energies[ids]))
    detail = {name: round(gap, 3) for name, gap in missed.items()}
    return Regret(float(np.mean([*missed.values()])), float(np.mean(true)), detail=detail)
