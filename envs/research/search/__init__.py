"""Find the lowest structures of many alloy nanoparticles, on one budget of processor seconds."""

from harness import Limits

from ..family import Family, Level
from ..inside.scale import Anchors
from .inside.lab import Particles, regret

_PROMPT = """\
Find the lowest-energy structure of each of {systems} free alloy nanoparticles, of about {sizes} \
atoms. Each has four to six invented elements of its own, named A, B, C and so on. The \
composition is fixed; the shape, the lattice and the chemical order are yours to choose.

particles.json has each particle's NAME, its `counts` of atoms by element, and symmetric matrices \
A, xi (eV), p, q and r0 (Å) by pair of elements. The energy is the sum over atoms i of
  sum_j A exp(p (1 - u)) f - sqrt(sum_j xi^2 exp(2 q (1 - u)) f),
where j is every other atom, u = r_ij / r0, f = 1 - 10 t^3 + 15 t^4 - 6 t^5, and t = (u - 1.25) / \
0.4 clipped to 0..1. potentials/NAME.eam.fs has the same for LAMMPS's pair_style eam/fs in metal \
units, and start/NAME.data has a poor structure to start from. relax.in is an example input for \
`lmp`, which relaxes those and hands them in. NumPy, SciPy and a C compiler, `gcc-12`, are \
installed too.

Hand in results/NAME.xyz for each: the number of atoms, a comment line, then a line for each atom \
with its element (A, B, ... or 1, 2, ...) and x y z in Å. The grader computes the energy of \
exactly those coordinates, and relaxes nothing. A file that is missing, malformed, over 1 MiB or \
higher in energy than the starting structure counts as that.

Your excess energy is the mean over particles of g + {margin}, where g is the energy in meV/atom \
above the lowest that a longer search has found. Where you beat that search, the term is \
{margin} exp(g / {margin}). Doing nothing leaves the starting structures. Processor time is \
very short, and your trials use it up too."""

family = Family(
    name="search",
    image="simulation",
    prompt=_PROMPT.format_map,
    lab=Particles,
    regret=regret,
    measure="excess energy",
    unit="meV/atom",
    timed=True,
    levels=(
        Level(
            settings={"systems": 12, "places": (0, 15), "sizes": "40 to 90", "margin": 3.0},
            anchors=Anchors(0.144, 0.0378),
            limits=Limits(steps=40, seconds=3600, cpu_seconds=8),
        ),
        Level(
            settings={"systems": 18, "places": (16, 39), "sizes": "90 to 220", "margin": 2.0},
            anchors=Anchors(0.338, 0.0236),
            limits=Limits(steps=40, seconds=3600, cpu_seconds=12),
        ),
        Level(
            settings={"systems": 40, "places": (16, 63), "sizes": "90 to 390", "margin": 2.0},
            anchors=Anchors(0.378, 0.0304),
            limits=Limits(steps=40, seconds=3600, cpu_seconds=30),
        ),
    ),
)
