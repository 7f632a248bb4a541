"""A contact-mode microscope over a real scan: the tip's shape, a feedback loop, drift and noise.

Arrays are [line, point], with y rising from line to line and x along a line. Heights are in nm.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .rig import SAMPLES, SPRING, Rig, ScanRecord, Settings

Array = NDArray[np.float64]

_TICK = 0.0005  # seconds between the controller's updates
_DELAY = 2  # ticks before it sees a deflection
_PIEZO = 0.25  # the share of its way to the command that the piezo goes in a tick
_P_UNIT, _I_UNIT = 0.001, 0.2  # a gain of 1, as a ratio and in 1/s
_INPUT_NM, _NOISE_NM = 300.0, 0.05  # the most deflection that the controller takes in; its noise
_LATERAL_NOISE_NN = 0.2
_LOOP_SHIFT = 5  # points by which the real friction scan's two directions are out of step


class Surface(NamedTuple):
    """A sample's true heights in nm, on a square grid."""

    heights: Array
    grip: Array  # the local friction coefficient, over its mean
    spacing_um: float


class Frame(NamedTuple):
    """Each is [forward, backward], both with x rising."""

    height_nm: Array
    deflection_nm: Array  # less the setpoint: what the feedback failed to follow
    lateral_v: Array


def read_example(path: str) -> tuple[Any, float]:
    """A real scan's channels, and its width in µm."""
    import NSFopen

    scan = NSFopen.read(str(NSFopen.example_path() / path))
    return scan.data["Image"], scan.param["X"]["range"][0] * 1e6


@functools.cache
def surface(sample: str) -> Surface:
    """One of SAMPLES, from its real scan with the tilt removed."""
    image, width = read_example(SAMPLES[sample].path)
    heights = np.array(image["Forward"][SAMPLES[sample].channel]) * 1e9
    spacing, grip = width / len(heights), np.ones_like(heights)
    if sample == "blend":
        forward, backward = (
            np.array(image[way]["Friction force"]) for way in ("Forward", "Backward")
        )
        loop = (backward[:, :-_LOOP_SHIFT] - forward[:, _LOOP_SHIFT:])[:246, :246]
        # The last lines hold a jump of the real instrument's, and the others its drift.
        heights, grip = heights[:246, _LOOP_SHIFT:251], loop / loop.mean()
        heights = heights - np.median(heights, axis=1, keepdims=True)
    return Surface(heights - plane(heights), grip, spacing)


def plane(heights: Array, where: Any = ...) -> Array:
    """The least-squares plane through all the points, or through those of a mask."""
    terms = np.stack([*np.indices(heights.shape), np.ones(heights.shape)], axis=-1)
    fit = np.linalg.lstsq(terms[where].reshape(-1, 3), heights[where].ravel(), rcond=None)[0]
    return np.asarray(terms @ fit)


def dilated(heights: Array, spacing_nm: float, radius_nm: float) -> Array:
    """Where the apex of a parabolic tip rests. A parabola lets each axis be done in turn."""
    reach = int(np.sqrt(2 * radius_nm * np.ptp(heights)) / spacing_nm)
    for _ in "xy":
        rested = heights.copy()
        for step in range(1, min(reach + 1, heights.shape[1])):
            lowered = heights - (step * spacing_nm) ** 2 / (2 * radius_nm)
            np.maximum(rested[:, step:], lowered[:, :-step], out=rested[:, step:])
            np.maximum(rested[:, :-step], lowered[:, step:], out=rested[:, :-step])
        heights = rested.T
    return heights


def _between(values: Array, places: Array) -> Array:
    """Rows at fractional indices."""
    low = np.clip(places.astype(int), 0, len(values) - 2)
    share = (places - low)[:, None]
    return np.asarray(values[low] * (1 - share) + values[low + 1] * share)


def _paths(rig: Rig, record: ScanRecord, ticks: int) -> tuple[Array, Array]:
    """The height and the grip under the tip, as [tick, line]."""
    real, settings, stage = surface(rig.sample), record.settings, SAMPLES[rig.sample].stage_um
    spacing = real.spacing_um * rig.stretch
    heights, grip = (np.rot90(one.T if rig.turn > 3 else one, rig.turn) for one in real[:2])
    heights = dilated(heights * rig.relief, spacing * 1000, record.tip_nm)
    spare = (len(heights) - 1) * spacing - stage
    x = settings.x_um + stage / 2 + np.linspace(-0.5, 0.5, ticks) * settings.size_um
    y = settings.y_um + stage / 2 + np.linspace(-0.5, 0.5, settings.pixels) * settings.size_um
    columns, rows = (x + spare * rig.shift_x) / spacing, (y + spare * rig.shift_y) / spacing
    heights, grip = (_between(_between(one, rows).T, columns) for one in (heights, grip))
    return heights + (rig.tilt_x * x[:, None] + rig.tilt_y * y) / stage, grip


def follow(path: Array, noise: NDArray[Any], settings: Settings, response: float) -> Array:
    """The piezo's height at each tick under a PI controller. It starts each line at rest."""
    p, i = settings.p_gain * _P_UNIT * response, settings.i_gain * _I_UNIT * response * _TICK
    lifted = -settings.load_nn / SPRING  # off the surface, the lever cannot tell how far off it is
    heights, integral = np.empty_like(path), path[0].copy()
    height, seen = integral.copy(), [np.zeros_like(integral)] * _DELAY
    for tick, ground in enumerate(path):
        heights[tick] = height
        seen.append(np.minimum(np.maximum(ground - height, lifted), _INPUT_NM) + noise[tick])
        error = seen.pop(0)
        integral += i * error
        height += _PIEZO * (integral + p * error - height)
    return heights


@functools.lru_cache(maxsize=8)
def acquire(rig: Rig, record: ScanRecord) -> Frame:
    """The frame that this scan gave. The same arguments always give the same frame."""
    settings, chance = record.settings, np.random.default_rng([rig.noise, record.number])
    pixels = settings.pixels
    ticks = max(pixels, round(settings.line_seconds / _TICK))
    path, grip = _paths(rig, record, ticks)
    both = np.stack([path, path[::-1]], axis=1)
    noise = chance.standard_normal(both.shape, np.float32) * _NOISE_NM
    piezo = follow(both, noise, settings, rig.response)
    piezo[:, 1] = piezo[::-1, 1].copy()

    at = np.linspace(0, ticks - 1, pixels).round().astype(int)
    height = piezo[at].transpose(1, 2, 0)
    deflection = np.maximum(path[at].T - height, -settings.load_nn / SPRING)
    force = settings.load_nn + SPRING * deflection
    drag = rig.friction * grip[at].T * (force + rig.adhesion_nn) * (force > 1e-9)
    # A slope twists the lever the same way in both directions, and friction in opposite ways.
    slope = np.gradient(path[at].T, settings.size_um * 1000 / (pixels - 1), axis=1)
    lateral = drag * np.array([1, -1])[:, None, None] + force * slope
    lateral += chance.normal(0, _LATERAL_NOISE_NN, lateral.shape)
    drift = chance.normal(0, rig.drift_nm, pixels).cumsum()[:, None]
    offset_v = np.random.default_rng(rig.noise).uniform(0.3, 0.9)
    return Frame(
        height + drift,
        deflection + noise[at].transpose(1, 2, 0),
        lateral / rig.nn_per_volt + offset_v,
    )
