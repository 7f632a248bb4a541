"""The crystals, and what a task may ask of one."""

from typing import Any, NamedTuple

METAL_SITES = {
    (1, 1, 1): ("ontop", "bridge", "fcc", "hcp"),
    (1, 0, 0): ("ontop", "bridge", "hollow"),
    (1, 1, 0): ("ontop", "shortbridge", "longbridge", "hollow"),
}


class Crystal(NamedTuple):
    """A cubic or tetragonal crystal. Lengths are in Å, near the measured ones."""

    name: str
    group: int
    a: float
    c: float
    sites: dict[str, tuple[float, float, float]]


_ORIGIN = (0, 0, 0)
METALS = {"Ni": 3.52, "Cu": 3.61, "Pd": 3.89, "Ag": 4.09, "Pt": 3.92, "Au": 4.08}
CRYSTALS = {
    **{name: Crystal(f"fcc {name}", 225, a, a, {name: _ORIGIN}) for name, a in METALS.items()},
    "Si": Crystal("silicon", 227, 5.431, 5.431, {"Si": _ORIGIN}),
    "MgO": Crystal("MgO", 225, 4.212, 4.212, {"Mg": _ORIGIN, "O": (0.5, 0.5, 0.5)}),
    "Cu2O": Crystal("cuprite, Cu2O", 224, 4.27, 4.27, {"Cu": (0.25, 0.25, 0.25), "O": _ORIGIN}),
    "TiO2": Crystal("rutile, TiO2", 136, 4.594, 2.959, {"Ti": _ORIGIN, "O": (0.305, 0.305, 0)}),
}


class Job(NamedTuple):
    """What one task asks to be built or ranked."""

    kind: str  # bulk, slab, adsorb or rank
    crystal: Crystal
    miller: tuple[int, int, int] = (1, 1, 1)
    molecule: str = ""
    site: str = ""  # a site's name, or "best"
    height: float = 2.0
    atom: tuple[str, int] | None = None  # an ontop site's element and coordination, if they matter
    thickness: float = 8
    vacuum: float = 12
    width: float = 7
    after: tuple[str, ...] = ()  # in a chain: the ids of the tasks whose answers it gets
    passed_on: bool = False  # whether a later task gets its answer

    def reference(self) -> dict[str, Any]:
        """The job as plain data, for the grader."""
        found = self._asdict() | {"crystal": self.crystal._asdict()}
        return found | {"sites": METAL_SITES.get(self.miller)}
