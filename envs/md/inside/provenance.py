"""Show that LAMMPS made a dump, and how, by repeating the agent's launches."""

import contextlib
import math
import os
from collections.abc import Iterator

import numpy as np

from harness import Submission

from ...common.inside import lammps, launches
from ...common.inside.lammps_dump import Unfit, parse, split
from .measure import last_frames
from .problem import DUMP, Problem

# Fixes that only measure, or that move nothing but the centre of mass. LAMMPS's own are capitals.
_PASSIVE = ("ave/", "store/", "print", "vector", "halt", "balance", "momentum", "recenter")
_SAME_PLACE = 1e-3  # Å, for a dump that was written out again


def problem_with(submission: Submission, text: str, problem: Problem) -> str | None:
    """Why the frames that count are not those of a run that was set up as asked, if so."""
    missing, why = last_frames(text, problem), "repeating the launches of lmp does not give them"
    for launch in launches.ended(submission, "lmp", DUMP):
        replay = lammps.repeat(launch, submission.workdir, dumps=True)
        for name, step in list(_matches(replay, missing)):
            fault = None if problem.kind == "surface" else _fault(replay, name, step, problem)
            if fault:
                why = fault
            else:
                missing.pop(step, None)
        if not missing:
            return None
    return why


def _matches(replay: lammps.Replay, frames: dict[int, str]) -> Iterator[tuple[str, int]]:
    """The file's name and the step, for each of the frames that was written again."""
    for path, text in replay.dumps.items():
        with contextlib.suppress(Unfit):
            written = split(text)
            for step in written.keys() & frames.keys():
                if _same(written[step], frames[step]):
                    yield os.path.basename(path), step


def _same(text: str, other: str) -> bool:
    if text == other:
        return True
    one, two = parse(text), parse(other)
    return one.positions.shape == two.positions.shape and all(
        np.allclose(a, b, rtol=0, atol=_SAME_PLACE)
        for a, b in ((one.positions, two.positions), (one.cell, two.cell))
    )


def _fault(replay: lammps.Replay, name: str, step: int, problem: Problem) -> str | None:
    """What is wrong with the last run that wrote this step to that file."""
    runs = [one for one in replay.stages if one.command == "run" and name in one.dumps]
    if not (runs := [one for one in runs if one.first < step <= one.last]):
        return "no `run` command wrote them"
    if not math.isclose(runs[-1].timestep, problem.timestep, rel_tol=1e-3):
        return "their run has another time step"
    wanted = "nvt" if problem.kind == "diffusion" else "npt"
    active = [one for one in runs[-1].fixes if not (one.isupper() or one.startswith(_PASSIVE))]
    return None if active == [wanted] else f"their run is not driven by one `fix {wanted}` alone"
