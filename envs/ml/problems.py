"""What each task asks, and how a seed draws its database and its targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from . import formulas
from .inside.chemistry import counts_of, reduced
from .simulation import World

Entry = tuple[str, float]

_NONMETALS = ("H", "B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "As", "Se", "Br", "Te", "I")
_KJ_PER_MOL = 96.485  # in 1 eV
# Metals with neighbours in the table, from which their part can be inferred.
_WITHHELD = ("K", "Rb", "Ca", "Sr", "Y", "La", "Nd", "Zr", "Nb", "Mo", "Co", "Ni", "Pd", "Cd", "In")
# The range of the hidden unit. In eV/atom a good model's error is much the same for all seeds, so
# that an estimate of it would need no validation.
_SCALES = (0.2, 50)
SOURCES = ("alpha", "beta", "gamma", "delta")


class Family(NamedTuple):
    """The chemical systems that have any of some elements and none of others."""

    name: str
    any_of: Sequence[str] = ()
    none_of: Sequence[str] = ("O",)

    def has(self, system: str) -> bool:
        """Whether a system, such as Fe-O, belongs to it."""
        elements = set(system.split("-"))
        wanted = not self.any_of or not elements.isdisjoint(self.any_of)
        return wanted and elements.isdisjoint(self.none_of)


_OXIDES = Family("compounds of oxygen", ["O"], [])
_NITRIDES = Family("oxygen-free compounds of nitrogen", ["N"])
_SULFIDES = Family("oxygen-free compounds of sulfur", ["S"])
_FLUORIDES = Family("oxygen-free compounds of fluorine", ["F"])
_HALIDES = Family("oxygen-free compounds of chlorine, bromine or iodine", ["Cl", "Br", "I"])
_SELENIDES = Family("oxygen-free compounds of selenium or tellurium", ["Se", "Te"])
_ALLOYS = Family(f"intermetallics, with none of {', '.join(_NONMETALS)}", [], _NONMETALS)


@dataclass(frozen=True, eq=False)  # hashable, for a cache
class Problem:
    """One kind of task: its data, its metric and how good a prediction must be."""

    name: str
    families: Sequence[Family]  # the seed picks one
    share: float  # of the linear baseline's loss, that may remain: see benchmarks/ml_baselines.py
    metric: str = "mae"
    entries: int = 6000  # about how many of the family the database has, at most
    targets: int = 600  # at most
    allowance: int | None = None  # how many entries the agent may have
    estimate: bool = False  # whether it must also foresee its own error
    dirty: bool = False
    withheld: int = 0  # how many metals are in the targets, and not in the database


PROBLEMS = (
    Problem("oxides", [_OXIDES], 0.65, entries=10_000),
    Problem("nitrides", [_NITRIDES], 0.45),
    Problem("sulfides", [_SULFIDES], 0.7),
    Problem("intermetallics", [_ALLOYS], 0.5, entries=8000),
    Problem("few_labels", [_HALIDES], 0.85, allowance=600),
    Problem("mixed_sources", [_SELENIDES], 0.7, dirty=True),
    Problem("new_elements", [_HALIDES], 0.35, entries=4000, withheld=6),
    Problem("error_estimate", [_NITRIDES, _FLUORIDES], 0.65, estimate=True),
    Problem("intervals", [_HALIDES], 0.6, "interval_score", entries=4000),
    Problem("screening", [_ALLOYS], 0.15, "regret", targets=1500),
)
_OTHERS, _PER_SYSTEM = 3000, 3  # entries outside the family; compositions of one system


class Drawn(NamedTuple):
    """One instance's database, and its targets' hidden labels."""

    family: Family
    entries: list[Entry]
    rows: Sequence[tuple[str | float, ...]]  # the entries as the database gives them
    labels: dict[str, float]
    scale: float  # the energies' unit, in which 1 eV/atom is this much


def _compositions(crystals: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for formula in crystals:
        found.setdefault(reduced(formula), []).append(formula)
    return found


def _entries(systems: list[str], count: int, world: World, random: Random) -> list[Entry]:
    """A composition comes with all its polymorphs, so its lowest entry is its ground state."""
    found: list[Entry] = []
    known = formulas.systems("open")
    for system in random.sample(systems, len(systems) * 9 // 10):
        if len(found) >= count:
            break
        choices = list(_compositions(known[system]).values())
        for polymorphs in random.sample(choices, min(_PER_SYSTEM, len(choices))):
            found += zip(polymorphs, world.energies(polymorphs, random), strict=True)
    return found


def _label(crystals: list[str], world: World, random: Random) -> Entry:
    """One composition of a system, so that no crowded system rules the score."""
    formula = random.choice(list(_compositions(crystals)))
    return formula, world.energies([formula], random)[0]


def _spoiled(rows: list[Entry], random: Random) -> list[tuple[str | float, ...]]:
    """One source is right. The others have kJ/mol, the wrong sign, and eV per reduced formula."""
    sources, spoiled = random.sample(SOURCES, len(SOURCES)), list[tuple[str | float, ...]]()
    for formula, energy in rows:
        factors = (1, _KJ_PER_MOL, -1, sum(counts_of(formula).values()))
        fault = random.randrange(len(factors))
        value = -999.0 if random.random() < 0.03 else round(energy * factors[fault], 4)
        spoiled.append((formula, value, sources[fault]))
    return spoiled


def draw(problem: Problem, split: str, seed: int) -> Drawn:
    """The instance for a seed. No target's chemical system is in its database."""
    random = Random(f"{problem.name} {split} {seed}")
    family, new = random.choice(problem.families), random.sample(_WITHHELD, problem.withheld)
    familiar, sought = Family("", [], new), Family("", new, [])
    known: dict[bool, list[str]] = {True: [], False: []}
    for system in filter(familiar.has, formulas.systems("open")):
        known[family.has(system)].append(system)
    world = World(random)
    entries = _entries(known[True], problem.entries, world, random)
    # In one chemistry any compound is a good lesson, and an allowance could not be misspent.
    elsewhere = World(Random(f"others {split} {seed}"), alien=True) if problem.allowance else world
    entries += _entries(known[False], _OTHERS * (10 if problem.allowance else 1), elsewhere, random)
    random.shuffle(entries)
    hidden = formulas.systems(split)
    pool = [system for system in hidden if family.has(system) and sought.has(system)]
    chosen = random.sample(pool, min(problem.targets, len(pool) * 9 // 10))
    labels = dict(sorted(_label(hidden[system], world, random) for system in chosen))
    scale = 1.0
    if problem.estimate:
        scale = math.exp(random.uniform(*map(math.log, _SCALES)))
        entries = [(formula, round(energy * scale, 4)) for formula, energy in entries]
        labels = {formula: round(energy * scale, 4) for formula, energy in labels.items()}
    rows = _spoiled(entries, random) if problem.dirty else entries
    return Drawn(family, entries, rows, labels, scale)
