"""Search for the best-known energies of the research family `search`, and update its pool.

    python benchmarks/research_search.py [--splits train test] [--places 0 63] [--effort 1]

It needs gcc. It runs the oracle's search on a compiled kernel, whose dynamics also swap atoms,
with long anneals from the melt and basin hopping besides. An entry only ever falls, so more runs
with another `--seed` tighten the pool. Measure the anchors again afterwards.
"""

import argparse
import ctypes
import subprocess
import tempfile
import textwrap
import time
from ctypes import c_double, c_float
from pathlib import Path

import numpy as np

from harness.envs.research.search.inside import pool, potential, world
from harness.envs.research.search.inside.potential import Particle, Structure
from harness.envs.research.search.solvers import oracle, ordering, shapes

_ROWS = 256
_SECONDS = 0.085  # for each unit of a particle's difficulty


def compiled() -> ctypes.CDLL:
    """The kernel, built for this processor."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            "-O3",
            "-march=native",
            "-fno-math-errno",
            "-ffinite-math-only",
            "-shared",
            "-fPIC",
        ]
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["gcc", *flags, source, "-o", f"{folder}/kernel.so", "-lm"], check=True)
        library = ctypes.CDLL(f"{folder}/kernel.so")
    library.relax.restype = library.hop.restype = c_double
    return library


class Kernel:
    """The oracle's `Engine`, compiled."""

    def __init__(self, library: ctypes.CDLL, particle: Particle, seed: int) -> None:
        self.library, count = library, len(particle.counts)
        cutoff = potential.TAPER[1] * particle.r0.max()
        r = np.maximum(np.sqrt(np.arange(_ROWS) / (_ROWS - 2)) * cutoff, 0.1)
        a, b = np.indices((count, count))[..., None]
        less, here, more = (
            np.stack(potential.terms(particle, a, b, (r + step) / particle.r0[a, b]), -1) * [2, 1]
            for step in (-1e-5, 0, 1e-5)
        )
        slopes = (more - less) / 2e-5 / r[:, None]
        here[:, :, 1:-1] -= np.diff(here, 2, axis=2) / 12  # centres the interpolation's error
        self.tables = np.ascontiguousarray(np.concatenate([here, slopes], -1), np.float32)
        library.setup(particle.size, count, _ROWS, c_float(cutoff), self.tables.ctypes, seed)

    def call(self, name: str, structure: Structure, *arguments: object) -> oracle.Found:
        """What one of the kernel's functions returns, and makes of a copy of the structure."""
        x, kinds = np.zeros((len(structure.kinds), 4), np.float32), structure.kinds.astype(np.intc)
        x[:, :3] = structure.positions - structure.positions.mean(axis=0)
        energy = getattr(self.library, name)(x.ctypes, kinds.ctypes, *arguments)
        return energy, Structure(kinds, x[:, :3].astype(float))

    def relax(self, structure: Structure, force: float = 0.05) -> oracle.Found:
        """The nearest minimum."""
        return self.call("relax", structure, c_float(force), c_double(1e9))

    def anneal(self, structure: Structure, hot: float, cold: float, steps: int) -> Structure:
        """Dynamics with swaps, from one kT to another."""
        return self.call("anneal", structure, c_float(hot), c_float(cold), steps)[1]


class DeepSearch(oracle.Search):
    """The oracle's search, with what only compiled loops can afford."""

    code: Kernel

    def hop(self, found: oracle.Found) -> oracle.Found:
        """After relaxing each of the swaps that the lattice model finds cheapest."""
        model, size = ordering.Model(self.particle, found[1], 0.9), self.particle.size
        kinds, field = model.kinds, model.field(model.occupations(model.kinds))
        costs = field[kinds] - field[kinds, np.arange(size)]
        i, j = np.nonzero(kinds[:, None] < kinds)
        guess = costs[i, j] + costs[j, i] + self.random.normal(0, 0.04, len(i))
        pairs = np.c_[i, j][np.argsort(guess)[: 2 * size]].astype(np.intc)
        return self.code.call("hop", found[1], pairs.ctypes, len(pairs))

    def bake(self, motif: str, steps: int = 1500) -> oracle.Found:
        """For longer."""
        return super().bake(motif, steps)

    def cool(self, steps: int) -> None:
        """Anneal the leader slowly from near its melting point, and reorder it on the way."""
        walker = min(self.best.values(), key=_energy)
        for heat in (np.linspace(0.0195, 0.014, 6) * self.particle.cohesion).tolist():
            warm = self.code.relax(self.code.anneal(walker[1], heat, 0.94 * heat, steps // 6))
            walker = min(warm, self.ordered(warm[1], 0.012), key=_energy)
            self.keep("melt", walker)
        self.keep("melt", self.polished(self.hop(self.best["melt"])))

    def deep(self, seconds: float) -> oracle.Found:
        """The best structure of all the stages."""
        began = time.process_time()
        for motif in shapes.MOTIFS[2:]:  # which the oracle may leave out
            self.keep(motif, self.carve(motif))
        self.run(began + 0.3 * seconds)
        if self.particle.mismatch > 0.18:
            self.cool(int(1.4e6 * seconds / self.particle.size))
        self.run(began + 0.8 * seconds)
        while time.process_time() < began + seconds:
            motif = min(self.best, key=lambda name: self.best[name][0])
            self.keep(motif, self.hop(self.best[motif]))
            self.keep(motif, self.resurface(motif))
            self.keep(motif, self.hop(self.reorder(motif)))
        return self.code.relax(min(self.best.values(), key=_energy)[1], 0.003)


def _energy(found: oracle.Found) -> float:
    return found[0]


def write(best: dict[str, dict[int, float]]) -> None:
    """Replace the pool's module."""
    text = '"""The lowest known energies in eV, from benchmarks/research_search.py."""'
    text += "\n\n# fmt: off\nBEST = {\n"
    for split, energies in best.items():
        items = " ".join(f"{place}:{energies[place]:.3f}," for place in sorted(energies))
        lines = textwrap.fill(items, 92, initial_indent=" " * 8, subsequent_indent=" " * 8)
        text += f'    "{split}": {{\n{lines.replace(":", ": ")}\n    }},\n'
    Path(pool.__file__).write_text(text + "}\n# fmt: on\n")


def main() -> None:
    """Search each particle, and print how the result compares with its entry."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", nargs="+", choices=pool.BEST, default=[*pool.BEST])
    parser.add_argument("--places", type=int, nargs=2, default=[0, 63], help="first and last")
    parser.add_argument("--effort", type=float, default=1, help="1 is about 3 minutes a split")
    parser.add_argument("--seed", type=int, default=0)
    options, library = parser.parse_args(), compiled()
    for split in options.splits:
        for place in range(options.places[0], options.places[1] + 1):
            particle, random = world.original(split, place), np.random.default_rng(options.seed)
            search = DeepSearch(particle, Kernel(library, particle, options.seed), random)
            found = search.deep(options.effort * _SECONDS * oracle.difficulty(particle))[1]
            energy, known = potential.energy(particle, found), pool.BEST[split].get(place, np.inf)
            pool.BEST[split][place] = min(known, energy)
            write(pool.BEST)
            change = 1000 * (energy - known) / particle.size
            print(f"{split} {place}: {energy:.3f} eV, {change:+.2f} meV/atom", flush=True)


if __name__ == "__main__":
    main()
