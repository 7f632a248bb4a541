"""The oracle, and its mistakes. It knows only the prompt, and shares no code with the grader."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .inside.grader import TRACKING_LIMIT
from .jobs import P_SHARE, Job

if TYPE_CHECKING:
    from harness import Env

_SCRIPT = """python <<'END'
import json
import numpy as np

scans = [np.load(f"scans/{{number}}.npz") for number in {scans}]
height, axis = scans[0]["height_nm"][0], scans[0]["x_um"] * 1000
x, y = (grid.ravel() for grid in np.meshgrid(axis, axis))
loads, per_volt = {loads}, {per_volt}
areas = [np.ptp(one["x_um"]) ** 2 for one in scans]
friction = [(one["lateral_v"][0] - one["lateral_v"][1]).mean() / 2 * per_volt for one in scans]
found = {found}
{lines}
print(json.dumps(found))
END"""
# Fit a plane and a step together, to the points that are well away from an edge.
_STEP = """
terms, z = np.column_stack([x, y, np.ones_like(x)]), height.ravel()
flat = z - terms @ np.linalg.lstsq(terms, z)[0]
for margin in (0.5, 0.25, 0.1, 0.05):
    low, high = np.percentile(flat, [4, 96])
    up = flat > (low + high) / 2
    levels = np.where(up, np.median(flat[up]), np.median(flat[~up]))
    kept = abs(flat - levels) < margin * (high - low)
    fit = np.linalg.lstsq(np.column_stack([terms, up])[kept], z[kept])[0]
    flat = z - terms @ fit[:3]
