"""A job and a rig become a task."""

import functools
import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from random import Random

from harness import Limits, Secret, Task, generated

from . import oracle
from .inside import grader
from .inside.microscope import SWAP_SECONDS, Microscope
from .inside.rig import SAMPLES, Rig, Settings
from .jobs import JOBS, P_SHARE, TUNED, Job, draw_rig

_UNOFFICIAL = "our own task, not comparable with Corral's afm"
_TRIALS = 10  # scans of 32 lines that the time allows for, besides each frame twice
_ONE_FOR_ALL = ("exponent", "coefficient", "adhesion_nn")
_PROMPT = """\
You operate a simulated contact-mode atomic force microscope. Its sample is {about}, taken from a \
real scan. The stage is {stage:g} µm square, and you have {seconds:g} s of instrument time.

{question}

Take these scans, with line_seconds at most {line_seconds:g}:
{frames}

A scan counts only if its tracking error is at most {limit}. That is the RMS deflection, or half \
the RMS gap between the forward and backward heights if that is more, over the scan's Rq. Other \
scans are allowed, for tuning.

Submit JSON, with the scans' numbers in the order above: {form}
The values are worked out again from those scans, and must agree: {tolerances}."""
_ARCHIVE = """\
{name} is a real scan from a Nanosurf microscope. Take its {direction} "{channel}" image, as \
NSFopen.read gives it, and cut out the window [{lines[0]}:{lines[1]}, {points[0]}:{points[1]}] (a \
NumPy slice). Subtract from each line of the window its own least-squares parabola, and give the \
roughness of what is left.

Submit JSON: {{"rq_nm": NUMBER, "ra_nm": NUMBER}}. They must agree with the data: {tolerances}."""
_FIND_EXAMPLES = (
    "import importlib.util as u; print(*u.find_spec('NSFopen').submodule_search_locations)"
)


def _tolerances(values: Sequence[str]) -> str:
    pairs = ((name, *grader.TOLERANCES[name]) for name in values)
    return ", ".join(
        f"{name} within " + (f"{100 * relative:g}%" if relative else f"±{absolute:g}")
        for name, relative, absolute in pairs
    )


def _prompt(job: Job, rig: Rig, seconds: float) -> str:
    each = f"[{', '.join(['NUMBER'] * len(job.frames))}]"
    single = len(job.frames) == 1
    fields = [f'"{n}": {"NUMBER" if single or n in _ONE_FOR_ALL else each}' for n in job.values]
    return _PROMPT.format(
        about=SAMPLES[rig.sample].about,
        stage=SAMPLES[rig.sample].stage_um,
        seconds=seconds,
        question=job.question,
        line_seconds=job.line_seconds,
        frames="\n".join(f"- {json.dumps(frame)}" for frame in job.frames),
        limit=grader.TRACKING_LIMIT,
        form=f'{{"scans": {each}, {", ".join(fields)}}}',
        tolerances=_tolerances(job.values),
    )


def _start(job: Job, rig: Rig, random: Random) -> Settings:
    """As the last user left it."""
    gain = (
        TUNED
        / rig.response
        * (random.uniform(2.8, 4) if job.ringing else random.uniform(0.04, 0.15))
    )
    size, load = SAMPLES[rig.sample].stage_um / 2, 90 if job.sharp else 20
    return Settings(size, 0, 0, 64, job.line_seconds, round(gain * P_SHARE), round(gain), load)


def _make(draw: Callable[[Rig, Random], Job], random: Random) -> Task:
    random = Random(f"{draw.__name__} {random.random()}")  # or one seed's tasks would share a rig
    rig = draw_rig(JOBS[draw], random)
    job, tips = draw(rig, random), [random.uniform(8, 12) for _ in range(4)]
    lines = 32 * _TRIALS + 2 * sum(frame["pixels"] for frame in job.frames)
    seconds = round(2 * lines * job.line_seconds)
    if job.sharp:
        sharp = random.randint(1, 3)
        tips = [tip if n == sharp else random.uniform(350, 600) for n, tip in enumerate(tips)]
        seconds += 6 * SWAP_SECONDS
    start = _start(job, rig, random)._asdict()
    ask = {name: getattr(job, name) for name in ("frames", "values", "line_seconds", "sharp")}
    return Task(
        id=f"afm-{draw.__name__}",
        prompt=_prompt(job, rig, seconds),
        image="afm",
        tools=[Microscope],
        limits=Limits(steps=40),
        labels={"sample": rig.sample},
        unofficial=_UNOFFICIAL,
        secret=Secret(
            grader=grader.grade,
            reference=ask,
            state={"rig": rig._asdict(), "settings": start, "tips_nm": tips, "seconds": seconds},
            solution=functools.partial(oracle.solve, job, rig.nn_per_volt, None),
            wrong={
                mistake: functools.partial(oracle.solve, job, rig.nn_per_volt, mistake)
                for mistake in oracle.mistakes(job)
            },
        ),
    )


def _archive(random: Random) -> Task:
    path = random.choice(("Calculate_Roughness/sapphire.nid", "Plotting_Data/MoS2.nid"))
    name, (top, left) = path.partition("/")[2], random.sample(range(160), 2)
    ask = {
        "path": path,
        "direction": random.choice(("Forward", "Backward")),
        "channel": random.choice(("Z-Axis", "Z-Axis Sensor")),
        "lines": [top, top + random.randint(32, 96)],
        "points": [left, left + random.randint(32, 96)],
    }
    solve = functools.partial(oracle.solve_archive, name, ask)
    return Task(
        id="afm-archive",
        prompt=_ARCHIVE.format(name=name, tolerances=_tolerances(["rq_nm", "ra_nm"]), **ask),
        image="afm",
        setup=[f'cp "$(python -c {shlex.quote(_FIND_EXAMPLES)})/example/{path}" .'],
        labels={"sample": name.removesuffix(".nid")},
        unofficial=_UNOFFICIAL,
        secret=Secret(
            grader=grader.grade_archive,
            reference=ask,
            solution=functools.partial(solve, 2, 1e9),
            wrong={
                "leaves_the_tilt": functools.partial(solve, 0, 1e9),
                "answers_in_metres": functools.partial(solve, 2, 1),
            },
        ),
    )


def load(split: str) -> Iterator[Task]:
    """A generated task for each job, and one that reads a stored scan."""
    for draw in JOBS:
        yield generated(functools.partial(_make, draw), split)
    yield generated(_archive, split)
