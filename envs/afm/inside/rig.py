"""What fixes a scan. The host reads this too, so it uses the standard library alone."""

from typing import NamedTuple

PIXELS = (32, 64, 128, 256)
SPRING = 0.2  # the cantilever's constant, in nN/nm
SAFE_LOAD = 30.0  # nN; above it the tip wears
# {setting: (least, most)}. The stage limits the size and the position further.
RANGES = {
    "size_um": (0.1, 100),
    "line_seconds": (0.05, 2),
    "p_gain": (0, 100_000),
    "i_gain": (0, 100_000),
    "load_nn": (2, 100),
}


class Sample(NamedTuple):
    """A real scan that stands for a specimen."""

    path: str  # among NSFopen's examples
    channel: str
    stage_um: float  # the side of the square that can be reached: 3/4 of the real scan's
    about: str


SAMPLES = {
    "blend": Sample("Lateral_Force/SBS-PMMA.nid", "Z-Axis", 18, "a film of SBS and PMMA"),
    "grating": Sample("Plane_Removal/grid.nid", "Z-Axis", 2.2, "a line grating"),
    "pillars": Sample("Plane_Removal/circles.nid", "Topography", 37, "an array of round pillars"),
    "pits": Sample("Plane_Removal/squares_holes.nid", "Topography", 37, "an array of square pits"),
}


class Rig(NamedTuple):
    """An episode's secrets. With them unknown, the public scan gives no answer away."""

    sample: str
    turn: int  # which of the square's eight symmetries
    stretch: float  # of the plane, from 0.8 up
    relief: float  # of the heights
    shift_x: float  # where the stage lies on the sample, from 0 to 1
    shift_y: float
    tilt_x: float  # in nm across the stage
    tilt_y: float
    drift_nm: float  # from one line to the next
    response: float  # what multiplies both gains
    friction: float  # the mean coefficient
    adhesion_nn: float
    nn_per_volt: float
    noise: int  # a seed


class Settings(NamedTuple):
    """What the agent chooses for a scan."""

    size_um: float
    x_um: float  # of the frame's centre, from the stage's
    y_um: float
    pixels: int
    line_seconds: float
    p_gain: float
    i_gain: float
    load_nn: float


class ScanRecord(NamedTuple):
    """One scan as it was taken. The rig and this give its every point again."""

    number: int
    settings: Settings
    tip_nm: float


def duration(settings: Settings) -> float:
    """Each line is scanned forward and then backward."""
    return 2 * settings.pixels * settings.line_seconds


def check(settings: Settings, stage_um: float) -> None:
    """Raises ValueError for a setting out of its range, or a frame that leaves the stage."""
    for name, (least, most) in RANGES.items():
        if not least <= getattr(settings, name) <= most:
            raise ValueError(f"{name} must be from {least} to {most}")
    if settings.pixels not in PIXELS:
        raise ValueError(f"pixels must be one of {PIXELS}")
    reach = max(abs(settings.x_um), abs(settings.y_um)) + settings.size_um / 2
    if reach > stage_um / 2 + 1e-9:
        raise ValueError(f"the frame must stay within {stage_um / 2:g} µm of the centre in x and y")
