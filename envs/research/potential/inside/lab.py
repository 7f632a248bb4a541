"""The calculator that labels cells for a price, and the error of the potentials handed in."""

import json
from collections.abc import Mapping
from typing import Any

from harness import Submission, ToolResult, tool

from ...inside.lab import Lab, Unusable, requested
from ...inside.scale import Regret

OVERHEAD = 2  # a cell costs this much more than its number of atoms
MAX_KNOTS = 500
_MAX_LENGTH = 1000  # Å
_SHOWN = 20  # cells in one reply; the file has them all


class Labeller(Lab):
    """Gives noisy energies, forces and stresses of cells, in a few rounds and for a price."""

    def begin(self) -> Mapping[str, bytes]:
        """Start the ledger, and define the properties."""
        import numpy as np

        from . import properties

        self.labels: dict[str, list[dict[str, Any]]] = {name: [] for name in self.metals()}
        self.credits_left, self.rounds_left = self.settings["credits"], self.settings["rounds"]
        defined = {
            lattice: properties.as_json(properties.listed(lattice, np.random.default_rng(0)))
            for lattice in sorted({metal.lattice for metal in self.metals().values()})
        }
        return {
            "results.json": self._results(),
            "properties.json": json.dumps({"weights": properties.WEIGHTS} | defined).encode(),
        }

    def metals(self) -> dict[str, Any]:
        """The hidden metals, by name."""
        from . import world

        return world.metals(self.entropy, self.settings["metals"], self.settings["angular"])

    @tool
    def label(self, request: dict[str, list[dict[str, Any]]] | str) -> ToolResult:
        """Run one round of calculations, and add the labelled cells to results.json.

        A request that is malformed or over the budget is refused whole, and costs nothing.

        Args:
            request: The cells for each metal, with vectors as rows and Cartesian positions in Å,
                or the path of a JSON file that holds them. For example, {"fcc01": [{"cell":
                [[0, 2, 2], [2, 0, 2], [2, 2, 0]], "positions": [[0, 0, 0]]}]}
        """
        if not self.rounds_left:
            raise ValueError("no round is left")
        wanted, cost = self._checked(requested(request))
        found = {name: self._labelled(name, given) for name, given in wanted.items()}
        self.credits_left, self.rounds_left = self.credits_left - cost, self.rounds_left - 1
        shown = []
        for name, labelled in found.items():
            self.labels[name] += labelled
            shown += [f"{name}: energy {one['energy']}, stress {one['stress']}" for one in labelled]
        summary = (
            f"Labelled {len(shown)} cells for {cost} credits; results.json has them. "
            f"Left: {self.credits_left} credits, {self.rounds_left} rounds."
        )
        text = "\n".join([summary, *shown]) if len(shown) <= _SHOWN else summary
        return ToolResult(text, files={"results.json": self._results()})

    def _checked(self, request: Any) -> tuple[dict[str, list[Any]], int]:
        """Each metal's cells in Å, and the price. No refusal depends on anything hidden."""
        from . import cells

        if not isinstance(request, dict) or not all(isinstance(v, list) for v in request.values()):
            raise ValueError(
                'the request must be like {"fcc01": [{"cell": ..., "positions": ...}]}'
            )
        if request.keys() - self.labels.keys():
            raise ValueError(f"the metals are {', '.join(self.labels)}")
        wanted = {name: [*map(_cell, given)] for name, given in request.items() if given}
        cost = sum(len(cell.positions) + OVERHEAD for given in wanted.values() for cell in given)
        if not cost:
            raise ValueError("the request holds no cell")
        if cost > self.credits_left:
            raise ValueError(f"that costs {cost} credits, and {self.credits_left} are left")
        for name, given in wanted.items():
            d = self.metals()[name].d
            for number, cell in enumerate(given):
                if flaw := cells.flaw(cell.deformed(1 / d)):
                    raise ValueError(f"cell {number} of {name} {flaw}; d is {d} Å")
        return wanted, cost

    def _labelled(self, name: str, given: list[Any]) -> list[dict[str, Any]]:
        import numpy as np

        from . import adp, cells

        metal, place = self.metals()[name], [*self.labels].index(name)
        batch = cells.Batch([cell.deformed(1 / metal.d) for cell in given])
        true = adp.evaluate(metal.tables, batch)
        random = np.random.default_rng([self.entropy, 1, place, self.rounds_left])
        spreads = adp.noise(true, batch, metal.d, metal.noise)
        energies, virials, forces = map(random.normal, true, spreads)
        return [
            {
                "cell": cell.vectors.tolist(),
                "positions": cell.positions.tolist(),
                "energy": round(float(energies[n]), 4),
                "forces": (forces[batch.cell == n] / metal.d).round(4).tolist(),
                "stress": [
                    float(f"{s:.5g}") for s in virials[n] / abs(np.linalg.det(cell.vectors))
                ],
            }
            for n, cell in enumerate(given)
        ]

    def _results(self) -> bytes:
        from . import adp, cells

        functions = adp.FUNCTIONS if self.settings["angular"] else adp.FUNCTIONS[:3]
        metals = {
            name: {"lattice": lattice, "a": round(cells.EDGES[lattice] * d, 6), "d": d}
            | {"noise": noise, "labels": self.labels[name]}
            for name, (lattice, d, noise, _) in self.metals().items()
        }
        left = {"credits_left": self.credits_left, "rounds_left": self.rounds_left}
        return json.dumps(left | {"functions": functions, "metals": metals}).encode()


