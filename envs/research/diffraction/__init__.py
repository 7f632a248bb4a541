"""Map the phases of several ternary composition spreads, on one budget of beam time."""

from harness import Limits

from ..family import Family, Level
from ..inside.scale import Anchors
from .inside.lab import Beamline, regret

_PROMPT = """\
Map the phases of {libraries} thin-film libraries, L1 to L{libraries}, by X-ray diffraction. Each \
is a different system of three invented elements, annealed to equilibrium at one temperature, and \
holds every composition with at least 5 at.% of each. A system has a phase for each element, and \
{fewest} to {most} binary or ternary compounds, not all of which need be stable. They range from \
line compounds to wide solid solutions, with ideal mixing on sublattices.

references.json lists {candidates} candidate `phases` for each of the `libraries`: P1, P2 and so \
on. The real ones are among them, and the rest are decoys. Some look alike, and none says anything \
of its composition. Each has `peaks` (2θ in degrees at 1.5406 Å, and area) and the `pattern` that \
they make in the bins centred on `two_theta`, in counts for each second of a full scan of the pure \
phase. Peaks are pseudo-Voigts, 30% Lorentzian by area, with a FWHM of the library's `width` / \
cos θ.

A scan has Poisson counts. They come from the phases' patterns, weighted by their fractions of the \
atoms and by the film's relative thickness; from the library's `substrate`; and from flat \
fluorescence. Thickness (near 1) and fluorescence vary smoothly across a library. A phase's \
lattice is stretched evenly, by a small strain of its own and by Vegard's law. That moves its \
peaks and leaves their areas. There is no texture.

The tool `measure` runs scans. A scan has a `library`, a composition `at` (three at.%), whole \
`seconds`, and optionally `angles`: a range of 2θ in whole degrees, at least 10 wide, within the \
full scan's [20, 70]. Its seconds are spread evenly over that range, and other bins read 0. Each \
scan costs {move} s more for the move, and another {change} s unless the scan before it was of the \
same library. You have {seconds} s for all the libraries together, in at most {rounds} rounds: a \
round is one call, with any number of scans. scans.json has every scan so far, and what is left. \
The reply to a small round also names the references that correlate best with each scan.

Write maps.json. For each library, give either phase fractions that stand for all of it, or a list \
of up to 2000 entries, each of which stands for the compositions nearest to it:
{{"L1": {{"P3": 0.6, "P5": 0.4}}, "L2": [{{"at": [90, 5, 5], "phases": {{"P1": 0.9, "P4": 0.1}}}}, \
{{"at": [20, 30, 50], "phases": {{"P2": 1}}}}]}}
Fractions are scaled to sum to 1. Your misassigned fraction is half the sum of their absolute \
errors, averaged over the libraries and over the `grid` of references.json (171 compositions, 5 \
at.% apart). A missing or malformed map counts as doing nothing: equal shares of all the \
candidates. Without any scan, the score is 0."""
_LIMITS = Limits(steps=60, seconds=3600, cpu_seconds=150)
_OVERHEADS = {"move": 3, "change": 10}

family = Family(
    name="diffraction",
    image="ml",
    prompt=_PROMPT.format_map,
    lab=Beamline,
    regret=regret,
    measure="misassigned fraction",
    unit="of atoms",
    levels=(
        Level(
            settings={"libraries": 6, "candidates": 8, "fewest": 1, "most": 2}
            | {"seconds": 900, "rounds": 2, **_OVERHEADS},
            anchors=Anchors(0.304, 0.0565),
            limits=_LIMITS,
        ),
        Level(
            settings={"libraries": 8, "candidates": 14, "fewest": 3, "most": 5}
            | {"seconds": 1900, "rounds": 3, **_OVERHEADS},
            anchors=Anchors(0.306, 0.0594),
            limits=_LIMITS,
        ),
        Level(
            settings={"libraries": 10, "candidates": 20, "fewest": 5, "most": 8}
            | {"seconds": 3200, "rounds": 4, **_OVERHEADS},
            anchors=Anchors(0.281, 0.0641),
            limits=_LIMITS,
        ),
    ),
)
