"""Find the ground states of many binary alloys, on one budget of energy calculations."""

from harness import Limits

from ..family import Family, Level
from ..inside.scale import Anchors
from .inside.lab import PRICES, Calculator, regret

_PROMPT = """\
Map the ground states of {systems} binary alloys A-B. A system's name begins with its parent \
lattice, fcc or bcc. Its atoms interact chemically, in pairs and in larger clusters, and through \
elastic strain. The elements are invented, and so is the way in which those interactions depend on \
them. systems.json gives the `valence`, `radius` (Å) and `electronegativity` of each system's A \
and B.

fcc.json and bcc.json list the candidates: every distinct ordering of 2 to {largest} atoms. Each \
has `primitive_vectors` (rows, in units of the cubic lattice constant) and `supercells`, smallest \
first. A supercell has `vectors` (rows) and `sites`, both in primitive vectors, and `orderings`: \
strings with a letter for each site, whose ids count up from its `first_id`.

The tool `calculate` stands for your DFT queue. It gives an ordering's formation energy in \
meV/atom, where pure A and pure B are 0, and the same each time. A `relaxed` calculation gives the \
true energy, for {relaxed} credits an atom. A `quick` one keeps the atoms on the ideal lattice and \
has a coarse mesh of k-points, for {quick} credit an atom. You have {credits} credits for all the \
systems together, in at most {rounds} rounds: a round is one call, with any number of \
calculations. results.json has every energy so far, and what is left.

Only orderings that you have relaxed count as found, and there is nothing else to hand in. \
Your missed hull depth is the gap between their convex hull and that of all the candidates, \
averaged over composition and over the systems."""
_LIMITS = Limits(steps=60, seconds=3600, cpu_seconds=240)

family = Family(
    name="alloys",
    image="ml",
    prompt=lambda settings: _PROMPT.format(**settings, **PRICES),
    lab=Calculator,
    regret=regret,
    measure="missed hull depth",
    unit="meV/atom",
    levels=(
        Level(
            settings={"systems": 32, "largest": 6, "credits": 2400, "rounds": 6},
            anchors=Anchors(0.33, 0.0188),
            limits=_LIMITS,
        ),
        Level(
            settings={"systems": 24, "largest": 9, "credits": 3000, "rounds": 6},
            anchors=Anchors(0.176, 0.0111),
            limits=_LIMITS,
        ),
        Level(
            settings={"systems": 32, "largest": 12, "credits": 5600, "rounds": 6},
            anchors=Anchors(0.148, 0.0082),
            limits=_LIMITS,
        ),
    ),
)
