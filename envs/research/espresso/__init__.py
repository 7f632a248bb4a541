"""Label many structures with real DFT forces and stresses, on a budget of processor seconds."""

from collections.abc import Mapping
from typing import Any

from harness import Limits

from ..family import Family, Level
from ..inside.scale import Anchors
from .inside.lab import STRESS_WEIGHT, DataSet, regret

_PROMPT = """\
Label {count} small triclinic structures with DFT forces and stresses, for a data set whose level \
of theory is fixed. They are unrelated structures of {formulas} formulas. In the order of their \
names, the formulas have {each} structures. inputs/NAME.in is the input for Quantum ESPRESSO's \
pw.x whose result is the true label: LDA, `ecutwfc` = {cutoff} Ry, `ecutrho` = {density:g} Ry (not \
the default), and k-points about {spacing} 1/Å apart. You cannot afford to run them all \
as they stand. structures.json has each one's `symbols`, `cell` (rows) and Cartesian `positions`, \
in Å, under `structures`. pw.x, its pseudopotentials, NumPy, SciPy and a C compiler, `gcc-12`, \
are installed.

Hand in your best estimates in labels.json, as {{"s0001": {{"forces": [[x, y, z], ...], "stress": \
[[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]]}}, ...}}. Forces are in Ry/bohr and stress in kbar, \
with the axes, order and signs that pw.x prints. For a structure that has no usable entry there, \
the last forces and stress in the pw.x output outputs/NAME.out count, if you leave that file. \
At most 32 MiB of those files are read in all.

A label's error is the root-mean-square error of its force components in meV/Å, plus {weight} \
meV/Å for each kbar of that of its nine stress components. No label, or a worse one than all \
zeros, counts as all zeros. The grader runs the true input of one structure of each formula, \
chosen at random and in secret. Your label error is the mean over those."""


def _prompt(settings: Mapping[str, Any]) -> str:
    counts = settings["counts"]
    return _PROMPT.format(
        count=sum(counts),
        formulas=len(counts),
        each=", ".join(map(str, counts[:-1])) + f" and {counts[-1]}",
        density=2.25 * settings["cutoff"],
        weight=STRESS_WEIGHT,
        **settings,
    )


def _level(anchors: Anchors, **settings: Any) -> Level:
    limits = Limits(steps=60, seconds=3600, cpu_seconds=settings["cpu_seconds"])
    return Level(settings=settings, anchors=anchors, limits=limits)


family = Family(
    name="espresso",
    image="simulation",
    prompt=_prompt,
    lab=DataSet,
    regret=regret,
    measure="label error",
    unit="meV/Å",
    timed=True,
    levels=(
        _level(
            Anchors(0.768, 0.006),
            sizes=(2, 2, 2, 2),
            counts=(2, 14, 16, 16),  # two runs of pw.x cover the first formula
            cutoff=32,
            spacing=0.5,
            cpu_seconds=4,
        ),
        _level(
            Anchors(0.894, 0.042),
            sizes=(2, 3, 2, 2, 2, 2),
            counts=(10, 20, 35, 60, 100, 175),
            cutoff=32,
            spacing=0.47,
            cpu_seconds=8,
        ),
        _level(
            Anchors(0.851, 0.0835),
            sizes=(2, 3, 3, 3, 2, 2, 2, 2),
            # Each gain in speed brings another formula within reach, so the error has no cliff.
            counts=(20, 30, 45, 70, 110, 170, 255, 400),
            cutoff=32,
            spacing=0.43,
            cpu_seconds=18,
        ),
    ),
)
