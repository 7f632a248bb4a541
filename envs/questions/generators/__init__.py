"""Questions drawn anew for each seed. Drawing one takes only the standard library."""

from harness import Task
from harness.tasks.generators import generated

from . import calculations, fits, structures

MAKERS = (
    structures.slab,
    structures.defect,
    calculations.hubbard_inputs,
    calculations.stalled_steps,
    calculations.pair_crystal,
    fits.equation_of_state,
    fits.arrhenius,
)


def load(split: str) -> list[Task]:
    """A generated task for each maker."""
    return [generated(make, split) for make in MAKERS]
