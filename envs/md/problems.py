"""The simulations. After changing one, remake its references: see calibrate.py."""

from .inside.problem import Problem

SETTLE = 2000  # steps of melting, and of equilibration

_ARGON = Problem("", 39.95, "fcc", 5.27, epsilon=0.0104, sigma=3.4, cells=4, timestep=0.01)

# fmt: off
PROBLEMS = {
    "diffusion_copper": Problem(
        "diffusion", 63.55, "fcc", 3.82, "Cu", "Cu_u3.eam",
        cells=4, timestep=0.004, melt=3500, start=1650, end=1650, every=30,
    ),
    "diffusion_silicon": Problem(
        "diffusion", 28.085, "diamond", 5.35, "Si", "Si.sw",
        cells=3, timestep=0.002, melt=5000, start=2300, end=2300, every=30,
    ),
    "diffusion_lj": _ARGON._replace(
        kind="diffusion", edge=5.85, melt=400, start=120, end=120, every=30
    ),
    "expansion_nickel": Problem(
        "expansion", 58.71, "fcc", 3.52, "Ni", "Ni_u3.eam",
        cells=4, timestep=0.004, start=200, end=1000, every=40,
    ),
    "expansion_lj": _ARGON._replace(kind="expansion", start=10, end=50, every=40),
    "glass_lj": Problem(
        "glass", 58.69, "fcc", 3.55, epsilon=0.08, sigma=2.2,
        cells=5, timestep=0.005, melt=2000, start=700, end=50, every=120,
    ),
    "surface_aluminium": Problem(
        "surface", 26.982, "fcc", 4.05, "Al", "Al_zhou.eam.alloy", facet="100"
    ),
    "surface_iron": Problem("surface", 55.845, "bcc", 2.87, "Fe", "Fe_mm.eam.fs", facet="111"),
    **{
        f"surface_lj_{facet}": _ARGON._replace(kind="surface", facet=facet)
        for facet in ("100", "110", "111")
    },
}
# fmt: on
