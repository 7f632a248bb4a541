"""Tasks of one step, chains of them, and tasks that are drawn from a seed."""

import functools
import random
from collections.abc import Iterable, Iterator

from harness import Limits, Secret, Task, generated

from . import oracle
from .inside.grader import grade_ranking, grade_structure
from .inside.tools import TOOLS
from .jobs import CRYSTALS, METAL_SITES, METALS, Job
from .prompts import prompt

_UNOFFICIAL = "our own tasks and graders: not comparable with Corral's catalyst scores"
_100, _110, _111 = (1, 0, 0), (1, 1, 0), (1, 1, 1)

SINGLE = {
    "bulk_rutile": Job("bulk", CRYSTALS["TiO2"]),
    "slab_cuprite_110": Job("slab", CRYSTALS["Cu2O"], _110, thickness=10),
    "slab_platinum_211": Job("slab", CRYSTALS["Pt"], (2, 1, 1), thickness=10),
    "co2_on_silicon": Job("adsorb", CRYSTALS["Si"], _111, "CO2", "ontop", 2.0, ("Si", 3), 12),
    "co2_on_rutile": Job("adsorb", CRYSTALS["TiO2"], _110, "CO2", "ontop", 2.4, ("Ti", 5), 12),
    "co2_on_cuprite": Job("adsorb", CRYSTALS["Cu2O"], _111, "CO2", "ontop", 2.0, ("Cu", 1), 12),
    "water_on_magnesia": Job("adsorb", CRYSTALS["MgO"], _100, "H2O", "ontop", 2.2, ("Mg", 5)),
    "co_on_palladium": Job("adsorb", CRYSTALS["Pd"], _111, "CO", "hcp", 1.3),
    "hydroxyl_on_silver": Job("adsorb", CRYSTALS["Ag"], _110, "OH", "shortbridge", 1.6),
    "rank_oxygen_on_platinum": Job("rank", CRYSTALS["Pt"], _111, "O"),
    "rank_nitrogen_on_copper": Job("rank", CRYSTALS["Cu"], _110, "N"),
}
# {name: (its last step, the kinds of the steps before that)}
CHAINS = {
    "gold": (Job("adsorb", CRYSTALS["Au"], _100, "O", "best"), ("bulk", "slab", "rank")),
    "rutile": (
        Job("adsorb", CRYSTALS["TiO2"], _110, "NH3", "ontop", 2.2, ("Ti", 5), width=5.5),
        ("bulk", "slab"),
    ),
}


def make(name: str, job: Job) -> Task:
    """The task `catalyst-NAME` for a job, with its oracle and its wrong solutions."""
    wrong = {
        key: functools.partial(oracle.solve, other, slip=slip)
        for key, (other, slip) in oracle.mistakes(job).items()
    }
    return Task(
        id=f"catalyst-{name}",
        prompt=prompt(job),
        image="vasp",
        tools=TOOLS,
        after=job.after,
        limits=Limits(command_seconds=300, grading_seconds=300, output_bytes=64_000),
        labels={"kind": job.kind},
        unofficial=_UNOFFICIAL,
        secret=Secret(
            grader=grade_ranking if job.kind == "rank" else grade_structure,
            reference=job.reference(),
            solution=functools.partial(oracle.solve, job),
            wrong=wrong,
            answers=None if job.kind == "rank" else (),  # no one text is the right structure
        ),
    )


def _chain(name: str, last: Job, kinds: tuple[str, ...]) -> Iterator[Task]:
    ids: dict[str, str] = {}
    for kind in (*kinds, last.kind):
        after = tuple(one for key, one in ids.items() if key != "bulk" or kind == "slab")
        job = last._replace(kind=kind, after=after, passed_on=kind != last.kind)
        if kind in ("bulk", "slab"):
            job = job._replace(molecule="", site="")
        yield (task := make(f"chain_{name}_{len(ids) + 1}_{kind}", job))
        ids[kind] = task.id


def draw(kind: str, chance: random.Random) -> Job:
    """On a metal, or on a fixed task's surface. The lattice is scaled by up to 3%."""
    metal, miller = CRYSTALS[chance.choice(list(METALS))], chance.choice(list(METAL_SITES))
    job = Job(kind, metal, miller, chance.choice("CNO"))
    if kind == "adsorb":
        job = job._replace(site=chance.choice(METAL_SITES[miller]))
        if chance.random() < 0.4:
            job = chance.choice([one for one in SINGLE.values() if one.atom])
        molecule, height = chance.choice(["CO", "OH", "CO2", "H2O", "NH3"]), chance.randint(18, 26)
        sizes = [chance.randint(*one) for one in ((6, 12), (10, 18), (5, 9))]
        job = job._replace(molecule=molecule, height=height / 10)
        job = job._replace(thickness=sizes[0], vacuum=sizes[1], width=sizes[2])
    scale, crystal = chance.uniform(0.97, 1.03), job.crystal
    crystal = crystal._replace(a=round(crystal.a * scale, 3), c=round(crystal.c * scale, 3))
    return job._replace(crystal=crystal)


def _drawn(kind: str, chance: random.Random) -> Task:
    return make(kind, draw(kind, chance))


def load(split: str) -> Iterable[Task]:
    """The single tasks, the chains, or the generated tasks of any other split."""
    if split == "single":
        return [make(name, job) for name, job in SINGLE.items()]
    if split == "chained":
        return [task for name, chain in CHAINS.items() for task in _chain(name, *chain)]
    return [generated(functools.partial(_drawn, kind), split) for kind in ("adsorb", "rank")]
