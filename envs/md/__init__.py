"""Set up, run and analyse LAMMPS simulations."""

from harness import Environment

from .tasks import load

environment = Environment(
    load=load, splits=("level1", "level2", "train", "test"), default=("level1", "level2")
)
