"""Read crystals: powder patterns, CIFs and the end points of a hop."""

import itertools
import math
import random

from harness import Task

from .common import Vector, box, labels, log_uniform, poscar, signed, text
from .constants import MASSES
from .reports import Field, Report, percent

_POWDER = (
    (
        """`pattern.xy` is a synthetic powder pattern (2θ in degrees, counts) of a cubic oxide,
        taken with a single wavelength of {wavelength} Å.""",
        """A new catalyst support is cubic and single-phase. We measured it with monochromatic
        X-rays of {wavelength} Å. `pattern.xy` has the synthetic counts against 2θ in degrees.""",
        """Index the synthetic diffractogram in `pattern.xy`: 2θ in degrees and intensity, for a
        cubic nanopowder at λ = {wavelength} Å.""",
    ),
    (
        """The 2θ scale has a constant zero error. The peaks are Gaussian, the instrument alone
        gives a full width at half maximum of {width}°, and there is no microstrain.""",
        """Nobody calibrated the goniometer's zero. A coarse standard shows Gaussian lines {width}°
        wide at half height. The sample's lines are Gaussian too, and it is free of strain.""",
    ),
)
# The range of a, in wavelengths. It shows enough lines to tell P from I.
_CELLS = {"P": (2.1, 3.0), "I": (2.9, 4.2), "F": (3.4, 4.8)}


def _lines(centring: str) -> list[int]:
    """The values of h² + k² + l² that it allows."""
    found = set()
    for hkl in itertools.combinations_with_replacement(range(9), 3):
        allowed = {"P": True, "I": sum(hkl) % 2 == 0, "F": len({n % 2 for n in hkl}) == 1}
        if allowed[centring]:
            found.add(sum(n * n for n in hkl))
    return sorted(found)[1:]


def powder_pattern(rng: random.Random) -> Task:
    """Index a cubic powder pattern, and size its crystallites."""
    centring, wavelength = rng.choice("PIF"), rng.choice((1.5406, 1.789, 1.3922))
    a, zero = wavelength * rng.uniform(*_CELLS[centring]), signed(rng, 0.03, 0.3)
    size, width = log_uniform(rng, 14, 50), rng.randint(12, 20) / 100
    background, counts = rng.uniform(500, 2000), [0.0] * 2300
    for square in _lines(centring):
        if (sine := wavelength * math.sqrt(square) / (2 * a)) > 0.77:
            break
        own = math.degrees(0.09 * wavelength / size / math.sqrt(1 - sine**2))
        centre, full = 2 * math.degrees(math.asin(sine)) + zero, math.hypot(own, width)
        height, at, reach = rng.uniform(4e4, 2e5), round((centre - 14) / 0.04), round(full / 0.016)
        for n in range(at - reach, at + reach + 1):
            counts[n] += height * 2 ** (-4 * ((14 + 0.04 * n - centre) / full) ** 2)
    means = (background + one for one in counts)
    rows = (f"{14 + 0.04 * n:.2f} {rng.gauss(one, one**0.5):.0f}" for n, one in enumerate(means))
    return Report(
        wording=_POWDER,
        given={"wavelength": wavelength, "width": width},
        files={"pattern.xy": text("# two_theta counts", rows)},
        fields={
            "a": Field("the conventional lattice parameter, in Å", 0.0005),
            "centring": Field("`P`, `I` or `F`"),
            "zero": Field("the measured 2θ less the true one, in degrees", 0.002),
            "size": percent("the crystallite size by Scherrer's formula with K = 0.9, in nm", 1),
        },
        truth={"a": a, "centring": centring, "zero": zero, "size": size},
        together=("a", "centring"),
        mistakes={"subtracts_widths": ("np.sqrt(widths**2 - width**2)", "(widths - width)")},
    ).task(rng, "powder_pattern", "scientific_analysis", "catalysis")


_REFINEMENTS = (
    (
        "`cifs/` holds synthetic refinements of oxides.",
        """To judge how well our pellets sintered, we need each oxide's theoretical density. The
        synthetic refinements are in `cifs/`.""",
        """A database lacks the cell contents and the X-ray density of the synthetic oxide
        structures in `cifs/`.""",
    ),
    (
        "Take each file as it stands, whether or not its composition is neutral.",
        "The models are made up, so do not correct their chemistry or their distances.",
    ),
)
# Half of the operations, as each group has inversion too. Then special sites and multiplicities.
_GROUPS = {
    "P 1 21/c 1": ("x,y,z -x,y+1/2,-z+1/2", {"0 0 0": 2, "0.5 0 0.5": 2, "0 0 0.5": 2}),
    "C 1 2/m 1": (
        "x,y,z -x,y,-z x+1/2,y+1/2,z -x+1/2,y+1/2,-z",
        {"0 0 0": 2, "{x} 0 {z}": 4, "0 {y} 0.5": 4},
    ),
    "P n m a": (
        "x,y,z -x+1/2,-y,z+1/2 -x,y+1/2,-z x+1/2,-y+1/2,-z+1/2",
        {"0 0 0": 4, "{x} 0.25 {z}": 4, "0 0 0.5": 4},
    ),
}
_INVERTED = str.maketrans({"x": "-x", "y": "-y", "z": "-z"})
_CATIONS = ("Mg", "Al", "Ca", "Ti", "Mn", "Fe", "Ni", "Sr", "Zr", "Nb", "Ba", "La")


