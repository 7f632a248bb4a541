"""Overpotentials, voltage curves and cycling logs."""

import itertools
import math
import random

from harness import Task

from .common import labels, text
from .constants import FARADAY, MASSES
from .reports import Field, Report, percent

_OER = (
    (
        """`energies.csv` holds synthetic DFT energies, zero-point energies and entropy terms at 298
        K, in eV, for oxygen evolution on three oxide surfaces.""",
        """Rank three oxide anodes for water splitting. Their synthetic DFT energies are in
        `energies.csv`, with the zero-point and entropy terms for 298 K, all in eV.""",
        """We have the intermediates of the oxygen evolution reaction on three catalysts:
        `energies.csv` gives each one's synthetic energy, ZPE and TS at room temperature, in eV.""",
    ),
    (
        """The H2O row stands for liquid water. The steps are * → OH* → O* → OOH* → * + O2, against
        the computational hydrogen electrode, and the whole reaction takes its measured 4.92 eV.""",
        """Assume four proton-electron transfers, through OH*, O* and OOH*, and use the
        computational hydrogen electrode. H2O is already the liquid. Splitting two molecules of it
        costs 4.92 eV by experiment, which we trust over DFT.""",
    ),
)
# The oxygen and hydrogen atoms of each adsorbate, and its usual zero-point energy.
_ADSORBATES = {"OH*": (1, 1, 0.36), "O*": (1, 0, 0.07), "OOH*": (2, 1, 0.44)}


def oer_overpotential(rng: random.Random) -> Task:
    """Find the limiting step of oxygen evolution on several surfaces."""
    hydrogen, water = rng.uniform(-7, -6.6), rng.uniform(-14.5, -14)
    rows, truth = [], {}

    def add(surface: str, species: str, free: float, zpe: float, ts: float) -> None:
        rows.append(f"{surface},{species},{free - round(zpe, 3) + round(ts, 3):.4f}")
        rows[-1] += f",{zpe:.3f},{ts:.3f}"

    add("none", "H2", hydrogen, 0.27, 0.40)
    add("none", "H2O", water, 0.57, 0.67)
    add("none", "O2", 2 * (water - hydrogen) + 4.92 - rng.uniform(0.3, 0.6), 0.10, 0.63)
    for name in labels(rng, "oxide", 3):
        clean, excess, limiting = rng.uniform(-400, -150), rng.uniform(0.25, 1.2), rng.randrange(4)
        weights = [rng.uniform(0.2, 1) for _ in range(3)]
        steps = [1.23 - excess * one / sum(weights) for one in weights]
        steps.insert(limiting, 1.23 + excess)
        add(name, "*", clean, 0, 0)
        for n, (species, (o, h, zpe)) in enumerate(_ADSORBATES.items(), 1):
            free = clean + sum(steps[:n]) + o * water - (2 * o - h) * hydrogen / 2
            add(name, species, free, zpe + rng.uniform(-0.03, 0.03), rng.uniform(0.02, 0.15))
        truth[name] = {"step": limiting + 1, "overpotential": excess, "binding": steps[0]}
    return Report(
        wording=_OER,
        files={"energies.csv": text("surface,species,energy,zpe,ts", rows)},
        key="surface",
        fields={
            "surface": Field("its name in the file"),
            "binding": Field("the free energy of forming OH* at 0 V against RHE, in eV", 0.002),
            "step": Field("the potential-limiting step, from 1 to 4"),
            "overpotential": Field("the theoretical overpotential, in V", 0.002),
        },
        truth=truth,
        mistakes={"bare_energies": (" + float(zpe) - float(ts)", "")},
    ).task(rng, "oer_overpotential", "scientific_analysis", "catalysis")


_VOLTAGE = (
    (
        """`orderings.csv` has synthetic total energies of {ion} metal and of {ion}-vacancy
        orderings in {ion}x{metal}O2, in cells of several sizes.""",
        """We are assessing {ion}{metal}O2 as a cathode. Synthetic energies of cells with various
        {ion} contents and arrangements, and of the metal anode, are in `orderings.csv`.""",
        """Predict how a {ion}{metal}O2 electrode charges. `orderings.csv` lists each cell that was
        computed, {ion} metal among them, with its synthetic total energy.""",
    ),
    (
        """Take equilibrium at 0 K, against the metal. The cell starts as {ion}{metal}O2, and is
        charged up to a cut-off of {cutoff} V.""",
        """The charger stops at {cutoff} V against {ion} metal. The electrode starts full, stays at
        equilibrium, and has no entropy.""",
    ),
)


