"""Convex hulls, cluster expansions and particle shapes."""

import functools
import itertools
import math
import random
from collections.abc import Sequence

from harness import Task

from .common import Vector, log_uniform, signed, text
from .constants import GPA
from .reports import Field, Report, percent

Counts = tuple[int, ...]

_HULL = (
    (
        """`entries.csv` lists synthetic total energies of cells in the {system} system. The
        candidates {names} are among them.""",
        """A structure search in the {system} system proposed {names}. `entries.csv` has their
        synthetic total energies, with those of every other cell that we have computed.""",
        """Could {names} be made? `entries.csv` holds the synthetic total energy of each known cell
        of {system}, theirs included.""",
    ),
    (
        "Judge each candidate's stability at 0 K against all the other entries.",
        "Work out how far each is from being stable at zero temperature and pressure.",
    ),
)
_BINARIES = ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1), (2, 3), (3, 2))
_TERNARIES = [one for one in itertools.product(range(1, 6), repeat=3) if math.gcd(*one) == 1]


def _hull_at(place: Counts, phases: dict[Counts, float]) -> float:
    """The least energy per atom of any three phases that together have this composition."""
    x, y = (n / sum(place) for n in place[:2])
    points = [(one[0] / sum(one) - x, one[1] / sum(one) - y, e) for one, e in phases.items()]
    lowest = 0.0
    for (ax, ay, a), (bx, by, b), (cx, cy, c) in itertools.combinations(points, 3):
        u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
        if abs(area := u + v + w) > 1e-9 and min(u / area, v / area, w / area) > -1e-9:
            lowest = min(lowest, (u * a + v * b + w * c) / area)
    return lowest


def _formula(elements: Sequence[str], counts: Counts, times: int = 1) -> str:
    pairs = zip(elements, counts, strict=True)
    return "".join(f"{one}{n * times if n * times > 1 else ''}" for one, n in pairs if n)


def hull_distance(rng: random.Random) -> Task:
    """Place ternary compounds above their system's convex hull."""
    choices = (("Li", "Na", "K", "Mg"), ("Sn", "Ge", "Sb", "Ga", "Zr"), ("S", "Se", "Te"))
    elements = [rng.choice(one) for one in choices]
    references, depth = [rng.uniform(-6, -1.5) for _ in elements], rng.uniform(0.8, 2.4)
    phases: dict[Counts, float] = {(1, 0, 0): 0, (0, 1, 0): 0, (0, 0, 1): 0}
    ternaries = rng.sample(_TERNARIES, 6)
    compounds: list[Counts] = [*ternaries[3:]]
    for absent in range(3):
        compounds += [(*pair[:absent], 0, *pair[absent:]) for pair in rng.sample(_BINARIES, 2)]
    for counts in compounds:
        mixing = 1 - sum((n / sum(counts)) ** 2 for n in counts)
        phases[counts] = -depth * mixing * rng.uniform(0.85, 1.1)
    entries, truth = list(phases.items()), {}
    entries += [(one, energy + rng.uniform(0.02, 0.2)) for one, energy in entries[:6]]
    for counts in ternaries[:3]:
        above = rng.uniform(0.01, 0.2)
        entries.append((counts, _hull_at(counts, phases) + above))
        truth[_formula(elements, counts)] = {
            "formation_energy": entries[-1][1],
            "above_hull": 1000 * above,
        }
    rows = []
    for counts, formation in rng.sample(entries, len(entries)):
        times = rng.choice((1, 2, 4))
        energy = sum(n * (one + formation) for n, one in zip(counts, references, strict=True))
        rows.append(f"{_formula(elements, counts, times)},{times * energy:.6f}")
    return Report(
        wording=_HULL,
        given={"system": "-".join(elements), "names": ", ".join(truth)},
        files={"entries.csv": text("cell,energy_eV", rows)},
        key="candidate",
        fields={
            "candidate": Field("its formula, as written above"),
            "formation_energy": Field("from the elements, in eV per atom", 0.001),
            "above_hull": Field("its energy above the convex hull, in meV per atom", 0.5),
        },
        truth=truth,
        mistakes={
            "any_polymorph": ("== 1].min()", "== 1].max()"),
            "binary_rivals_only": ("rivals = ~own", "rivals = (shares == 0).any(1)"),
        },
    ).task(rng, "hull_distance", "scientific_analysis", "battery")


_EXPANSION = (
    (
        """`sites.txt` has the cubic periodic cell and the sites of an fcc supercell, in Å. Each row
        of `training.csv` puts A or B on those sites, in order, and gives a synthetic energy.""",
        """We computed synthetic total energies for arrangements of an A-B alloy, in `training.csv`.
        Their letters follow the sites of the periodic fcc supercell in `sites.txt` (Å).""",
        """Which way does this fcc alloy order? `training.csv` pairs decorations of the periodic
        supercell in `sites.txt` (Å, one letter for each site) with synthetic total energies.""",
    ),
    (
        """The atoms interact in pairs, out to second neighbours. Predict mixing energies in the
        infinite crystal, in meV per atom relative to pure A and pure B.""",
        """No cluster beyond the second-neighbour pair matters. Find the bulk mixing energy of each
        alloy below, in meV per atom, with the pure elements as the zero.""",
    ),
)
_SITES = [one for one in itertools.product(range(6), repeat=3) if sum(one) % 2 == 0]  # in a/2


