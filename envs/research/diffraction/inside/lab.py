"""The beamline that the agent pays for, and the regret of the maps that it hands in."""

import json
from collections.abc import Mapping
from typing import Any

from harness import Submission, ToolResult, tool

from ...inside.lab import Lab, Unusable, requested
from ...inside.scale import Regret

NARROWEST = 10  # degrees
_SHOWN = 40  # scans in one reply; the file has them all
_EXAMPLE = '[{"library": "L1", "at": [20, 30, 50], "seconds": 10}]'


class Beamline(Lab):
    """Takes diffraction patterns, in a few rounds and for a price in seconds."""

    def begin(self) -> Mapping[str, bytes]:
        """Start the ledger, and give the reference patterns."""
        import numpy as np

        from . import powder, section

        self.scans: list[dict[str, Any]] = []
        self.seconds_left, self.rounds_left = self.settings["seconds"], self.settings["rounds"]
        shown: dict[str, Any] = {}
        for name, one in self.libraries().items():
            shown[name] = {"width": one.width, "substrate": one.substrate.tolist(), "phases": {}}
            for phase, peaks in one.cards.items():
                pattern = powder.pattern(peaks, one.width, np.zeros(1))[0].round(4)
                shown[name]["phases"][phase] = {
                    "peaks": peaks.tolist(),
                    "pattern": pattern.tolist(),
                }
        axes = {"two_theta": powder.ANGLES.tolist(), "grid": section.GRID.tolist()}
        references = json.dumps(axes | {"libraries": shown}).encode()
        return {"references.json": references, "scans.json": self._ledger()}

    def libraries(self) -> dict[str, Any]:
        """The hidden systems, by name."""
        from . import world

        sizes = (self.settings[key] for key in ("libraries", "candidates", "fewest", "most"))
        return world.libraries(self.entropy, *sizes)

    @tool
    def measure(self, scans: list[dict[str, Any]] | str) -> ToolResult:
        """Run one round of scans in the order given, and add their counts to scans.json.

        A request that is malformed or over the budget is refused whole, and costs nothing.

        Args:
            scans: A list like [{"library": "L1", "at": [20, 30, 50], "seconds": 10}], or the path
                of a JSON file that holds one. A scan may also have "angles", such as [30, 50].
        """
        if not self.rounds_left:
            raise ValueError("no round is left")
        if not isinstance(request := requested(scans), list) or not request:
            raise ValueError(f"the request must be like {_EXAMPLE}")
        wanted, cost = [self._checked(one) for one in request], 0
        mounted = self.scans[-1]["library"] if self.scans else None
        for scan in wanted:
            cost += scan["seconds"] + self.settings["move"]
            cost += self.settings["change"] if scan["library"] != mounted else 0
            mounted = scan["library"]
        if cost > self.seconds_left:
            raise ValueError(
                f"that costs {cost} s with overheads, and {self.seconds_left} are left"
            )
        self._expose(wanted)
        self.scans += wanted
        self.seconds_left, self.rounds_left = self.seconds_left - cost, self.rounds_left - 1
        summary = (
            f"Took {len(wanted)} scans in {cost} s; scans.json has them. "
            f"Left: {self.seconds_left} s, {self.rounds_left} rounds."
        )
        shown = [self._search_match(scan) for scan in wanted if len(wanted) <= _SHOWN]
        return ToolResult("\n".join([summary, *shown]), files={"scans.json": self._ledger()})

    def _checked(self, scan: Any) -> dict[str, Any]:
        from . import maps, powder, section

        if not isinstance(scan, dict) or scan.keys() - {"angles"} != {"library", "at", "seconds"}:
            raise ValueError(f"the request must be like {_EXAMPLE}")
        if scan["library"] not in [*self.libraries()]:
            raise ValueError(f"the libraries are {', '.join(self.libraries())}")
        try:
            at = (100 * maps.shares(scan["at"], 3)).round(4)
        except ValueError as error:
            raise ValueError(f"`at` is a composition: {error}") from None
        if at.min() < section.LEAST:
            raise ValueError(f"a library has at least {section.LEAST} at.% of each element")
        if not _whole(scan["seconds"], 1, self.settings["seconds"]):
            raise ValueError(f"`seconds` is a whole number from 1 to {self.settings['seconds']}")
        angles = scan.get("angles", [powder.FIRST, powder.LAST])
        if not (
            isinstance(angles, list)
            and len(angles) == 2
            and _whole(angles[0], powder.FIRST, powder.LAST)
            and _whole(angles[1], angles[0] + NARROWEST, powder.LAST)
        ):
            raise ValueError(
                f"`angles` is two whole numbers from {powder.FIRST} to {powder.LAST}, "
                f"the second at least {NARROWEST} above the first"
            )
        whole = {"seconds": int(scan["seconds"]), "angles": [int(one) for one in angles]}
        return {"library": scan["library"], "at": at.tolist()} | whole

    def _expose(self, wanted: list[dict[str, Any]]) -> None:
        """Give each scan its counts. Its place in the ledger seeds the noise."""
        import numpy as np

        from . import powder

        for name in {scan["library"] for scan in wanted}:
            places = [n for n, scan in enumerate(wanted) if scan["library"] == name]
            rates = self.libraries()[name].rates(np.array([wanted[n]["at"] for n in places]) / 100)
            for n, rate in zip(places, rates, strict=True):
                random = np.random.default_rng([self.entropy, 2, len(self.scans) + n])
                dwell = powder.exposure(wanted[n]["seconds"], wanted[n]["angles"])
                wanted[n]["counts"] = random.poisson(rate * dwell).tolist()

    def _search_match(self, scan: dict[str, Any]) -> str:
        """The references that correlate best with a scan. This uses nothing hidden."""
        import numpy as np

        from . import powder

        library = self.libraries()[scan["library"]]
        dwell = powder.exposure(scan["seconds"], scan["angles"])
        rows = [scan["counts"] - dwell * library.substrate]
        rows += [
            powder.pattern(one, library.width, np.zeros(1))[0] for one in library.cards.values()
        ]
        with np.errstate(invalid="ignore", divide="ignore"):
            matches = np.nan_to_num(np.corrcoef(np.array(rows)[:, dwell > 0])[0, 1:])
        best = sorted(zip(matches, library.cards, strict=True), reverse=True)[:3]
        listed = ", ".join(f"{name} ({match:.2f})" for match, name in best)
        return f"{scan['library']} at {scan['at']} correlates best with {listed}"

    def _ledger(self) -> bytes:
        left = {"seconds_left": self.seconds_left, "rounds_left": self.rounds_left}
        overheads = {f"{key}_seconds": self.settings[key] for key in ("move", "change")}
        return json.dumps(left | overheads | {"scans": self.scans}).encode()


def _whole(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high and value == int(value)


def regret(lab: Beamline, submission: Submission) -> Regret:
    """The mean misassigned fraction. Idling is equal shares of all the candidates everywhere."""
    if not lab.scans:
        raise Unusable("nothing was measured")
    try:
        handed = json.loads(submission.read("maps.json"))
    except (OSError, ValueError, RecursionError):
        raise Unusable("maps.json is missing, too large or not JSON") from None
    if not isinstance(handed, dict):
        raise Unusable("maps.json must hold an object, with a map for each library")
    import numpy as np

    from . import maps, section

    idle, missed, notes = [], {}, []
    for name, library in lab.libraries().items():
        true = library.fractions(section.GRID / 100)
        idle.append(maps.misassigned(np.full_like(true, 1 / len(library.cards)), true))
        try:
            missed[name] = maps.misassigned(maps.on_grid(handed.get(name), [*library.cards]), true)
        except ValueError as error:
            missed[name] = idle[-1]
            notes.append(f"{name} has no usable map: {error}.")
    detail = {name: round(one, 4) for name, one in missed.items()}
    return Regret(float(np.mean([*missed.values()])), float(np.mean(idle)), " ".join(notes), detail)
