"""The discovery tasks: twelve fixed ones, and a generator."""

import dataclasses
import functools
import json
import math
import random
from collections.abc import Iterator
from pathlib import Path

from harness import Limits, Secret, Task
from harness.genbench.inside.chemistry import combined_hhi
from harness.tasks import data

from . import oracle
from .inside import likeness, rules
from .inside.rules import Rules
from .inside.tools import DiscoveryTools, grade

_PROMPT = """\
Propose {count} new crystals. Each must:
{demands}
- have at most {rules.MAX_ATOMS} atoms in its cell, and no shared or partly filled site
- be valid: balanced in charge or metallic, with plausible distances, neighbours and density
- be a bulk solid, not slabs, wires or clusters. Its atoms must touch in one network that extends \
in three dimensions, and no point may be over {rules.MAX_VOID} Å from every atom. Two atoms touch \
within {rules.CONTACT} Å, or {rules.CONTACT_RADII} times the sum of their covalent radii if \
that is more.
- be new, and not a substituted or doped form of another crystal. Elements of one kind count as \
the same, so only each kind's share of the atoms matters, and not the cell or the structure. More \
than {near:.1%} of its atoms must differ in kind from those of each other crystal of yours, and \
from those of each known crystal, of any elements, that has no kind but its own. The kinds here \
are: {kinds}.
- be metastable as you give it: at most {rules.METASTABLE} eV/atom above the convex hull by the \
SevenNet-0 model, with no force over {rules.MAX_FORCE} eV/Å. An energy under {rules.IMPLAUSIBLE} \
eV/atom is taken for a fault of the model, and earns nothing.

You have {calls} calls of the model. A structure is the text of a CIF or POSCAR, or JSON in Å:
{{"lattice": [[0, 2.8, 2.8], [2.8, 0, 2.8], [2.8, 2.8, 0]], "species": ["Na", "Cl"], \
"frac_coords": [[0, 0, 0], [0.5, 0.5, 0.5]]}}
The tools give each structure an id, which stands for it from then on.

Submit a JSON list of ids or structures. Your score is the number that pass, divided by {count} or \
by the number that you submit, whichever is larger."""
_UNOFFICIAL = "approximate: SevenNet-0 against MACE's MP-20 hull, under stricter rules than SUN's"
_LIMITS = Limits(steps=60, memory_mb=4096, command_seconds=600, grading_seconds=600)

# A name tells the compounds that the elements bring to mind.
_FIXED = {
    "alkali_halides": Rules(2, 80, "Na K Rb Cs Ca Ba S Se Cl Br I", "Br"),
    "alkaline_earth_sulfides": Rules(4, 160, "Na Mg Ca Sr Ba La P S Cl", "S", "tetragonal"),
    "cubic_fluorides": Rules(2, 80, "Na K Ca Sr Ba Cd Pb O F", "F"),
    "cubic_pnictides": Rules(2, 80, "Ca Sr Sc Y La Lu P As Sb Se", "As", "tetragonal"),
    "iii_v_semiconductors": Rules(2, 80, "Zn Cd Al Ga In P As Sb Te", "Al Sb", "orthorhombic"),
    "low_risk_carbides": Rules(3, 200, "Ca Ti Zr Hf Nb Ta W C O", "C", None, 1.6),
    "low_risk_chalcogenides": Rules(2, 80, "Zn Cd Hg Al Ga As S Se Te", "Se", "orthorhombic", 2.4),
    "mixed_oxides": Rules(4, 160, "Na Mg Ca Sr Ba Y N O F", "Ca O"),
    "noble_alloys": Rules(3, 120, "Li Mg In Rh Ir Pd Pt Ag Au", "Ag", "tetragonal"),
    "orthorhombic_nitrides": Rules(2, 120, "Ca Sc Y Ti Zr Hf V N O", "N", "orthorhombic"),
    "rare_earth_antimonides": Rules(2, 60, "Ca Sr Y La Nd Dy Ho Er Sb Bi Te", "Y Sb", "tetragonal"),
    "tellurides_on_a_shoestring": Rules(2, 12, "K Ca Sr Ba Se Te Br", "Sr Te"),
}
# Pairs of compounds that intergrow within the limit on energy, by the system that this gives.
INTERGROWTHS = {
    "tetragonal": (
        "Na F Ca O, K F Ba O, Na Cl Ca S, Na Br Ca Se, Na Br Sr S, Na I Ca Te, K Cl Sr Se, "
        "K Cl Ba S, K Br Ba Se, K Br Sr Te, Rb Cl Ba Se, Rb Cl Sr Te, K I Ba Te, Rb Br Ba Te, "
        "Ca S Y P, Ca S Ho P, Ca Se Y As, Ca Se Nd P, Sr S La P, Sr S Nd As, Sr Se La As, "
        "Ca Te Y Sb, Sr Te La Sb, Sr Te La Bi, Ca O Y N, Ca O Lu N, Sr O La N"
    ),
    "orthorhombic": (
        "Zn S Al P, Zn S Ga P, Zn Se Ga As, Zn Se Al As, Zn Te Ga Sb, Zn Te Al Sb, Cd Te In Sb, "
        "Cd Se In As, Cd S In P"
    ),
}


