"""Questions drawn anew for each seed. Drawing one takes only the standard library."""

from harness import Task
from harness.tasks.generators import generated

from . import (
    calculations,
    crystals,
    dynamics,
    elasticity,
    electrochemistry,
    electronic,
    fits,
    stability,
    structures,
    surfaces,
    vibrations,
)

ALL_OR_NOTHING = (
    structures.slab,
    structures.defect,
    calculations.hubbard_inputs,
    calculations.stalled_steps,
    calculations.pair_crystal,
    fits.equation_of_state,
    fits.arrhenius,
)
# These give partial credit, for each structure or for each part of a report.
STRUCTURES = (elasticity.epitaxial_strain, surfaces.adsorbed_molecule)
REPORTS = (
    crystals.cif_densities,
    crystals.neb_endpoints,
    crystals.powder_pattern,
    dynamics.chain_sizes,
    dynamics.energy_drift,
    dynamics.glass_transition,
    dynamics.ionic_conductivity,
    elasticity.hexagonal_stiffness,
    electrochemistry.cycler_logs,
    electrochemistry.oer_overpotential,
    electrochemistry.voltage_profile,
    electronic.band_edges,
    electronic.defect_levels,
    electronic.effective_masses,
    stability.cluster_expansion,
    stability.hull_distance,
    stability.wulff_shape,
    vibrations.phonon_thermodynamics,
    vibrations.saddle_order,
    vibrations.thermal_expansion,
)
MAKERS = (*ALL_OR_NOTHING, *STRUCTURES, *REPORTS)


def load(split: str) -> list[Task]:
    """A generated task for each maker."""
    return [generated(make, split) for make in MAKERS]
