"""Find the ground states of many binary alloys, on one budget of energy calculations."""

from harness import Limits

from ..family import Family, Level
from ..inside.scale import Anchors
from .inside.lab import Calculator, regret

_PROMPT = """\
Map the ground states of {systems} binary alloys A-B. The elements are invented, and each system \
has interactions of its own: chemical ones between pairs and larger clusters of atoms, and elastic \
strain. A system's name begins with its parent lattice, fcc or bcc.

fcc.json and bcc.json list the candidates: every distinct ordering of 2 to {largest} atoms. Each \
has `primitive_vectors` (rows, in units of the cubic lattice constant) and `supercells`, smallest \
first. A supercell has `vectors` (rows) and `sites`, both in primitive vectors, and `orderings`: \
strings with a letter for each site, whose ids count up from its `first_id`.

The tool `calculate` stands for your DFT queue. It gives an ordering's formation energy in \
meV/atom, where pure A and pure B are 0 (the same each time, with no noise), and charges its \
number of atoms. You have {atoms} atoms for all the systems together, in at most {rounds} rounds: \
a round is one call, with any number of orderings. results.json lists the systems, every energy \
so far, and what is left.

Only orderings that you have calculated count as found, and there is nothing else to hand in. \
Your missed hull depth is the gap between their convex hull and that of all the candidates, \
averaged over composition and over the systems."""
_LIMITS = Limits(steps=60, seconds=3600, cpu_seconds=240)

family = Family(
    name="alloys",
    image="ml",
    prompt=_PROMPT.format_map,
    lab=Calculator,
    regret=regret,
    measure="missed hull depth",
    unit="meV/atom",
    levels=(
        Level(
            settings={"systems": 32, "largest": 6, "atoms": 1120, "rounds": 6},
            anchors=Anchors(0.073, 0.017),
            limits=_LIMITS,
        ),
        Level(
            settings={"systems": 24, "largest": 9, "atoms": 1400, "rounds": 6},
            anchors=Anchors(0.078, 0.0137),
            limits=_LIMITS,
        ),
        Level(
            settings={"systems": 32, "largest": 12, "atoms": 2600, "rounds": 6},
            anchors=Anchors(0.078, 0.0065),
            limits=_LIMITS,
        ),
    ),
)
