"""Develop solid electrolytes in a laboratory that runs day by day, on one calendar and purse."""

from collections.abc import Mapping
from typing import Any

from harness import Limits

from ..family import Family, Level
from ..inside.scale import Anchors
from .inside import orders
from .inside.lab import Laboratory, regret

_PROMPT = """\
You run a laboratory for {days} days, with a purse of {purse}. For each of {hosts} invented \
ceramic hosts, find the recipe with the highest total ionic conductivity at 25 °C. A recipe has at \
most 2 of the {dopants} `dopants` ({AMOUNT[0]} to {AMOUNT[1]} mol% each), an `excess` of the \
mobile ion's salt ({EXCESS[0]} to {EXCESS[1]} mol%) and a firing at `celsius` ({FURNACE[0]} to \
{FURNACE[1]}).

The ions hop through vacancies. Each dissolved dopant atom makes `charge` vacancies, traps \
vacancies, changes the migration barrier, and strains the lattice by its size; each host has a \
strain that suits it best, and crowded vacancies hinder each other. A hotter firing dissolves more \
dopant, closes pores and grows grains, but evaporates more of the mobile ion, which leaves \
new pores. Undissolved dopant, and too little or too much salt, form second phases, which like \
pores block the grain boundaries. Even a little of a dopant can change how a host sinters, and \
how its boundaries conduct.

One call of the tool `day` gives one day's orders, of any of these kinds. lab.json lists the \
hosts, the dopants with their prices, the shelf, and every result so far.
- buy: bottles of dopants, which can be used `lead_days` later. A bottle holds {BOTTLE} mol%, of \
which a pellet with 8 mol% uses 8. The shelf starts with {shelf} mol% of each. Hosts and salt are \
free.
- calculate, for {CALCULATION} each, known {QUEUE} days later: a dopant's heat of solution H in a \
host (its solubility is exp(-H/kT)), its binding energy to a vacancy, and the barrier's change for \
each unit of dissolved fraction. These have systematic errors, and repeat exactly. Until they are \
known, lab.json has null for them.
- fire, free: up to {places} pellets of any hosts, all at one temperature. They are numbered from \
1, and are ready {COOLING} days later, with their density in %. Pellets of one recipe differ a \
little.
- diffract, for {DIFFRACTION} each: a ready pellet's second phases and lattice strain, in %.
- impedance, free: up to {rig} measurements of ready pellets, each at {RIG[0]} to {RIG[1]} °C. You \
get log10 of the `total` and the `bulk` conductivity in S/cm, if above {FAINTEST:g}. The bulk arc \
is resolved only below {RESOLVED}. The rig's error wanders a little further each day: `standard` \
takes one of its places, and gives what it adds to every log10 that day.

Write recipes.json, as {{"H1": {{"dopants": {{"Ax": 8, "Bz": 2.5}}, "excess": 6, "celsius": \
1120}}, ...}}. A recipe need not be one that you made, and is judged without noise. A host with no \
valid recipe there is judged by the last pellet of it that you fired. If you fired none, or the \
recipe is worse than this, it counts as undoped, with no excess, at its `usual_celsius`. Your \
conductivity shortfall is log10 of the best possible conductivity over yours, averaged over the \
hosts."""
_LIMITS = Limits(steps=300, seconds=7200, cpu_seconds=150)


def _prompt(settings: Mapping[str, Any]) -> str:
    return _PROMPT.format_map(vars(orders) | dict(settings))


def _level(anchors: Anchors, **settings: int) -> Level:
    settings["rig"] = settings["places"] + 1
    return Level(settings=settings, anchors=anchors, limits=_LIMITS)


family = Family(
    name="electrolytes",
    image="ml",
    prompt=_prompt,
    lab=Laboratory,
    regret=regret,
    measure="conductivity shortfall",
    unit="decades",
    levels=(
        _level(
            Anchors(0.347, 0.038),
            hosts=8,
            dopants=4,
            days=12,
            places=8,
            purse=1100,
            shelf=100,
            lead=2,
        ),
        _level(
            Anchors(0.293, 0.051),
            hosts=10,
            dopants=8,
            days=28,
            places=4,
            purse=2600,
            shelf=0,
            lead=6,
        ),
        _level(
            Anchors(0.294, 0.056),
            hosts=12,
            dopants=12,
            days=56,
            places=3,
            purse=4400,
            shelf=0,
            lead=12,
        ),
    ),
)
