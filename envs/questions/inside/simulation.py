"""Verifiers of runs of Quantum ESPRESSO and LAMMPS.

An output file can be typed, so the grader repeats the launches that the harness saw, likeliest
first, until they have given the values that are wanted.
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import re

from ...common.inside import lammps, launches
from ...common.inside.errors import Unreadable
from ...common.inside.files import matching, read_path
from . import espresso
from .common import within
from .espresso import NUMBER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from harness import Submission

    from .common import Result

    Values = dict[str, float]

MAX_FILES = 200
_ANY = float("nan")  # by its identity, a value that the output does not state
_HEADINGS = {"Step", "PotEng", "TotEng", "E_pair"}
_HARMLESS_OPTIONS = re.compile(r"-(i|in|l|log|sc|screen|e|echo|nc|nocite|sf|suffix|v|var)")


def pw_output(
    submission: Submission,
    *,
    filename: str | None = None,
    runs: list[dict[str, float]],
    tolerance: float | dict[str, float] = 0,
) -> Result:
    """For each of `runs`, pw.x gave those values in a converged run, and a matching file has it."""
    _check_runs("pw_output", runs, [*espresso.PRINTED, "bands", *espresso.BANDS])
    shown = [{k: v for k, v in run.items() if k not in espresso.BANDS} for run in runs]
    if filename is not None:
        kept = _in_files(submission, filename, espresso.pw_runs, shown, tolerance)
        if not kept[0] or not launches.watched(submission, "pw.x"):
            return kept
    return _in_espresso(submission, "pw.x", filename or "", runs, tolerance)


def ph_output(
    submission: Submission,
    *,
    runs: list[dict[str, float]],
    tolerance: float | dict[str, float] = 0,
) -> Result:
    """For each of `runs`, ph.x and the run of pw.x that it started from gave those values."""
    _check_runs("ph_output", runs, [*espresso.PRINTED, *espresso.PHONONS])
    return _in_espresso(submission, "ph.x", "", runs, tolerance)


def lammps_log(
    submission: Submission,
    *,
    filename: str,
    runs: list[dict[str, float]],
    tolerance: float | dict[str, float] = 0,
    script: str | None = None,
) -> Result:
    """For each of `runs`, LAMMPS gave such a thermo row, and a matching file has it.

    `script` is an input of the task's own. A launch that ran it as it is need not be repeated.
    """
    _check_runs("lammps_log", runs)
    kept = _in_files(submission, filename, _logged_rows, runs, tolerance)
    if not launches.watched(submission, "lmp"):
        return kept
    ended = launches.ended(submission, "lmp", filename)
    if not kept[0]:  # the repetition can show what the log has no column for
        unstated = dict.fromkeys((name for run in runs for name in run), _ANY)
        read = functools.partial(_lammps_rows, unstated=unstated)
        if not _in_files(submission, filename, read, runs, tolerance)[0]:
            return kept
    elif script and any(_ran_as_it_is(one, read_path(submission, script)) for one in ended):
        return kept
    replays = (lammps.repeat(one, submission.workdir) for one in ended)
    rows = (row for replay in replays for stage in replay.stages for row in _rows_of(stage))
    return _compare("repeating the launches of lmp", rows, runs, tolerance)


def lammps_states(
    submission: Submission,
    *,
    model: list[str],
    types: int = 1,
    runs: list[dict[str, float]],
    tolerance: float | dict[str, float] = 0,
) -> Result:
    """For each of `runs`, a script reached a state that has those values under the task's `model`.

    `model` has the commands that set the masses and the potential of `types` types of atom.
    """
    from ...common.inside import lammps_energy  # numpy, which the others can do without

    _check_runs("lammps_states", runs, lammps_energy.NAMES)
    sizes = {run["atoms"] for run in runs} if all("atoms" in run for run in runs) else None
    ended = launches.ended(submission, "lmp")
    replays = (lammps.repeat(one, submission.workdir, states=True) for one in ended)
    states = (x for one in replays for x in lammps_energy.states(one.stages, model, types, sizes))
    return _compare("repeating the launches of lmp", states, runs, tolerance)


def _check_runs(verifier: str, runs: list[Values], known: Iterable[str] | None = None) -> None:
    if not runs or not all(runs):
        raise ValueError("each of runs needs at least one value")
    if known and (unknown := {name for run in runs for name in run}.difference(known)):
        raise ValueError(f"{verifier} has no quantity {min(unknown)!r}")


def _in_espresso(
    submission: Submission, program: str, output: str, runs: list[Values], tolerance: float | Values
) -> Result:
    ended = [one for one in launches.ended(submission, program, output) if one.exit_code == 0]
    found = (espresso.repeat(one, launches.every(submission)).values for one in ended)
    return _compare(f"repeating the launches of {program}", found, runs, tolerance)


def _ran_as_it_is(launch: launches.Launch, script: str) -> bool:
    options = [word for word in launch.argv[1:] if re.match("-[a-z]", word)]
    harmless = all(map(_HARMLESS_OPTIONS.fullmatch, options))
    return harmless and launch.exit_code == 0 and launch.script().split() == script.split()


def _rows_of(stage: lammps.Stage) -> list[Values]:
    """Only what LAMMPS printed within the command counts."""
    return [row for row in _lammps_rows(stage.screen) if row["atoms"] == stage.atoms]


def _logged_rows(text: str) -> list[Values]:
    return [*_lammps_rows(text), *_replicas(text)]


def _replicas(text: str) -> Iterator[Values]:
    """The last energies in the log of a nudged elastic band, which does not count the atoms."""
    if "Step MaxReplicaForce" in text:
        rows = re.findall(r"^ *\d+(?: +[-+.\de]+){12,} *$", text, re.M)
        for word in rows[-1].split()[10::2] if rows else ():
            with contextlib.suppress(ValueError):
                yield {"PotEng": float(word), "atoms": _ANY}


def _lammps_rows(text: str, unstated: Values | None = None) -> list[Values]:
    """Each row of each run that ended, with that run's `atoms` and `steps`, in any thermo style.

    `unstated` has the values of the columns that a row lacks.
    """
    found: list[Values] = []
    rows: list[Values] = []
    names: list[str] = []
    announced = settled = False  # the header is the next line; it has been read
    for line in text.splitlines():
        words = line.split()
        if line.startswith("Per MPI rank memory"):
            rows, names, announced = [], [], True
        elif end := re.match(
            r"Loop time of \S+ on \d+ procs for (\d{1,18}) steps with (\d{1,18})", line
        ):
            steps, atoms = int(end[1]), int(end[2])
            if unstated:
                rows = [_filled(row, unstated) for row in rows or [{}]]
            found += [one | {"steps": steps} for row in rows for one in _readings(row, atoms)]
            rows, names, announced, settled = [], [], False, False
        elif line.startswith("ERROR"):
            rows, names, announced, settled = [], [], False, False
        elif line.startswith("WARNING") or not words:
            continue
        elif block := re.match(r"-{5,} Step +(\d{1,18}) ", line):  # thermo_style multi
            rows.append({"Step": int(block[1])})
            announced, settled = False, True
        elif rows and not names and words[1:2] == ["="]:
            pairs = re.findall(rf"(\w+) += +{NUMBER}", line[:200])
            rows[-1] |= {name: float(value) for name, value in pairs}
        elif announced or (not settled and _HEADINGS & set(words) and "thermo" not in line):
            rows, names, announced, settled = [], words, False, announced
        elif names and len(words) == len(names):
            try:
                rows.append(dict(zip(names, map(float, words), strict=True)))
            except ValueError:  # a warning between the rows
                continue
    return found


def _filled(row: Values, unstated: Values) -> Values:
    return unstated | ({"PotEng": row["E_pair"]} if "E_pair" in row else {}) | row


def _readings(row: Values, atoms: int) -> list[Values]:
    """As it stands, and as if its energies were for each atom (thermo_modify norm yes)."""
    name = next((one for one in ("PotEng", "E_pair", "TotEng") if one in row), None)
    row = row | {"atoms": atoms} | ({"PotEng": row[name]} if name else {})
    whole = {name: row[name] * atoms for name in ("PotEng", "TotEng", "E_pair") if name in row}
    return [row, row | whole]


def _in_files(
    submission: Submission,
    filename: str,
    parse: Callable[[str], list[Values]],
    runs: list[Values],
    tolerance: float | Values,
) -> Result:
    paths = sorted({*matching(submission, filename), *fnmatch.filter(submission.files, filename)})
    if not paths or len(paths) > MAX_FILES:
        raise Unreadable(f"the agent made {len(paths)} files named {filename}")
    found = (run for path in paths for run in parse(read_path(submission, path)))
    return _compare(filename, found, runs, tolerance)


def _compare(
    source: str, found: Iterable[Values], runs: list[Values], tolerance: float | Values
) -> Result:
    """Takes no more of `found` than it needs."""

    def fits(name: str, value: float, run: Values) -> bool:
        allowed = tolerance.get(name, 0) if isinstance(tolerance, dict) else tolerance
        return name in run and (run[name] is _ANY or within(run[name], value, allowed))

    missing = runs
    last: list[Values] = []
    for run in found:
        missing = [one for one in missing if not all(fits(*item, run) for item in one.items())]
        last = [*last[-7:], run]
        if not missing:
            break
    reason = f"{source} shows {len(runs) - len(missing)} of the {len(runs)} runs that are wanted"
    if absent := [x for run in missing for x in run if last and all(x not in one for one in last)]:
        reason += f", and states no {absent[0]}"
    shown = [{name: f"{value:.10g}" for name, value in run.items()} for run in last]  # NaN too
    return not missing, reason, {"missing": missing, "found": shown}
