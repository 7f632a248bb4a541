"""A simulation's definition, which the prompt, the oracle and the grader all read."""

import math
from typing import Any, NamedTuple

DUMP = "md.dump"
FRAMES = 200  # of a production run
LAGS = (10, 40)  # in frames: the range that a mean squared displacement is fitted over
POTENTIALS = "/usr/share/lammps/potentials"
# {pair of types: (epsilon, sigma)}, over those of the first pair: Kob and Andersen's mixture
_PAIRS = {"1 1": (1.0, 1.0), "1 2": (1.5, 0.8), "2 2": (0.5, 0.88)}
_IN_CELL = {"bcc": 2, "fcc": 4, "diamond": 8}


class Problem(NamedTuple):
    """In LAMMPS's metal units: Å, ps, eV, K and g/mol."""

    kind: str  # diffusion, expansion, glass or surface
    mass: float
    lattice: str
    edge: float  # of the starting crystal's cubic cell
    element: str = ""
    potential: str = ""  # a file of LAMMPS's; without one, Lennard-Jones
    epsilon: float = 0.0
    sigma: float = 0.0
    facet: str = ""
    cells: int = 0  # along each side of the box
    timestep: float = 0.0
    melt: float = 0.0  # the temperature that melts the crystal first, if any
    start: float = 0.0  # the production run's first and last temperatures
    end: float = 0.0
    every: int = 0  # steps from one frame to the next

    @property
    def counts(self) -> list[int]:
        """The number of atoms of each type."""
        atoms = _IN_CELL[self.lattice] * self.cells**3
        return [atoms - atoms // 5, atoms // 5] if self.kind == "glass" else [atoms]

    @property
    def force_limit(self) -> float:
        """On a relaxed slab, in eV/Å. Lennard-Jones's is above the force's jump at the cutoff."""
        return 0.005 if self.potential else float(f"{0.05 * self.epsilon / self.sigma:.2g}")

    def pair_lines(self) -> list[str]:
        """The LAMMPS commands that set the potential, in metal units."""
        if self.potential:
            style = self.potential.partition(".")[2].replace(".", "/")
            mapping = "" if style == "eam" else f" {self.element}"
            return [f"pair_style {style}", f"pair_coeff * * {POTENTIALS}/{self.potential}{mapping}"]
        lines = [f"pair_style lj/cut {2.5 * self.sigma:.6g}", "pair_modify shift yes"]
        for types, (epsilon, sigma) in list(_PAIRS.items())[: 3 if self.kind == "glass" else 1]:
            numbers = (epsilon * self.epsilon, sigma * self.sigma, 2.5 * sigma * self.sigma)
            lines.append(f"pair_coeff {types} " + " ".join(f"{one:.6g}" for one in numbers))
        return lines

    def scaled(self, energy: float, length: float, mass: float) -> "Problem":
        """The same Lennard-Jones problem in reduced units, for a substance that no paper has."""

        def times(factor: float, *names: str) -> dict[str, Any]:
            return {name: float(f"{getattr(self, name) * factor:.5g}") for name in names}

        changes = times(energy, "epsilon", "melt", "start", "end") | times(mass, "mass")
        changes |= times(length, "sigma", "edge")
        changes |= times(length * math.sqrt(mass / energy), "timestep")
        return self._replace(**changes)
