"""What molecular dynamics leaves behind: trajectories, snapshots and logs."""

import itertools
import math
import random
import statistics

from harness import Task

from .common import labels, log_uniform, signed, text
from .constants import BOLTZMANN
from .reports import Field, Report, percent

_GLASS = (
    (
        """`cooling.csv` holds synthetic densities of an amorphous polymer, cooled at four rates in
        molecular dynamics.""",
        """We quenched a model polymer from the melt four times, each at another rate, and logged
        its density. The synthetic curves are in `cooling.csv`.""",
        """Simulations cool far faster than a laboratory can. `cooling.csv` has synthetic density
        curves of one glass former at four cooling rates.""",
    ),
    (
        """A run's glass transition is where the straight lines of the specific volume in the glass
        and in the melt cross. It is linear in the logarithm of the rate.""",
        """Away from the transition, specific volume is linear in temperature on both sides, and Tg
        is where those two lines meet. Each decade of rate moves Tg by the same amount.""",
    ),
)


def glass_transition(rng: random.Random) -> Task:
    """Extrapolate a glass transition to a slower cooling rate."""
    middle, shift = rng.uniform(320, 560), log_uniform(rng, 4, 20)
    volume, melt = rng.uniform(0.7, 1.1), rng.uniform(5e-4, 9e-4)
    glass, power = melt * rng.uniform(0.25, 0.45), rng.randint(6, 8)
    (unit, per_second), rows = rng.choice((("ns", 1e9), ("ps", 1e12))), []
    temperatures = range(10 * round(middle / 10 + rng.uniform(16, 26)), int(middle) - 200, -10)
    for decade in range(9, 13):
        rate = rng.choice((1, 2, 5)) * 10.0**decade
        transition = middle + shift * (math.log10(rate) - 11)
        for kelvin in temperatures:
            frozen = 6 * math.log1p(math.exp((transition - kelvin) / 6))  # a rounded corner
            specific = volume + melt * (kelvin - middle) + (melt - glass) * frozen
            rows.append(f"{rate / per_second:g},{kelvin},{1 / specific + rng.gauss(0, 2e-6):.7f}")
    return Report(
        wording=_GLASS,
        files={"cooling.csv": text(f"rate_K_per_{unit},temperature_K,density_g_cm3", rows)},
        given={"slow": f"1e{power}"},
        fields={
            "shift": percent("the rise of the transition for a tenfold faster cooling, in K", 0.5),
            "tg": Field(f"the transition at 1e{power} K/s, in K", 0.5),
        },
        truth={"shift": shift, "tg": middle + shift * (power - 11)},
        mistakes={"fits_densities": ("1 / run[:, 2]", "run[:, 2]")},
    ).task(rng, "glass_transition", "scientific_analysis", "polymer")


_CHAINS = (
    (
        "`chains.dump` is a synthetic LAMMPS snapshot of linear united-atom chains, in Å.",
        """Measure the coils in a polymer melt. Its last frame, a synthetic LAMMPS dump in Å, is
        `chains.dump`, and each chain is unbranched.""",
        """The data file of a periodic simulation of linear polymers was lost. One synthetic frame
        remains, `chains.dump`, with lengths in Å.""",
    ),
    (
        """Atom ids rise along each chain. Type 1 is a CH3 end (15.035 g/mol), type 2 is CH2
        (14.027) and type 3 is a substituted carbon ({heavy}).""",
        """Consecutive ids in a molecule are bonded. The beads weigh 15.035, 14.027 and {heavy}
        g/mol, in the order of their types.""",
    ),
)


