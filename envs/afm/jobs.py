"""What each task asks of the instrument, drawn from a seed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from .inside.grader import SHARP_NM
from .inside.rig import SAMPLES, Rig

TUNED = 3500  # an integral gain, times the rig's response, that neither lags nor rings
P_SHARE = 0.2  # a proportional gain that suits it, as a share
_RELIEF_NM = {"blend": 11, "grating": 17, "pillars": 160, "pits": 150}  # about their Rq

_ROUGHNESS = (
    "Take roughness from the forward height, after subtracting from each line its own "
    "least-squares straight line."
)
_FRICTION = (
    "Friction is half the width of the lateral signal's loop, averaged over the frame. "
    "The lever gives {:g} nN for each volt."
)


@dataclass(frozen=True)
class Job:
    """The scans that a task asks for, and the values to report from them."""

    question: str
    frames: Sequence[Mapping[str, float]]  # the settings that each scan must have
    values: Sequence[str]
    line_seconds: float  # the most
    ringing: bool = False  # whether the gains start too high, instead of too low
    sharp: bool = False  # whether it needs the one sharp probe


def draw_rig(sample: str, random: Random) -> Rig:
    """An episode's hidden instrument, with this sample on its stage."""

    def tilt() -> float:
        return random.choice((-1, 1)) * random.uniform(4, 7) * _RELIEF_NM[sample]

    return Rig(
        sample=sample,
        turn=random.randrange(8),
        stretch=random.uniform(0.9, 1.3),
        relief=math.exp(random.uniform(-0.4, 0.4)),
        shift_x=random.random(),
        shift_y=random.random(),
        tilt_x=tilt(),
        tilt_y=tilt(),
        drift_nm=0.5,
        response=math.exp(random.uniform(math.log(0.15), math.log(6))),
        friction=random.uniform(0.15, 0.6),
        adhesion_nn=random.uniform(6, 20),
        nn_per_volt=round(random.uniform(40, 160), 1),
        noise=random.getrandbits(63),
    )


def _frame(rig: Rig, random: Random, size: float, pixels: int = 128) -> dict[str, float]:
    room = math.floor((SAMPLES[rig.sample].stage_um - size) / 2 * 10)
    x, y = (random.randint(-room, room) / 10 for _ in "xy")
    return {"size_um": size, "x_um": x, "y_um": y, "pixels": pixels}


def protocol(rig: Rig, random: Random) -> Job:
    """Take three scans with given gains and load, and give each one's Rq."""
    gain = round(TUNED / rig.response, -1)
    fixed = {"p_gain": round(gain * P_SHARE), "i_gain": gain, "load_nn": random.randint(12, 28)}
    frames = [_frame(rig, random, 8, 64) | fixed for _ in range(3)]
    question = f"Follow the protocol below, and give the Rq of each scan. {_ROUGHNESS}"
    return Job(question, frames, ["rq_nm"], 1)


def roughness(rig: Rig, random: Random) -> Job:
    """Tune gains that start too low, and measure Rq and Ra."""
    question = f"Tune the feedback, and measure Rq and Ra. {_ROUGHNESS}"
    return Job(question, [_frame(rig, random, random.randint(8, 10))], ["rq_nm", "ra_nm"], 1)


def ringing(rig: Rig, random: Random) -> Job:
    """Tune gains that start too high, and measure Rq."""
    question = f"The last images were streaked. Mend that, and measure Rq. {_ROUGHNESS}"
    return Job(question, [_frame(rig, random, 1.8)], ["rq_nm"], 0.5, ringing=True)


def scaling(rig: Rig, random: Random) -> Job:
    """Find how Rq grows with the area, from four sizes of scan."""
    widest = _frame(rig, random, 12, 64)
    question = (
        "Find how roughness grows with the area scanned: give each scan's Rq, and the exponent "
        f"of a least-squares line through log Rq against log area. {_ROUGHNESS}"
    )
    frames = [widest | {"size_um": size} for size in (1.5, 3, 6, 12)]
    return Job(question, frames, ["rq_nm", "exponent"], 1.2, ringing=random.random() < 0.5)


def pitch(rig: Rig, random: Random) -> Job:
    """Measure a grating's period."""
    question = "Measure the grating's period, at right angles to its lines."
    return Job(question, [_frame(rig, random, 2)], ["pitch_nm"], 0.6, random.random() < 0.5)


def probe(rig: Rig, random: Random) -> Job:
    """Find the one sharp probe, and measure Rq with it."""
    question = (
        "Only one of the four probes is still sharp. Find it, and measure Rq with a tip whose "
        f"radius is under {SHARP_NM} nm. {_ROUGHNESS}"
    )
    return Job(question, [_frame(rig, random, 1.6)], ["rq_nm"], 0.5, sharp=True)


def step_height(rig: Rig, random: Random) -> Job:
    """Measure the height of pillars."""
    question = "Measure how far the pillars' flat tops stand above the floor."
    return Job(question, [_frame(rig, random, 28)], ["step_nm"], 0.8, random.random() < 0.5)


def pits(rig: Rig, random: Random) -> Job:
    """Measure the depth of pits, and their share of the frame."""
    question = (
        "Measure the pits' depth (step_nm), from the flat surface to their flat bottoms, and the "
        "percentage of the frame that lies below half that depth in the forward height."
    )
    return Job(question, [_frame(rig, random, 28)], ["step_nm", "low_percent"], 0.8)


def friction(rig: Rig, random: Random) -> Job:
    """Measure the mean friction force at one load."""
    frame = _frame(rig, random, 10) | {"load_nn": random.randint(12, 28)}
    question = f"Measure the mean friction force. {_FRICTION.format(rig.nn_per_volt)}"
    return Job(question, [frame], ["friction_nn"], 1, random.random() < 0.5)


def friction_law(rig: Rig, random: Random) -> Job:
    """Fit the friction coefficient and the adhesion to three loads."""
    frame = _frame(rig, random, 8, 64)
    frames = [frame | {"load_nn": load + random.randint(0, 4)} for load in (10, 18, 26)]
    question = "Fit friction = coefficient x (load + adhesion) to three loads. " + _FRICTION.format(
        rig.nn_per_volt
    )
    return Job(question, frames, ["coefficient", "adhesion_nn"], 0.8)


# {how to draw the job: its sample}
JOBS: dict[Callable[[Rig, Random], Job], str] = {
    protocol: "blend",
    roughness: "blend",
    ringing: "grating",
    scaling: "blend",
    pitch: "grating",
    probe: "grating",
    step_height: "pillars",
    pits: "pits",
    friction: "blend",
    friction_law: "blend",
}