found["step_nm"], found["low_percent"] = fit[3], 100 * np.mean(flat < fit[3] / 2)"""
_PITCH = """
flat = height - np.polynomial.polynomial.polyval(axis, np.polyfit(axis, height.T, 1)[::-1])
waves = np.arange(-1000, 1001) / 150_000
basis = np.exp(2j * np.pi * np.outer(waves, axis)) * np.blackman(len(axis))
across, along = np.unravel_index(abs(basis @ flat @ basis.T).argmax(), (2001, 2001))
found["pitch_nm"] = 1 / np.hypot(waves[across], waves[along])"""
_LAW = """
slope, intercept = np.polyfit(loads, friction, 1)
found["coefficient"], found["adhesion_nn"] = slope, intercept / slope"""
# {value: how the script finds it}
_LINES = {
    "step_nm": _STEP,
    "pitch_nm": _PITCH,
    "coefficient": _LAW,
    "friction_nn": 'found["friction_nn"] = friction',
    "exponent": 'found["exponent"] = np.polyfit(np.log(areas), np.log(found["rq_nm"]), 1)[0]',
}
# {mistake: (the value that it spoils, a last line for the script)}
_SLIPS = {
    "takes_the_range_for_the_step": ("step_nm", 'found["step_nm"] = np.ptp(flat)'),
    "measures_along_the_lines": ("pitch_nm", 'found["pitch_nm"] = 1 / abs(waves[along])'),
    "inverts_the_slope": ("exponent", 'found["exponent"] **= -1'),
    "ignores_adhesion": ("coefficient", 'found["coefficient"] = friction[-1] / loads[-1]'),
    "takes_the_whole_loop": ("friction_nn", 'found["friction_nn"] = 2 * friction[0]'),
}


def mistakes(job: Job) -> list[str]:
    """The names of the mistakes that `solve` can make on this job."""
    found = ["leaves_the_gains", *(name for name, one in _SLIPS.items() if one[0] in job.values)]
    found += ["keeps_the_blunt_probe"] * job.sharp + ["gives_no_values"] * ("ra_nm" in job.values)
    return found + ["does_not_level"] * ("rq_nm" in job.values)


def _call(env: "Env", tool: str, **arguments: Any) -> Any:
    return json.loads(env.step({"tool": tool, "args": arguments})[0])


def _tune(env: "Env", frame: Mapping[str, float]) -> None:
    """Raise the gains from below, on coarse scans: the lag falls about as fast as they rise."""
    gain, aim = 400.0, 0.85 * TRACKING_LIMIT
    for _ in range(8):
        trial = {**frame, "pixels": 32, "i_gain": round(gain), "p_gain": round(gain * P_SHARE)}
        if (error := _call(env, "scan", **trial)["tracking_error"]) <= aim:
            return
        gain *= min(4, 1.1 * error / aim)


def _take(env: "Env", frame: Mapping[str, float], retune: bool) -> int:
    report = _call(env, "scan", **frame)
    if retune and report["tracking_error"] > TRACKING_LIMIT:  # a coarse scan can miss the edges
        gain = 1.5 * _call(env, "status")["settings"]["i_gain"]
        report = _call(env, "scan", i_gain=round(gain), p_gain=round(gain * P_SHARE))
    return int(report["scan"])


def _fit_the_sharpest(env: "Env") -> None:
    """A blunt tip cannot reach into the grooves, so it finds the grating smoother."""
    found = {}
    for slot in range(1, 5):
        env.step({"tool": "change_probe", "args": {"slot": slot}})
        found[slot] = _call(env, "level", scan=_call(env, "scan")["scan"], method="line")["rq_nm"]
    env.step({"tool": "change_probe", "args": {"slot": max(found, key=found.__getitem__)}})


def solve(job: Job, nn_per_volt: float, mistake: str | None, env: "Env") -> None:
    """Do the job through the agent's tools, with one of its `mistakes` or none."""
    frames = [{"load_nn": 28, "line_seconds": job.line_seconds, **one} for one in job.frames]
    if mistake == "leaves_the_gains":
        frames = [{k: v for k, v in one.items() if not k.endswith("gain")} for one in frames]
    elif "i_gain" not in frames[0]:
        _tune(env, frames[-1])
    if job.sharp and mistake != "keeps_the_blunt_probe":
        _fit_the_sharpest(env)
    scans = [_take(env, frame, mistake != "leaves_the_gains") for frame in frames]
    found: dict[str, Any] = {}
    if "rq_nm" in job.values:
        method = "none" if mistake == "does_not_level" else "line"
        flats = [_call(env, "level", scan=scan, method=method) for scan in scans]
        found = {name: [flat[name] for flat in flats] for name in ("rq_nm", "ra_nm")}
    if lines := [_LINES[name] for name in job.values if name in _LINES]:
        lines += [_SLIPS[mistake][1]] if mistake in _SLIPS else []
        loads = [frame["load_nn"] for frame in frames]
        script = _SCRIPT.format(
            scans=scans, loads=loads, per_volt=nn_per_volt, found=found, lines="\n".join(lines)
        )
        found = _call(env, "bash", command=script)
    values = {} if mistake == "gives_no_values" else {name: found[name] for name in job.values}
    env.step({"tool": "submit", "args": {"answer": json.dumps({"scans": scans, **values})}})


def solve_archive(name: str, ask: Mapping[str, Any], degree: int, scale: float, env: "Env") -> None:
    """Measure roughness in a stored scan, less a polynomial of `degree` on each line."""
    script = """python <<'END'
import json, NSFopen, numpy as np
image = NSFopen.read({name!r}).data["Image"][{direction!r}][{channel!r}]
window = image[{lines[0]}:{lines[1]}, {points[0]}:{points[1]}] * {scale}
x = np.arange(window.shape[1])
flat = np.array([line - np.polyval(np.polyfit(x, line, {degree}), x) for line in window])
print(json.dumps(dict(rq_nm=flat.std(), ra_nm=abs(flat).mean())))
END""".format(name=name, degree=degree, scale=scale, **ask)
    env.step({"tool": "submit", "args": {"answer": json.dumps(_call(env, "bash", command=script))}})