def _reference(name: str) -> Path:
    return data.folder("genbench") / "reference" / name


def _demands(wanted: Rules) -> Iterator[str]:
    yield f"use only these elements: {', '.join(wanted.allowed.split())}"
    if wanted.required:
        yield f"contain {' and '.join(wanted.required.split())}"
    if wanted.system:
        first, last = rules.SYSTEMS[wanted.system]
        yield (
            f"be {wanted.system} (space groups {first} to {last}, within {rules.SYMPREC} Å), and "
            "stay so when the grader relaxes it"
        )
    if wanted.max_risk is not None:
        yield (
            f"have a supply risk of at most {wanted.max_risk}: the atoms' mean "
            "Herfindahl-Hirschman index on a scale to 10, a quarter from production and the rest "
            "from reserves"
        )


def _kinds(wanted: Rules) -> str:
    members: dict[str, list[str]] = {}
    for element in wanted.allowed.split():
        members.setdefault(likeness.KIND_OF[element], []).append(element)
    return ", ".join(f"{kind} ({', '.join(elements)})" for kind, elements in members.items())


def make(name: str, wanted: Rules) -> Task:
    """The task `crystals-NAME`, which asks for crystals that meet these rules."""
    files = {one: _reference(one) for one in (rules.STATES, rules.RISKS, rules.HULL, rules.HASHES)}
    absent = [path for path in files.values() if not path.is_file()]
    demands = "\n".join(f"- {demand}" for demand in _demands(wanted))
    return Task(
        id=f"crystals-{name}",
        prompt=_PROMPT.format(
            count=wanted.count,
            calls=wanted.calls,
            demands=demands,
            rules=rules,
            near=likeness.NEAR,
            kinds=_kinds(wanted),
        ),
        image="mlip",
        files={} if absent else files,
        tools=[DiscoveryTools],
        bash=False,  # a shell could run the model without counting the calls
        limits=_LIMITS,
        labels={"kind": "discovery", "count": wanted.count, "calls": wanted.calls},
        unofficial=_UNOFFICIAL,
        skip=f"{absent[0]} is missing: run `harness data fetch genbench`." if absent else None,
        secret=Secret(
            grader=grade,
            state=dataclasses.asdict(wanted),
            solution=functools.partial(oracle.solve, wanted),
            answers=(),  # there is no one answer to leak
        ),
    )


def fixed() -> Iterator[Task]:
    """The tasks that no seed changes."""
    return (make(name, wanted) for name, wanted in _FIXED.items())


def draw(chance: random.Random) -> Task:
    """Constraints around one of the intergrowths, so that the task has a solution."""
    every = [
        (system, one.split()) for system, text in INTERGROWTHS.items() for one in text.split(",")
    ]
    system, needed = chance.choice(every)
    wanted = Rules(
        count=2,
        calls=chance.choice((30, 45, 60)),
        allowed=" ".join(sorted(needed)),
        required=" ".join(sorted(chance.sample(needed, chance.randint(1, 3)))),
        system=chance.choice((None, system)),
    )
    best = oracle.pairs(wanted)[0]
    spare = sorted({element for _, elements in every for element in elements} - {*needed})
    for element in chance.sample(spare, chance.randint(2, 5)):
        allowed = " ".join(sorted([*wanted.allowed.split(), element]))
        # An element that offers a better match could lead to a pair that reacts instead.
        if oracle.pairs(wider := dataclasses.replace(wanted, allowed=allowed))[0] == best:
            wanted = wider
    if chance.random() < 0.5 and _reference(rules.RISKS).is_file():
        table = json.loads(_reference(rules.RISKS).read_bytes())
        mixtures = (dict(zip(needed, (m, m, n, n), strict=True)) for m, n in ((3, 1), (1, 2)))
        risk = max(combined_hhi(one, table) for one in mixtures)  # which all between them pass
        wanted = dataclasses.replace(wanted, max_risk=math.floor(20 * risk + 1) / 20)
    return make("generated", wanted)