def voltage_profile(rng: random.Random) -> Task:
    """Build a cathode's voltage curve from the hull of its orderings."""
    ion, metal = rng.choice(("Li", "Na", "K")), rng.choice(("Ti", "V", "Cr", "Mn", "Co", "Ni"))
    anode, energies = rng.uniform(-2, -1), {12: rng.uniform(-26, -19)}  # by twelfths of x
    stable = [12, *sorted(rng.sample(range(1, 12), rng.randint(3, 5)), reverse=True), 0]
    rises = (rng.uniform(0.12, 0.4) for _ in stable[2:])
    plateaus = list(itertools.accumulate(rises, initial=rng.uniform(1.8, 3.2)))
    for (high, low), volts in zip(itertools.pairwise(stable), plateaus, strict=True):
        for n in range(low, high):
            energies[n] = energies[high] + (high - n) / 12 * (volts - anode)
    rows = [f"{ion}2,{2 * anode:.6f}"]
    for n, energy in energies.items():
        for turn in range(rng.randint(1, 3)):
            above = 0 if n in stable and not turn else rng.uniform(0.008, 0.06)
            units = 12 // math.gcd(n, 12) * rng.randint(1, 2)
            formula = f"{ion}{n * units // 12}" if n else ""
            rows.append(f"{formula}{metal}{units}O{2 * units},{units * (energy + above):.6f}")
    rng.shuffle(rows)
    reached = rng.randrange(2, len(plateaus))
    cutoff, drawn = round(sum(plateaus[reached - 1 :][:2]) / 2, 2), 1 - stable[reached] / 12
    mass = MASSES[ion] + MASSES[metal] + 2 * MASSES["O"]
    return Report(
        wording=_VOLTAGE,
        given={"ion": ion, "metal": metal, "cutoff": cutoff},
        files={"orderings.csv": text("cell,energy_eV", rows)},
        fields={
            "plateaus": Field("the list of all plateaus, from full to empty, in V", 0.002),
            "capacity": percent("that of the charge, in mAh per gram of the full cathode", 0.2),
            "mean_voltage": Field("the mean over that charge, in V", 0.002),
        },
        truth={
            "plateaus": plateaus,
            "capacity": drawn * FARADAY / 3.6 / mass,
            "mean_voltage": (energies[stable[reached]] - energies[12]) / drawn + anode,
        },
        together=("capacity", "mean_voltage"),
        mistakes={"no_hull": ("min(volts, key=volts.__getitem__)", "max(volts)")},
    ).task(rng, "voltage_profile", "workflow_orchestration", "battery")


_CYCLING = (
    (
        """`logs/` holds synthetic logs of cathode half-cells, from cyclers that differ in their
        units and in the sign of the current. `electrodes.csv` describes the electrodes.""",
        """Several labs cycled our cathodes in half-cells, each with its own units and sign
        convention. Their synthetic logs are in `logs/`, and our weighings in `electrodes.csv`.""",
        """Summarise a round of half-cell tests: the synthetic records in `logs/`, whose cyclers
        share no conventions, and the electrodes' data in `electrodes.csv`.""",
    ),
    (
        """An electrode was weighed with its foil, and `active_percent` is of the coating alone. The
        current changes linearly between rows.""",
        """`active_percent` refers to the coating, while each electrode's mass includes its foil.
        Take the current as linear from one row to the next.""",
    ),
)


def _log(rng: random.Random, capacity: float) -> tuple[str, dict[str, float]]:
    """Of constant-current cycles whose charges end at constant voltage. `capacity` is in mAh."""
    clock, hour = rng.choice((("s", 3600), ("min", 60), ("h", 1)))
    unit, milliamp = rng.choice((("mA", 1), ("A", 1e-3), ("uA", 1e3)))
    sign, current = rng.choice((-1, 1)), capacity * rng.uniform(0.1, 0.5)
    efficiency, fade, cycles = rng.uniform(0.7, 0.95), rng.uniform(0.93, 0.99), rng.randint(3, 5)
    rows, now = [], 0.0
    for cycle in range(cycles):
        out = capacity * fade**cycle
        put_in, held = out / (0.99 if cycle else efficiency), rng.uniform(0.05, 0.15)
        taper = [current * 0.6**n for n in range(6)]
        pause = held * put_in / (sum(taper) - (taper[0] + taper[-1]) / 2)
        # Each row is hours since the last one, mA and V.
        steps = [(0.0, current, 3.4)]
        steps += [((1 - held) * put_in / current / 4, current, 3.6 + 0.2 * n) for n in range(4)]
        steps += [(pause, one, 4.2) for one in taper[1:]] + [(0, 0, 4.18), (0.5, 0, 4.15)]
        steps += [(out / current / 5 if n else 0, -current, 4.1 - 0.22 * n) for n in range(6)]
        for hours, flow, volts in [*steps, (0, 0, 3.1), (0.5, 0, 3.3)]:
            now += hours
            rows.append(f"{now * hour:.8g},{sign * flow * milliamp:.7g},{volts:.3f}")
    found = {"efficiency": 100 * efficiency, "retention": 100 * fade ** (cycles - 1)}
    return text(f"time_{clock},current_{unit},voltage_V", rows), found


def cycler_logs(rng: random.Random) -> Task:
    """Reduce battery cyclers' logs to capacities."""
    files, electrodes, truth = {}, [], {}
    for name in labels(rng, "cell", 4):
        foil, coating = rng.randint(400, 700) / 100, rng.randint(500, 2000) / 100
        active, specific = rng.randint(80, 96), rng.uniform(100, 230)
        files[f"logs/{name}.csv"], found = _log(rng, specific * coating * active / 1e5)
        electrodes.append(f"{name},{foil + coating:.2f},{foil},{active}")
        truth[name] = {"capacity": specific} | found
    header = "cell,electrode_mg,foil_mg,active_percent"
    return Report(
        wording=_CYCLING,
        files=files | {"electrodes.csv": text(header, electrodes)},
        key="cell",
        fields={
            "cell": Field("its name"),
            "capacity": percent("that of the first discharge, in mAh/g of active material", 0.2),
            "efficiency": Field("the first cycle's coulombic efficiency, in per cent", 0.1),
            "retention": Field("the last discharge as a percentage of the first", 0.1),
        },
        truth=truth,
        mistakes={
            "weighs_the_foil": (" - float(foil)", ""),
            "no_trapezoids": ("(current[1:] + current[:-1]) / 2", "current[:-1]"),
        },
    ).task(rng, "cycler_logs", "batch_processing", "battery")
