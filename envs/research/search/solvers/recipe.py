"""The textbook method: melt each particle, cool it by molecular dynamics with Monte Carlo swaps of
unlike atoms, and relax what is left. Every atom gets an equal share of the time."""

import itertools
import time

from . import engine

_HOT, _COLD = 0.026, 0.010  # kT over the cohesive energy; the particles freeze in between
_STEPS = 100


def act() -> None:
    """The whole search."""
    lammps = engine.Lammps()
    for name, particle, end in engine.schedule(lambda one: one.size):
        lammps.load(name, particle)
        pairs = [*itertools.combinations(range(1, len(particle.counts) + 1), 2)]
        began, unit = time.process_time(), particle.cohesion * engine.KELVIN
        lammps.run(f"velocity all create {2 * _HOT * unit} 1 mom yes rot yes")
        for turn in itertools.count(1):
            if (done := (time.process_time() - began) / max(end - began, 1e-9)) > 0.93:
                break
            kelvin, (a, b) = (_HOT + (_COLD - _HOT) * done) * unit, pairs[turn % len(pairs)]
            lammps.run(
                f"fix bath all temp/berendsen {kelvin} {kelvin} 0.5\n"
                f"fix swap all atom/swap {_STEPS} {_STEPS // 2} {turn} {kelvin} ke no types {a} {b}"
                f"\nrun {_STEPS} post no\nunfix swap\nunfix bath"
            )
        engine.hand_in(name, lammps.relax(lammps.current(), 0.02)[1])
