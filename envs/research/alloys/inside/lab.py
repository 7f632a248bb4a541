"""The calculator that the agent pays for, and the regret of what it calculated."""

import json
from collections.abc import Mapping
from typing import Any

from harness import Submission, ToolResult, tool

from ...inside.lab import Lab, Unusable, requested
from ...inside.scale import Regret

_SHOWN = 60  # results in one reply; the file has them all


class Calculator(Lab):
    """Gives the formation energies of orderings, in a few rounds and for a price."""

    def begin(self) -> Mapping[str, bytes]:
        """Start the ledger, and list the candidates."""
        from . import orderings

        self.known: dict[str, dict[int, float]] = {name: {} for name in self.alloys()}
        self.atoms_left, self.rounds_left = self.settings["atoms"], self.settings["rounds"]
        files = {"results.json": self._results()}
        for lattice in orderings.LATTICES:
            cells = orderings.enumerated(lattice, self.settings["largest"])
            files[f"{lattice}.json"] = json.dumps(orderings.as_json(lattice, cells)).encode()
        return files

    def alloys(self) -> dict[str, Any]:
        """The hidden systems, by name."""
        from . import world

        return world.alloys(self.entropy, self.settings["systems"], self.settings["largest"])

    @tool
    def calculate(self, request: dict[str, list[int]] | str) -> ToolResult:
        """Run one round of calculations, and add the energies to results.json.

        A request that is malformed or over the budget is refused whole, and costs nothing.

        Args:
            request: The ids of the orderings for each system, as {"fcc01": [0, 5], "bcc02": [3]},
                or the path of a JSON file that holds that.
        """
        if not self.rounds_left:
            raise ValueError("no round is left")
        wanted = self._new(requested(request))
        if (cost := sum(wanted.values())) > self.atoms_left:
            raise ValueError(f"that costs {cost} atoms, and {self.atoms_left} are left")
        self.atoms_left, self.rounds_left = self.atoms_left - cost, self.rounds_left - 1
        for name, number in wanted:
            self.known[name][number] = float(self.alloys()[name].energies[number])
        shown = [
            f"{name} {n}: {self.known[name][n]}" for name, n in wanted if len(wanted) <= _SHOWN
        ]
        summary = (
            f"Calculated {len(wanted)} orderings for {cost} atoms; results.json has them. "
            f"Left: {self.atoms_left} atoms, {self.rounds_left} rounds."
        )
        return ToolResult("\n".join([summary, *shown]), files={"results.json": self._results()})

    def _new(self, request: Any) -> dict[tuple[str, int], int]:
        """The price of each requested ordering that is not known yet."""
        from . import orderings

        if not isinstance(request, dict) or not all(isinstance(v, list) for v in request.values()):
            raise ValueError('the request must be like {"fcc01": [0, 5]}')
        if request.keys() - self.known.keys():
            raise ValueError(f"the systems are {', '.join(self.known)}")
        wanted: dict[tuple[str, int], int] = {}
        for name, ids in request.items():
            cells = orderings.enumerated(self.alloys()[name].lattice, self.settings["largest"])
            sizes = orderings.sizes(cells)
            if not all(type(n) is int and 0 <= n < len(sizes) for n in ids):
                raise ValueError(f"the ids of {name} are whole numbers from 0 to {len(sizes) - 1}")
            wanted |= {(name, n): int(sizes[n]) for n in ids if n not in self.known[name]}
        if not wanted:
            raise ValueError("the request holds no new ordering")
        return wanted

    def _results(self) -> bytes:
        left = {"atoms_left": self.atoms_left, "rounds_left": self.rounds_left}
        return json.dumps(left | {"energies": self.known}).encode()


def regret(lab: Calculator, submission: Submission) -> Regret:
    """The mean gap between the hull of what was calculated and the true one, in meV/atom."""
    if not any(lab.known.values()):
        raise Unusable("nothing was calculated")
    import numpy as np

    from . import hull, orderings

    true, missed = [], {}
    for name, alloy in lab.alloys().items():
        cells = orderings.enumerated(alloy.lattice, lab.settings["largest"])
        grid, ids = hull.Grid(orderings.fractions(cells)), np.array([*lab.known[name]], int)
        true.append(grid.depth(np.arange(len(alloy.energies)), alloy.energies))
        missed[name] = max(0.0, true[-1] - grid.depth(ids, alloy.energies[ids]))
    detail = {name: round(gap, 3) for name, gap in missed.items()}
    return Regret(float(np.mean([*missed.values()])), float(np.mean(true)), detail=detail)