def _cif(rng: random.Random, name: str) -> tuple[str, dict[str, float]]:
    """It has a shared site, a site with vacancies, and oxygen in general positions."""
    group = rng.choice(list(_GROUPS))
    half, special = _GROUPS[group]
    operations = f"{half} {half.translate(_INVERTED).replace('--', '')}".split()
    cations, share = rng.sample(_CATIONS, 3), rng.randint(10, 90) / 100
    contents = [{cations[0]: share, cations[1]: 1 - share}, {cations[2]: rng.randint(60, 97) / 100}]
    contents += [{"O": 1.0}, {"O": rng.randint(80, 99) / 100}]
    sites = [*rng.sample(list(special.items()), 2), *[("{x} {y} {z}", len(operations))] * 2]
    rows, atoms, mass = list[str](), 0.0, 0.0
    for n, ((pattern, multiplicity), content) in enumerate(zip(sites, contents, strict=True)):
        free = {axis: f"{rng.uniform(0.08, 0.18) + 0.25 * (n % 2):.4f}" for axis in "xyz"}
        for symbol, part in content.items():
            rows.append(f"{symbol}{len(rows) + 1} {symbol} {pattern.format(**free)} {part:.2f}")
            atoms, mass = atoms + multiplicity * part, mass + multiplicity * part * MASSES[symbol]
    beta = 90 if group == "P n m a" else rng.randint(9800, 12000) / 100
    lengths = [round((15 * atoms) ** (1 / 3) * rng.uniform(0.85, 1.15), 4) for _ in "abc"]
    head = [f"_cell_length_{axis} {one}" for axis, one in zip("abc", lengths, strict=True)]
    head += ["_cell_angle_alpha 90", f"_cell_angle_beta {beta}", "_cell_angle_gamma 90"]
    head += [f"_symmetry_space_group_name_H-M '{group}'", "loop_", "_symmetry_equiv_pos_as_xyz"]
    columns = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
    head += [*(f"'{one}'" for one in operations), "loop_", *(f"_atom_site_{c}" for c in columns)]
    density = 1.66053907 * mass / (math.prod(lengths) * math.sin(math.radians(beta)))
    return text(f"data_{name}", head + rows), {"atoms": atoms, "density": density}


def cif_densities(rng: random.Random) -> Task:
    """Find the densities of disordered crystals from their asymmetric units."""
    drawn = {name: _cif(rng, name) for name in labels(rng, "oxide", 4)}
    return Report(
        wording=_REFINEMENTS,
        files={f"cifs/{name}.cif": content for name, (content, _) in drawn.items()},
        key="sample",
        fields={
            "sample": Field("the file's name without its extension"),
            "atoms": Field("the mean number of atoms in the file's cell", 0.005),
            "density": percent("the crystallographic density, in g/cm³", 0.1),
        },
        truth={name: found for name, (_, found) in drawn.items()},
        mistakes={"general_positions": ("len(np.unique(images, axis=0))", "len(images)")},
    ).task(rng, "cif_densities", "batch_processing", "agnostic")


_HOPS = (
    (
        """Each folder in `hops/` has `initial.vasp` and `final.vasp`, the synthetic, relaxed end
        points of one cation vacancy hop in a rock-salt crystal.""",
        """Our NEB runs for cation vacancy migration in rock-salt compounds blow up. The synthetic
        end points of each are in a folder of `hops/`, as `initial.vasp` and `final.vasp`.""",
        """Under `hops/` are synthetic pairs of periodic rock-salt cells, `initial.vasp` and
        `final.vasp`, between which one cation jumps into a vacancy.""",
    ),
    (
        """Interpolating makes atoms fly through each other, because a tool sorted the second file
        differently. Find the atom that really hops.""",
        "The two files do not list the atoms in the same order. Work out which one migrates.",
    ),
)


def _hop(rng: random.Random) -> tuple[dict[str, str], dict[str, float]]:
    """The hop crosses a face of the cell, and every other atom relaxes a little."""
    cation, anion, a = rng.choice((("Mg", "O", 4.2), ("Li", "F", 4.0), ("Na", "Cl", 5.6)))
    side, axes = round(2 * a * rng.uniform(0.96, 1.04), 4), rng.sample(range(3), 3)
    origin = (rng.uniform(-0.18, -0.07), rng.random(), rng.random())
    ends, files, found, places = ((0, 0, 0), (1, 1, 0)), {}, {}, []
    others = [one for one in itertools.product(range(4), repeat=3) if one not in ends]
    for name, end in zip(("initial", "final"), ends, strict=True):
        order = sorted(rng.sample([end, *others], 63), key=lambda one: sum(one) % 2)
        sites: list[tuple[str, Vector]] = []
        for site in order:
            place = [site[n] / 4 + origin[n] + rng.uniform(-0.012, 0.012) for n in axes]
            sites.append(((cation, anion)[sum(site) % 2], [x % 1 for x in place]))
            if site == end:
                found[name] = float(len(sites))
                places.append(place)
        files[f"{name}.vasp"] = poscar(box(side, side, side), sites)
    return files, found | {"distance": side * math.dist(*places)}


def neb_endpoints(rng: random.Random) -> Task:
    """Find the hopping atom in end points whose atoms are in different orders."""
    drawn = {name: _hop(rng) for name in labels(rng, "hop", 3)}
    return Report(
        wording=_HOPS,
        files={
            f"hops/{name}/{path}": content
            for name, (files, _) in drawn.items()
            for path, content in files.items()
        },
        key="hop",
        fields={
            "hop": Field("the folder's name"),
            "initial": Field("the hopping atom's number in the first file, counted from 1"),
            "final": Field("its number in the second"),
            "distance": Field("how far it moves, in Å", 0.003),
        },
        truth={name: found for name, (_, found) in drawn.items()},
        mistakes={"no_periodic_images": ("(offsets - offsets.round())", "offsets")},
    ).task(rng, "neb_endpoints", "data_diagnosis", "battery")