def _rows(given: Any, width: int, counts: range) -> Any:
    """An array of finite numbers from a list of such rows, or None."""
    import numpy as np

    if not isinstance(given, list) or len(given) not in counts:
        return None
    if not all(isinstance(row, list) and len(row) == width for row in given):
        return None
    if not all(type(x) in (int, float) and abs(x) < 1e100 for row in given for x in row):
        return None
    return np.array(given, float)


def _cell(given: Any) -> Any:
    from . import cells

    given = given if isinstance(given, dict) else {}
    vectors = _rows(given.get("cell"), 3, range(3, 4))
    positions = _rows(given.get("positions"), 3, range(1, cells.LARGEST + 1))
    if vectors is None or positions is None:
        raise ValueError(
            f"a cell needs `cell`, 3 rows of 3 numbers, and `positions`, 1 to {cells.LARGEST} rows"
        )
    if max(abs(vectors).max(), abs(positions).max()) > _MAX_LENGTH:
        raise ValueError(f"a coordinate is over {_MAX_LENGTH} Å")
    return cells.Cell(vectors, positions)


def _tables(given: Any) -> dict[str, Any]:
    """A metal's potential, which is empty if it is malformed."""
    from . import adp

    names = given.keys() & set(adp.FUNCTIONS) if isinstance(given, dict) else set()
    tables = {name: _rows(given[name], 2, range(2, MAX_KNOTS + 1)) for name in names}
    for rows in tables.values():  # the margin keeps knots apart when their unit changes
        if rows is None or (rows[1:, 0] - rows[:-1, 0] < 1e-12 * (1 + abs(rows[1:, 0]))).any():
            return {}
    return tables


def regret(lab: Labeller, submission: Submission) -> Regret:
    """The weighted error of the properties in meV, as a mean over their kinds and the metals."""
    try:
        handed = json.loads(submission.read("potentials.json"))
    except (OSError, ValueError, RecursionError):
        raise Unusable("potentials.json is missing, or is not JSON") from None
    if not isinstance(handed, dict):
        raise Unusable("potentials.json must hold an object, with a potential for each metal")
    import numpy as np

    from . import adp, properties

    random = np.random.default_rng([lab.entropy, 2])
    lattices = sorted({metal.lattice for metal in lab.metals().values()})
    suites = {name: properties.Suite(name, properties.listed(name, random)) for name in lattices}
    idle, errors, unusable = [], [], []
    for name, metal in lab.metals().items():
        suite = suites[metal.lattice]
        true = 1000 * suite.matrix @ adp.evaluate(metal.tables, suite.batch).energies
        if not (tables := _tables(handed.get(name))):
            unusable.append(name)
        with np.errstate(all="ignore"):  # wild tables overflow, and `fmin` passes over NaN
            energies = adp.evaluate(adp.rescaled(tables, 1 / metal.d), suite.batch).energies
            idle.append(suite.by_kind(true))
            errors.append(np.fmin(suite.by_kind(1000 * suite.matrix @ energies - true), idle[-1]))
    note = f"Missing or malformed: {', '.join(unusable)}." if unusable else ""
    detail = {
        "kinds": dict(zip(properties.WEIGHTS, np.mean(errors, 0).round(2).tolist(), strict=True)),
        "metals": dict(zip(lab.metals(), np.mean(errors, 1).round(2).tolist(), strict=True)),
    }
    return Regret(float(np.mean(errors)), float(np.mean(idle)), note, detail)
