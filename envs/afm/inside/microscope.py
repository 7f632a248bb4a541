"""The agent's tools. The state holds no frame, only what it takes to make each one again."""

import json
import os
from typing import Any, Literal

from harness import Toolkit, ToolResult, tool

from ...common.inside.faults import ours
from .rig import SAFE_LOAD, SAMPLES, Rig, ScanRecord, Settings, check, duration

SWAP_SECONDS = 30
_WEAR = 2.0  # nm of radius for each mm travelled and each nN above the safe load


class Microscope(Toolkit):
    """One episode's instrument: its settings, its probes, its time left and its scans."""

    def __init__(self, secret: Any, seed: int) -> None:
        self.rig, self.settings = Rig(**secret["rig"]), Settings(**secret["settings"])
        self.tips_nm: list[float] = secret["tips_nm"]
        self.seconds_left: float = secret["seconds"]
        self.slot, self.calls = 1, 0
        self.records: list[ScanRecord] = []

    def opening(self) -> str:
        """Tells the agent the instrument's first settings."""
        return f"The instrument is set to {json.dumps(self.settings._asdict())}."

    def record(self, number: object) -> ScanRecord:
        """The scan with this number, counted from 1. Raises ValueError if there is none."""
        if type(number) is not int or not 1 <= number <= len(self.records):
            raise ValueError(f"there is no scan {str(number)[:20]}")
        return self.records[number - 1]

    def _afford(self, seconds: float) -> None:
        if seconds > self.seconds_left + 1e-9:
            raise ValueError(f"it would take {seconds:g} s, and {self.seconds_left:g} s are left")

    @tool
    def status(self) -> dict[str, Any]:
        """Show the settings, the probe, the time left and each scan's settings. It is free."""
        return {
            "settings": self.settings._asdict(),
            "probe": self.slot,
            "seconds_left": round(self.seconds_left, 2),
            "scans": {one.number: one.settings._asdict() for one in self.records},
        }

    @tool
    def scan(
        self,
        size_um: float | None = None,
        x_um: float | None = None,
        y_um: float | None = None,
        pixels: int | None = None,
        line_seconds: float | None = None,
        p_gain: float | None = None,
        i_gain: float | None = None,
        load_nn: float | None = None,
    ) -> ToolResult:
        """Change the settings that you name, keep the others, and scan a square frame.

        It takes 2 x pixels x line_seconds of instrument time, and gives the scan's number, its
        tracking error and a picture. The data goes to scans/NUMBER.npz: height_nm, deflection_nm
        and lateral_v are each indexed [direction, line, point], with forward as direction 0 and x
        rising along the points in both; x_um and y_um are the axes.

        Args:
            size_um: The frame's side in µm, from its first point to its last.
            x_um: The frame's centre in µm, from the stage's centre, along the lines.
            y_um: The same, across the lines.
            pixels: The number of lines, and of points in each: 32, 64, 128 or 256.
            line_seconds: The time for one line in one direction, from 0.05 to 2.
            p_gain: The feedback's proportional gain, from 0 to 100000.
            i_gain: Its integral gain, from 0 to 100000. Too little lags, and too much rings.
            load_nn: The setpoint in nN, from 2 to 100. With little, the tip is slow to come down a
                step. Above 30, it wears for good.
        """
        self.calls += 1
        given = (size_um, x_um, y_um, pixels, line_seconds, p_gain, i_gain, load_nn)
        pairs = zip(given, self.settings, strict=True)
        settings = Settings._make(old if new is None else new for new, old in pairs)
        check(settings, SAMPLES[self.rig.sample].stage_um)
        self._afford(duration(settings))
        travel_mm = 2 * settings.pixels * settings.size_um / 1000
        self.tips_nm[self.slot - 1] += _WEAR * travel_mm * max(0, settings.load_nn - SAFE_LOAD)
        self.settings, self.seconds_left = settings, self.seconds_left - duration(settings)
        self.records.append(
            ScanRecord(len(self.records) + 1, settings, self.tips_nm[self.slot - 1])
        )
        return self._show(self.records[-1])

    @ours("The microscope")
    def _show(self, record: ScanRecord) -> ToolResult:
        import numpy as np

        from . import analysis, physics, pictures

        frame, settings = physics.acquire(self.rig, record), record.settings
        axis = np.linspace(-0.5, 0.5, settings.pixels) * settings.size_um
        arrays = frame._asdict() | {"x_um": settings.x_um + axis, "y_um": settings.y_um + axis}
        report = {
            "scan": record.number,
            "tracking_error": round(analysis.tracking_error(frame), 4),
            "seconds_left": round(self.seconds_left, 2),
            "file": _save(f"scans/{record.number}.npz", arrays),
        }
        panels = [
            pictures.map_of(analysis.levelled(frame.height_nm[0], "plane"), "Height, less a plane"),
            pictures.map_of(frame.deflection_nm[0], "Deflection"),
            pictures.map_of(frame.lateral_v[0], "Lateral signal", "V"),
            pictures.profile_of(frame.height_nm[:, settings.pixels // 2], "Middle line"),
        ]
        return ToolResult(json.dumps(report), images=[pictures.png(panels)])

    @tool
    def level(self, scan: int, method: Literal["none", "plane", "line", "parabola"]) -> ToolResult:
        """Level a scan's forward height, and give its Rq, Ra, range and picture. It is free.

        The levelled heights go to scans/NUMBER-METHOD.npz, as height_nm[line, point].

        Args:
            scan: The scan's number.
            method: What to subtract: the mean alone, one plane, or from each line its own straight
                line or parabola. Each is fitted to every point, by least squares.
        """
        return self._levelled(self.record(scan), method)

    @ours("Levelling")
    def _levelled(self, record: ScanRecord, method: str) -> ToolResult:
        from . import analysis, physics, pictures

        scan, heights = record.number, physics.acquire(self.rig, record).height_nm[0]
        flat = analysis.levelled(heights, method)
        values = analysis.roughness(heights, method) | {"range_nm": flat.max() - flat.min()}
        report: dict[str, Any] = {name: float(f"{value:.5g}") for name, value in values.items()}
        report["file"] = _save(f"scans/{scan}-{method}.npz", {"height_nm": flat})
        picture = pictures.png([pictures.map_of(flat, f"Scan {scan}, levelled by {method}")])
        return ToolResult(json.dumps(report), images=[picture])

    @tool
    def change_probe(self, slot: int) -> str:
        """Fit another probe from the cassette, which takes 30 s. The same gains suit them all.

        Args:
            slot: Its place, from 1 to 4. The first is fitted at the start.
        """
        if not 1 <= slot <= len(self.tips_nm):
            raise ValueError(f"slot must be from 1 to {len(self.tips_nm)}")
        self._afford(SWAP_SECONDS)
        self.slot, self.seconds_left = slot, self.seconds_left - SWAP_SECONDS
        return f"Probe {slot} is fitted. {self.seconds_left:g} s are left."


def _save(path: str, arrays: dict[str, Any]) -> str:
    """The path, or why there is no file. The scan stands either way."""
    import numpy as np

    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        np.savez(path, **arrays)
    except OSError as error:
        return f"{path} could not be written: {error.strerror}"
    return path