def chain_sizes(rng: random.Random) -> Task:
    """Measure polymer chains that cross a periodic box."""
    heavy, scaled = rng.choice((48.47, 92.92, 90.12, 50.01, 39.04)), rng.random() < 0.5
    sides, low = [rng.randint(140, 220) / 10 for _ in "xyz"], rng.randint(-90, 0) / 10
    rows: list[str] = []
    truth = {}
    for molecule in range(1, 5):
        heading, places = [0.0] * 3, [[0.0] * 3]
        for _ in range(rng.randint(20, 45)):
            heading = [0.8 * x + rng.gauss(0, 1) for x in heading]
            heading = [1.54 * x / math.hypot(*heading) for x in heading]
            places.append([x + dx for x, dx in zip(places[-1], heading, strict=True)])
        types = [1, *(rng.choice((2, 2, 3)) for _ in places[2:]), 1]
        masses = [(15.035, 14.027, heavy)[one - 1] for one in types]
        centre = [statistics.fmean(axis, masses) for axis in zip(*places, strict=True)]
        square = statistics.fmean([math.dist(one, centre) ** 2 for one in places], masses)
        truth[str(molecule)] = {"rg": math.sqrt(square), "end_to_end": math.hypot(*places[-1])}
        # With its centre on a face of the box, each chain crosses that face.
        origin = rng.sample((0, rng.random(), rng.random()), 3)
        for kind, place in zip(types, places, strict=True):
            shares = [((place[n] - centre[n]) / sides[n] + origin[n]) % 1 for n in range(3)]
            shown = shares if scaled else [low + shares[n] * sides[n] for n in range(3)]
            rows.append(f"{len(rows) + 1} {molecule} {kind} " + " ".join(f"{x:.6f}" for x in shown))
    head = ["0", "ITEM: NUMBER OF ATOMS", str(len(rows)), "ITEM: BOX BOUNDS pp pp pp"]
    head += [f"{low} {low + side:.1f}" for side in sides]
    head.append(f"ITEM: ATOMS id mol type {'xs ys zs' if scaled else 'x y z'}")
    return Report(
        wording=_CHAINS,
        given={"heavy": heavy},
        files={"chains.dump": text("ITEM: TIMESTEP", head + rng.sample(rows, len(rows)))},
        key="molecule",
        fields={
            "molecule": Field("its number"),
            "rg": Field("the mass-weighted radius of gyration, in Å", 0.003),
            "end_to_end": Field("the distance between the chain's ends, in Å", 0.003),
        },
        truth=truth,
        mistakes={"stays_wrapped": (" - sides * np.round(bonds / sides)", "")},
    ).task(rng, "chain_sizes", "batch_processing", "polymer")


_CONDUCTOR = (
    (
        """`md/` holds synthetic VASP trajectories of a model {ion} conductor at three temperatures,
        with {interval} ps between frames.""",
        """Is this {ion} conductor fast enough for a solid-state battery? Its synthetic `XDATCAR`
        files, one frame every {interval} ps, are in `md/`, by temperature.""",
        """Three hot runs of a solid electrolyte are under `md/`, as synthetic VASP trajectories
        sampled each {interval} ps. Only {ion} diffuses.""",
    ),
    (
        """By our convention, a tracer diffusion coefficient comes from a straight line, with free
        intercept, through the mean squared displacement over all time origins at lags of 1 to
        {lags} frames, with no drift correction. Arrhenius fits are of ln D, without weights.""",
        """So that results compare, fit the mean squared displacement (all origins, no drift
        correction, intercept free) at lags from 1 to {lags} frames inclusive, and give each run the
        same weight in a line of ln D against 1/T.""",
    ),
)
_MOBILE, _FIXED, _FRAMES = 8, 2, 36


def _trajectory(
    rng: random.Random, ion: str, side: float, hop: float, lags: int
) -> tuple[str, float]:
    """An XDATCAR, and the slope of its mean squared displacement in Å² for each frame."""
    tracks = [
        list(itertools.accumulate((rng.gauss(0, hop) for _ in range(1, _FRAMES)), initial=start))
        for start in [rng.uniform(0, side) for _ in range(3 * _MOBILE)]
    ]
    squares = [
        sum(math.dist(one[lag:], one[:-lag]) ** 2 for one in tracks) / _MOBILE / (_FRAMES - lag)
        for lag in range(1, lags + 1)
    ]
    rows = ["1.0", f"{side} 0 0", f"0 {side} 0", f"0 0 {side}", f"S {ion}", f"{_FIXED} {_MOBILE}"]
    for frame in range(_FRAMES):
        rows += [f"Direct configuration= {frame + 1:5d}", "0.25 0.25 0.25", "0.75 0.75 0.75"]
        shares = [f"{one[frame] / side % 1:.6f}" for one in tracks]
        rows += [" ".join(shares[n : n + 3]) for n in range(0, len(shares), 3)]
    return text("synthetic", rows), statistics.linear_regression(range(lags), squares).slope


def ionic_conductivity(rng: random.Random) -> Task:
    """Go from trajectories to a conductivity near room temperature."""
    ion, side = rng.choice(("Li", "Na", "Ag")), rng.randint(700, 950) / 100
    interval, lags, kelvin = rng.choice((0.5, 1, 2, 4)), rng.randint(3, 5), rng.randint(280, 350)
    barrier, hop, hot = rng.uniform(0.25, 0.6), rng.uniform(0.3, 0.55), rng.randrange(900, 1100, 50)
    files, logs = {}, {}
    for t in (hot - 400, hot - 200, hot):
        slowing = math.exp(barrier / BOLTZMANN * (1 / hot - 1 / t) / 2)
        files[f"md/{t}K/XDATCAR"], slope = _trajectory(rng, ion, side, hop * slowing, lags)
        logs[1 / t] = math.log(slope / (6 * interval) * 1e-4)  # cm²/s
    line = statistics.linear_regression(list(logs), list(logs.values()))
    charge = 1.602176634e-19 * _MOBILE / (side * 1e-8) ** 3  # C/cm³
    siemens = charge * math.exp(line.intercept + line.slope / kelvin) / (BOLTZMANN * kelvin)
    return Report(
        wording=_CONDUCTOR,
        given={"ion": ion, "interval": interval, "lags": lags, "kelvin": kelvin},
        files=files,
        fields={
            "diffusivity": percent("the hottest run's own tracer coefficient, in cm²/s", 0.3),
            "activation_energy": percent("in eV", 0.2),
            "conductivity": percent(
                f"extrapolated to {kelvin} K, for a charge of +1 and a Haven ratio of 1, in mS/cm",
                1,
            ),
        },
        truth={
            "diffusivity": math.exp(logs[1 / hot]),
            "activation_energy": -line.slope * BOLTZMANN,
            "conductivity": 1000 * siemens,
        },
        mistakes={"counts_the_framework": ("[:, mobile]", "")},
    ).task(rng, "ionic_conductivity", "workflow_orchestration", "battery")


