"""The tasks. Listing them reads no data: an instance gets its molecule when an episode starts."""

import dataclasses
import functools
import random
from collections.abc import Iterator, Sequence

from harness import Limits, Secret, Task

from . import library, oracle, records
from .inside import candidates, grader, instruments, masses
from .molecules import LEVELS, RESERVED, TRAINING

_TOOLS = (
    instruments.mass_spectrum,
    instruments.carbon_nmr,
    instruments.proton_nmr,
    instruments.hsqc,
    instruments.infrared,
    candidates.find_formulas,
    candidates.isotope_pattern,
    candidates.shift_ranges,
    candidates.predict_shifts,
    candidates.describe_structure,
)
_SAMPLE = f"""\
You have a pure sample of one unknown, neutral organic compound. It has no elements but these: \
{", ".join(masses.ELEMENTS)}. The tools give its spectra, and each says what in it is measured, \
derived or predicted."""
_ALIKE = "that the symmetry of the structural formula makes alike, ignoring stereochemistry"
_QUESTIONS = {
    "formula": "Find its molecular formula. Submit the formula alone, such as C2H6O.",
    "unsaturation": """\
Find its degree of unsaturation (double bond equivalents) from its formula, taking nitrogen as \
trivalent and sulfur as divalent. Submit the number alone.""",
    "carbon_environments": f"""\
How many carbon environments has it? Carbons {_ALIKE}, count as one. Submit the number alone.""",
    "proton_environments": f"""\
How many proton environments has it, OH, NH and SH included? Protons on the same atom count as \
one, even where their shifts differ. So do those on atoms {_ALIKE}. Signals that only overlap \
count separately. Submit the number alone.""",
    "hydrogens": """\
Count all its carbon atoms by the hydrogens that they carry. Submit a JSON object of counts with \
the keys "CH3", "CH2", "CH" and "C".""",
    "carbon_kinds": """\
Count all its carbon atoms by kind. Submit a JSON object of counts with the keys "carbonyl" (in \
any C=O), "aromatic", "unsaturated" (in any other double or triple bond) and "saturated".""",
    "fragments": f"""\
Find pieces of it. Submit a JSON list of up to {grader.MAX_FRAGMENTS} SMILES, each a valid \
molecule of at least {grader.MIN_FRAGMENT_ATOMS} heavy atoms. All must be substructures at once, \
sharing no atom, and together hold at least {grader.MIN_COVER:.0%} of the heavy atoms. \
Elements and bond types must match, and hydrogens are ignored. Keep an aromatic ring whole.""",
    "structure": """\
Identify the compound. Submit one SMILES and nothing else: a list or a mixture is wrong. \
Stereochemistry is ignored.""",
}
_UNOFFICIAL = "our own molecules, tools and grader: not comparable with Corral's scores"


def _task(name: str, level: int, step: str, pool: Sequence[int], after: Sequence[str] = ()) -> Task:
    listed = Task(
        id=name,
        prompt=f"{_SAMPLE}\n\n{_QUESTIONS[step]}",
        env="spectra",
        image="spectra",
        tools=(*_TOOLS, instruments.functional_groups) if level == 1 else _TOOLS,
        after=after,
        limits=Limits(steps=40, command_seconds=300, memory_mb=1024),
        labels={"level": level, "step": step},
        unofficial=_UNOFFICIAL,
        secret=Secret(
            grader=grader.grade,
            reference={"step": step, "pool": pool},
            # Only for the task's hash: what the predictor's table leaves out.
            state={"smiles": None, "record": None, "seed": None, "table": RESERVED},
            solution=functools.partial(oracle.play, oracle.RIGHT[step]),
            wrong={k: functools.partial(oracle.play, v) for k, v in oracle.WRONG[step].items()},
            exempt=["another_seeds_work"] if len(pool) == 1 else [],  # it has the same molecule
            imports=["rdkit.Chem"],
        ),
    )
    return dataclasses.replace(listed, instance=functools.partial(_instance, listed))


def _instance(listed: Task, seed: int) -> Task:
    """The seed sets the mass spectrum's errors and xTB's conformers, and draws from the pool."""
    wanted = listed.secret.reference
    record = records.read(random.Random(seed).choice(wanted["pool"]))
    smiles = record["smiles"]
    secret = dataclasses.replace(
        listed.secret,
        reference={"step": wanted["step"], "smiles": smiles},
        state={"smiles": smiles, "record": record, "seed": seed, "table": library.table()},
    )
    return dataclasses.replace(listed, secret=secret)


def load(split: str) -> Iterator[Task]:
    """The training pools, a level's molecules, or a chain of steps for each of them."""
    if split == "train":
        for level, pool in TRAINING.items():
            yield _task(f"spectra-{level}-train", level, "structure", pool)
        return
    level = int(split[-1])
    for place, number in enumerate(LEVELS[level], 1):
        name = f"spectra-{level}-{place:02d}"
        if split.startswith("level"):
            yield _task(name, level, "structure", [number])
        else:
            chain = [f"{name}-{step}" for step in _QUESTIONS]
            for index, step in enumerate(_QUESTIONS):
                yield _task(chain[index], level, step, [number], chain[:index])
