"""Every value is worked out again from the scans that the instrument took. No file is read."""

import math
from typing import Any

from harness import Submission, Verdict

from ...common.inside import texts
from .microscope import Microscope
from .rig import Rig, ScanRecord

TRACKING_LIMIT = 0.125
SHARP_NM = 30
# {quantity: (relative, absolute)}
TOLERANCES = {
    "rq_nm": (0.01, 0),
    "ra_nm": (0.01, 0),
    "step_nm": (0.025, 0),
    "low_percent": (0, 1),
    "pitch_nm": (0.02, 0),
    "friction_nn": (0.01, 0),
    "coefficient": (0.02, 0),
    "adhesion_nn": (0.05, 0),
    "exponent": (0, 0.005),
}
_UNITS = {"nm": "nm", "nn": "nN", "percent": "%"}  # by the end of a quantity's name


def read_answer(answer: str | None) -> dict[str, list[Any]]:
    """A JSON object, with each value as a list. ValueError says what is wrong."""
    given = texts.document_in(answer, dict)
    return {k.lower(): v if isinstance(v, list) else [v] for k, v in given.items()}


def _scan_number(given: Any) -> Any:
    """5.0 and "5" are 5. The instrument refuses whatever is no whole number."""
    number = texts.value_in(given)
    return int(number) if number.is_integer() else number


def _close(name: str, given: Any, true: float) -> bool:
    relative, absolute = TOLERANCES[name]
    try:
        found = texts.value_in(given, _UNITS.get(name.rpartition("_")[2]))
    except ValueError:
        return False
    return abs(found - true) <= relative * abs(true) + absolute


def compare(given: dict[str, list[Any]], true: dict[str, list[float]]) -> Verdict:
    """All or nothing, since one value of several may be guessed."""
    wrong = [
        name
        for name, values in true.items()
        if len(given.get(name, ())) != len(values)
        or not all(_close(name, *pair) for pair in zip(given[name], values, strict=True))
    ]
    reason = f"wrong or missing: {', '.join(wrong)}" if wrong else "they agree with the data"
    return Verdict("values", not wrong, reason, true)


def _flaw(rig: Rig, record: ScanRecord, frame: dict[str, float], ask: Any) -> str | None:
    from . import analysis, physics

    for name, value in frame.items():
        if not math.isclose(getattr(record.settings, name), value, rel_tol=1e-4, abs_tol=1e-4):
            return f"its {name} is not {value:g}"
    if record.settings.line_seconds > ask["line_seconds"]:
        return f"its lines take over {ask['line_seconds']:g} s"
    if analysis.tracking_error(physics.acquire(rig, record)) > TRACKING_LIMIT:
        return f"its tracking error is over {TRACKING_LIMIT}"
    return "its tip was blunt" if ask["sharp"] and record.tip_nm > SHARP_NM else None


def measure(name: str, rig: Rig, records: list[ScanRecord]) -> list[float]:
    """One value for each scan, or one for a fit through them all."""
    import numpy as np

    from . import analysis, physics

    if name == "exponent":
        areas = [one.settings.size_um**2 for one in records]
        return [float(np.polyfit(np.log(areas), np.log(measure("rq_nm", rig, records)), 1)[0])]
    if name in ("coefficient", "adhesion_nn"):
        loads = [one.settings.load_nn for one in records]
        slope, intercept = np.polyfit(loads, measure("friction_nn", rig, records), 1)
        return [float(slope if name == "coefficient" else intercept / slope)]
    frames = [(physics.acquire(rig, one), one.settings.size_um) for one in records]
    if name == "friction_nn":
        return [analysis.friction_v(frame) * rig.nn_per_volt for frame, _ in frames]
    if name == "pitch_nm":
        return [analysis.pitch(frame.height_nm[0], size * 1000) for frame, size in frames]
    if name in ("step_nm", "low_percent"):
        found = [analysis.terraces(frame.height_nm[0]) for frame, _ in frames]
        return [step if name == "step_nm" else 100 * low for step, low in found]
    return [analysis.roughness(frame.height_nm[0])[name] for frame, _ in frames]


def grade(submission: Submission, ask: Any) -> list[Verdict]:
    """The answer must name scans that meet `ask`, and give the values that follow from them."""
    scope = submission.toolkit(Microscope)
    try:
        # A killed tool comes back as it was before the call, its time unspent and its file written.
        if sum(action["tool"] == "scan" for action in submission.actions) != scope.calls:
            raise ValueError("a scan was cut short, so the instrument's log has a gap")
        given = read_answer(submission.answer)
        if len(given.get("scans", ())) != len(ask["frames"]):
            raise ValueError(f"`scans` must list {len(ask['frames'])}")
        records = [scope.record(_scan_number(one)) for one in given["scans"]]
    except ValueError as error:
        return [Verdict("scans", False, str(error))]
    for record, frame in zip(records, ask["frames"], strict=True):
        if flaw := _flaw(scope.rig, record, frame, ask):
            return [Verdict("scans", False, f"scan {record.number} does not count: {flaw}")]
    taken = [one.settings._asdict() | {"tip_nm": one.tip_nm} for one in records]
    return [
        Verdict("scans", True, "they are as asked, and track the surface", taken, axis="grounding"),
        compare(given, {name: measure(name, scope.rig, records) for name in ask["values"]}),
    ]


def grade_archive(submission: Submission, ask: Any) -> Verdict:
    """From the package's own copy of the file, which the agent cannot change."""
    try:
        given = read_answer(submission.answer)
    except ValueError as error:
        return Verdict("values", False, str(error))
    from . import analysis, physics

    channel = physics.read_example(ask["path"])[0][ask["direction"]][ask["channel"]]
    window = channel[slice(*ask["lines"]), slice(*ask["points"])] * 1e9
    return compare(given, {k: [v] for k, v in analysis.roughness(window, "parabola").items()})