_DRIFT = (
    (
        """`logs/` holds synthetic LAMMPS logs of one molten alloy, with different time steps, sizes
        and unit styles.""",
        """Before a long production run, we tried several integration settings on a liquid metal.
        The synthetic LAMMPS logs in `logs/` came from different people's scripts.""",
        """Which of these simulations conserve energy? Each file in `logs/` is a synthetic LAMMPS
        log with several stages, and no two were set up alike.""",
    ),
    (
        "Drift is the least-squares slope of the total energy in a run's constant-energy stage.",
        """Take the stage in which the total energy should be conserved, and measure its drift by a
        least-squares line.""",
    ),
)
_ENSEMBLES = {
    "nvt": "nvt temp 1500 1500 $(100*dt)",
    "npt": "npt temp 1500 1500 $(100*dt) iso 0 0 $(1000*dt)",
    "nve": "nve",
}


def _log(rng: random.Random) -> tuple[str, dict[str, float]]:
    """Each stage has its own time step."""
    style, tick, unit = rng.choice((("metal", 1e-3, 1.0), ("real", 1.0, 23.060548)))  # of fs, eV
    atoms, per_atom = 4 * rng.randint(4, 9) ** 3, rng.random() < 0.5
    scale, step, level = unit * (1 if per_atom else atoms), 0, rng.uniform(-5, -3)
    rows = [f"units {style}", "read_data melt.data", f"  {atoms} atoms"]
    rows += [
        "thermo_style custom step temp etotal",
        f"thermo_modify norm {'yes' if per_atom else 'no'}",
    ]
    ensembles = ["nvt", *rng.sample(("npt", "nve"), 2)]
    for ensemble, fs in zip(ensembles, rng.sample((0.5, 1, 2, 2.5, 4, 5), 3), strict=True):
        every, points = rng.choice((1000, 2000, 5000)), rng.randint(20, 30)
        times = [n * every * fs * 1e-6 for n in range(points + 1)]  # ns
        change = signed(rng, 0.2, 3) * (1e-3 * fs**2 if ensemble == "nve" else 0.1) * times[-1]
        shown = [
            f"{(level + change * (n / points + rng.gauss(0, 0.05))) * scale:.14g}"
            for n in range(points + 1)
        ]
        rows += [f"timestep {fs * tick:g}", f"fix 1 all {_ENSEMBLES[ensemble]}", f"thermo {every}"]
        rows += [f"run {points * every}", "   Step          Temp          TotEng"]
        rows += [
            f"{step + n * every:10d} {rng.gauss(1500, 15):12.3f} {one:>22}"
            for n, one in enumerate(shown)
        ]
        rows += [
            f"Loop time of 1 on 1 procs for {points * every} steps with {atoms} atoms",
            "unfix 1",
        ]
        step, level = step + points * every, level + change
        if ensemble == "nve":
            slope = statistics.linear_regression(times, list(map(float, shown))).slope
            found = {"timestep": fs, "drift": 1000 * slope / scale}
    return text("LAMMPS (synthetic)", rows), found


def energy_drift(rng: random.Random) -> Task:
    """Compare the energy drifts of LAMMPS runs."""
    drawn = {name: _log(rng) for name in labels(rng, "melt", 4)}
    return Report(
        wording=_DRIFT,
        files={f"logs/{name}.log": content for name, (content, _) in drawn.items()},
        key="run",
        fields={
            "run": Field("the file's name without its extension"),
            "timestep": percent("that of the stage measured, in fs", 1),
            "drift": percent("with its sign, in meV per atom per ns", 0.3),
        },
        truth={name: found for name, (_, found) in drawn.items()},
        mistakes={"reads_the_thermostat": ('"all nve"', '"all nvt"')},
    ).task(rng, "energy_drift", "data_diagnosis", "alloy")