@functools.cache
def _bonds(square: int) -> list[tuple[int, int]]:
    """The pairs of sites whose squared distance this is."""

    def apart(a: Vector, b: Vector) -> float:
        return sum(((x - y + 3) % 6 - 3) ** 2 for x, y in zip(a, b, strict=True))

    index = {site: n for n, site in enumerate(_SITES)}
    shifts = [one for one in _SITES if apart(one, _SITES[0]) == square]
    pairs = (
        (n, index[tuple((x + dx) % 6 for x, dx in zip(site, shift, strict=True))])
        for site, n in index.items()
        for shift in shifts
    )
    return [(i, j) for i, j in pairs if i < j]


def cluster_expansion(rng: random.Random) -> Task:
    """Fit pair interactions, and predict orderings that the training set lacks."""
    first = rng.choice((-1, 1)) * log_uniform(rng, 5, 80)  # meV for each unlike pair
    second, half = first * signed(rng, 0.15, 0.6), rng.randint(175, 210) / 100
    pure, order = [rng.uniform(-8, -3) for _ in "AB"], rng.sample(range(108), 108)
    rows = []
    for _ in range(14):
        share = rng.uniform(0.1, 0.9)
        kinds = [rng.random() < share for _ in _SITES]
        unlike = [sum(kinds[i] != kinds[j] for i, j in _bonds(square)) for square in (2, 4)]
        energy = sum(pure[one] for one in kinds) + (first * unlike[0] + second * unlike[1]) / 1000
        rows.append(f"{''.join('AB'[kinds[n]] for n in order)},{energy:.7f}")
    sites = (" ".join(f"{half * x:.2f}" for x in _SITES[n]) for n in order)
    return Report(
        wording=_EXPANSION,
        files={
            "sites.txt": text(f"# cube of side {6 * half:.2f}", sites),
            "training.csv": text("occupation,energy_eV", rows),
        },
        fields={
            "L10": percent("AB with the CuAu ordering", 0.2),
            "L11": percent("AB with the CuPt ordering", 0.2),
            "random": percent("the random 50:50 solution", 0.2),
        },
        truth={"L10": 4 * first, "L11": 3 * (first + second), "random": 3 * first + 1.5 * second},
        mistakes={"no_periodic_images": ("offsets -= side * np.round(offsets / side)", "pass")},
    ).task(rng, "cluster_expansion", "workflow_orchestration", "alloy")


_WULFF = (
    (
        """`slabs.csv` has synthetic total energies of relaxed, symmetric slabs of an fcc metal with
        a = {a} Å.""",
        """To predict the shape of a catalyst's particles, we relaxed symmetric slabs of the fcc
        metal (a = {a} Å) at many thicknesses. The synthetic total energies are in `slabs.csv`.""",
        """An fcc metal has a lattice parameter of {a} Å. `slabs.csv` lists synthetic energies of
        its slabs, each with two equal faces.""",
    ),
    (
        """`repeat` is the size of the cell in primitive surface cells. There is no bulk run with
        matching settings. Find the converged surface energies, and the equilibrium shape of a large
        particle that has only these two kinds of facet.""",
        """Each cell is a `repeat` of the primitive surface cell, and the bulk was never computed.
        We want the surface energies in the limit of thick slabs, and the Wulff shape that these two
        families of facets give.""",
    ),
)


def wulff_shape(rng: random.Random) -> Task:
    """Get surface energies from slabs alone, and the particle's shape from those."""
    a, bulk = round(rng.uniform(3.5, 4.2), 3), rng.uniform(-7, -2.5)
    close, ratio = log_uniform(rng, 0.5, 3), rng.uniform(0.92, 1.45)
    rows = []
    for facet, gamma, area in (("111", close, math.sqrt(3) / 4), ("100", close * ratio, 1 / 2)):
        faces, ripple = 2 * gamma * area * a * a / (GPA / 10), signed(rng, 0.1, 0.2)
        n, m = rng.choice(((1, 1), (2, 1), (2, 2), (3, 2), (3, 3)))
        for layers in range(2, rng.randint(15, 18)):
            energy = layers * bulk + faces * (1 + ripple * (-0.3) ** (layers - 2))
            rows.append(f"{facet},{n}x{m},{layers},{n * m * energy:.6f}")
    cut = (
        math.sqrt(3) - ratio
    ) ** 2  # of an octahedron's corners, whose faces are 1 from its centre
    share = cut / (cut + math.sqrt(3) * (1 - cut))
    return Report(
        wording=_WULFF,
        given={"a": a},
        files={"slabs.csv": text("facet,repeat,layers,energy_eV", rows)},
        fields={
            "gamma_111": percent("the (111) surface energy, in J/m²", 0.3),
            "gamma_100": percent("the (100) surface energy, in J/m²", 0.3),
            "share_100": percent("the fraction of the particle's area that is {100}", 0.5),
        },
        truth={"gamma_111": close, "gamma_100": close * ratio, "share_100": share},
        mistakes={"thin_slabs": ("slabs[-4:]", "slabs[:3]")},
    ).task(rng, "wulff_shape", "workflow_orchestration", "catalysis")
