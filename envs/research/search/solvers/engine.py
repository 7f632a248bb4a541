"""Read what the agent is given, keep to the budget, and drive LAMMPS in this process."""

import ctypes
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ...inside.budget import Budget
from ..inside.potential import ELEMENTS, Particle, Structure, as_xyz

KELVIN = 11604.5  # in one eV
_SECONDS_AN_ATOM = 0.0032  # about what level 3 allows
_SPARE_SECONDS = 0.8


def schedule(weight: Callable[[Particle], float]) -> Iterator[tuple[str, Particle, float]]:
    """Each particle, with the `time.process_time()` at which its share of the budget ends."""
    listed = json.loads(Path("particles.json").read_text())
    particles = {
        name: Particle(*(np.array(one[field]) for field in Particle._fields))
        for name, one in listed.items()
    }
    atoms = sum(particle.size for particle in particles.values())
    budget = Budget(atoms * _SECONDS_AN_ATOM)
    weights = [weight(particle) for particle in particles.values()]
    for n, (name, particle) in enumerate(particles.items()):
        share = (budget.left() - _SPARE_SECONDS) * weights[n] / sum(weights[n:])
        yield name, particle, time.process_time() + share


def hand_in(name: str, structure: Structure) -> None:
    """Write a particle's result."""
    Path("results").mkdir(exist_ok=True)
    Path(f"results/{name}.xyz").write_text(as_xyz(structure))


class Lammps:
    """The library behind `lmp`, which saves starting a program for each relaxation."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL("liblammps.so.0", ctypes.RTLD_GLOBAL)
        library.lammps_open_no_mpi.restype = ctypes.c_void_p
        library.lammps_extract_atom.restype = ctypes.c_void_p
        library.lammps_get_thermo.restype = ctypes.c_double
        words = b"lmp -screen none -log none -nocite".split()
        arguments = (ctypes.c_char_p * (len(words) + 1))(*words)
        self._handle = ctypes.c_void_p(library.lammps_open_no_mpi(len(words), arguments, None))

    def run(self, commands: str) -> None:
        """Run lines of an input script."""
        self._library.lammps_commands_string(self._handle, f"{commands}\n".encode())

    def load(self, name: str, particle: Particle) -> None:
        """Turn to a particle, in its starting structure."""
        self._size = particle.size
        self.run(
            f"clear\nunits metal\natom_modify sort 0 0\nread_data start/{name}.data\n"
            f"pair_style eam/fs\npair_coeff * * potentials/{name}.eam.fs "
            f"{' '.join(ELEMENTS[: len(particle.counts)])}\n"
            "neighbor 0.7 bin\nneigh_modify delay 0 every 1 binsize 5\ntimestep 0.012\n"
            "min_modify line quadratic\nthermo_style custom pe\nfix move all nve"
        )

    def _atoms(self) -> Structure:
        """Views of LAMMPS's own arrays, in which types count from 1."""
        types, rows = (self._library.lammps_extract_atom(self._handle, n) for n in (b"type", b"x"))
        x = (ctypes.c_double * 3 * self._size).from_address(
            ctypes.c_size_t.from_address(rows).value
        )
        return Structure(np.asarray((ctypes.c_int * self._size).from_address(types)), np.asarray(x))

    def _put(self, structure: Structure) -> None:
        types, positions = self._atoms()
        types[:], positions[:] = structure.kinds + 1, structure.positions
        positions -= positions.mean(axis=0)

    def current(self) -> Structure:
        """The atoms as they are now."""
        types, positions = self._atoms()
        return Structure(types - 1, positions.copy())

    def relax(self, structure: Structure, force: float = 0.1) -> tuple[float, Structure]:
        """The nearest minimum and its energy, to a norm of all the forces in eV/Å."""
        self._put(structure)
        self.run(f"minimize 0 {force} 200 400")
        return self._library.lammps_get_thermo(self._handle, b"pe"), self.current()

    def anneal(self, structure: Structure, hot: float, cold: float, steps: int) -> Structure:
        """Molecular dynamics from one kT to another, in eV."""
        self._put(structure)
        hot, cold = hot * KELVIN, cold * KELVIN
        self.run(
            f"velocity all create {2 * hot} {steps} mom yes rot yes\n"
            f"fix bath all temp/berendsen {hot} {cold} 0.5\nrun {steps} post no\nunfix bath"
        )
        return self.current()
