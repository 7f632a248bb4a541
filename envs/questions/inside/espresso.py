"""Read the outputs of pw.x and ph.x, and repeat their launches."""

from __future__ import annotations

import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ...common.inside import confined
from ...common.inside.launches import Launch

Values = dict[str, float]

NUMBER = r"(-?\d+\.?\d*(?:[eE][-+]?\d+)?)"
PRINTED = {
    "energy": r"^! +total energy *= *",
    "hartree": r"hartree contribution *= *",
    "ewald": r"ewald contribution *= *",
    "ecutwfc": r"kinetic-energy cutoff *= *",
    "atoms": r"number of atoms/cell *= *",
    "volume": r"unit-cell volume *= *",
    "pressure": r"\(kbar\) +P= *",
    "magnetization": r"total magnetization *= *",
    "homo": r"highest occupied(?:, lowest unoccupied)? level \(ev\): *",
    "lumo": r"lowest unoccupied level \(ev\): *\S+ +",
}
BANDS = ("band_bottom", "direct_gap")
PHONONS = ("epsilon", "frequency_at_1u")
_PSEUDO = "/usr/share/espresso/pseudo"
_EV_PER_HARTREE = 27.211386245988
# Where files go is for the grader to say. Without these, the defaults apply.
_PLACES = "outdir|wfcdir|prefix|pseudo_dir|disk_io|fildyn|fildrho|fildvscf"
_SETTING = r"""\b(?:{})\s*=\s*(?:'([^'\n]*)'|"([^"\n]*)")"""


def pw_runs(text: str) -> list[Values]:
    """The last values of each run that ended, with its SCF converged."""
    found = []
    for run in text.split("Program PWSCF")[1:]:
        if "JOB DONE" in run and "convergence NOT achieved" not in run:
            matches = {name: re.findall(PRINTED[name] + NUMBER, run, re.M) for name in PRINTED}
            values = {name: float(each[-1]) for name, each in matches.items() if each}
            if "spin up/dw Fermi energies" in run:  # the input has dictated it
                values.pop("magnetization", None)
            found.append(values | ({"bands": 1} if "End of band structure" in run else {}))
    return found


def ph_run(text: str) -> Values:
    """The mean dielectric constant, and the top frequency at Γ if the mean mass were 1 u."""
    found: Values = {}
    if "JOB DONE" not in text:
        return found
    row = rf"\s+\( *{NUMBER} +{NUMBER} +{NUMBER} *\)"
    if tensor := re.search(rf"Dielectric constant in cartesian axis *\n{row * 3}", text):
        found["epsilon"] = sum(map(float, tensor.groups()[::4])) / 3
    masses = re.findall(rf"^ +\d+ +\S+ +{NUMBER} +tau\(", text, re.M)
    at_gamma = r"dynamical matrix\s+q = \((?: +-?0\.0+){3} \)\s+\*+\n((?: +freq .*\n)+)"
    if masses and (table := re.search(at_gamma, text)):
        mass = abs(sum(map(float, masses))) / len(masses)
        for frequency in re.findall(rf"{NUMBER} \[cm-1\]", table[1])[-1:]:
            found["frequency_at_1u"] = float(frequency) * math.sqrt(mass)
    return found


class Outcome(NamedTuple):
    """What repeating a launch gave."""

    values: Values  # its own, over those of the run that it follows; none if either failed
    folder: Path | None = None  # what a later step starts from. It goes with the sandbox.


def repeat(launch: Launch, launches: Sequence[Launch]) -> Outcome:
    """Run it again, once. Bands and phonons follow an SCF run among the earlier `launches`."""
    if not launch.repeated:
        parent = None if _stands_alone(launch) else _parent_of(launch, launches)
        launch.repeated = _repeat(launch, repeat(parent, launches) if parent else Outcome({}))
    return launch.repeated  # type: ignore[no-any-return]


def _repeat(launch: Launch, parent: Outcome) -> Outcome:
    if not (parent.folder or _stands_alone(launch)):
        return Outcome({})
    folder = Path(tempfile.mkdtemp(prefix="grading-"))
    if parent.folder:
        shutil.copytree(parent.folder, folder, dirs_exist_ok=True)
    _copy_pseudopotentials(launch, folder)
    script = re.sub(_SETTING.format(_PLACES), "outdir = './'", launch.script(), flags=re.I)
    values = _run(launch.program, script, folder)
    if not (values and _stands_alone(launch)):
        shutil.rmtree(folder)
        return Outcome(values and parent.values | values)
    return Outcome(values, folder)


def _parent_of(launch: Launch, launches: Sequence[Launch]) -> Launch | None:
    """The last SCF run that wrote where it reads. Failing that, its files were copied there."""

    def likeness(one: Launch) -> tuple[bool, bool, int]:
        prefix = _setting(one, "prefix") == _setting(launch, "prefix")
        return prefix, _folder(one, "outdir") == _folder(launch, "outdir"), one.index

    earlier = [one for one in launches if one.index < launch.index and one.exit_code == 0]
    return max(filter(_stands_alone, earlier), key=likeness, default=None)


def _setting(launch: Launch, name: str) -> str:
    found = re.findall(_SETTING.format(name), re.sub(r"(?m)^\s*!.*", "", launch.script()), re.I)
    return "".join(found[-1]).strip() if found else ""


def _folder(launch: Launch, name: str) -> str:
    variable = {"outdir": "ESPRESSO_TMPDIR", "pseudo_dir": "ESPRESSO_PSEUDO"}[name]
    given = _setting(launch, name) or launch.env.get(variable, "")
    return os.path.normpath(os.path.join(launch.cwd, given))


def _stands_alone(launch: Launch) -> bool:
    return launch.program == "pw.x" and _setting(launch, "calculation") not in ("bands", "nscf")


def _copy_pseudopotentials(launch: Launch, folder: Path) -> None:
    """The image's own where one has that name, so that an edited copy does not count."""
    ours = {name.lower(): os.path.join(_PSEUDO, name) for name in os.listdir(_PSEUDO)}
    cards = re.split("ATOMIC_SPECIES", launch.script(), maxsplit=1, flags=re.I)[-1]
    for word in set(re.findall(r"[^\s'\",]+", cards)[:100]):
        theirs = os.path.join(_folder(launch, "pseudo_dir"), word)
        source = ours.get(os.path.basename(word).lower(), theirs)
        if "/" not in word and os.path.isfile(source) and os.path.getsize(source) < 32 << 20:
            shutil.copyfile(source, folder / word)


def _run(program: str, script: str, folder: Path) -> Values:
    places = "pseudo_dir = './', outdir = './'" if program == "pw.x" else "outdir = './'"
    script = re.sub(r"(?im)^(\s*&(?:control|inputph))\b", rf"\1 {places},", script, count=1)
    code, output = confined.run([program], folder, stdin=script)
    if code and "Program P" not in output:
        raise RuntimeError(f"{program} does not run: {output[-500:]}")
    if program == "ph.x":
        return {} if code else ph_run(output)
    if code or not (runs := pw_runs(output)):
        return {}
    try:
        result = ElementTree.parse(folder / "pwscf.xml").find("output")
    except (OSError, ElementTree.ParseError):
        return {}
    if result is None or not _agrees(runs[-1], result):
        return {}
    return runs[-1] | dict(_band_edges(result))


def _agrees(printed: Values, result: ElementTree.Element) -> bool:
    """The output quotes parts of the input, and an SCF run can be told to accept any state."""
    if "bands" in printed:
        return "energy" not in printed
    converged = result.findtext("convergence_info/scf_conv/convergence_achieved") == "true"
    energy = 2 * float(result.findtext("total_energy/etot") or "nan")
    return converged and abs(printed.get("energy", math.nan) - energy) < 1e-6


def _band_edges(result: ElementTree.Element) -> Iterator[tuple[str, float]]:
    """Of an insulator without spin, in eV: the lowest empty level, and the gap at Γ."""
    filled = round(float(result.findtext("band_structure/nelec") or 0) / 2)
    lowest = []
    for point in result.iterfind("band_structure/ks_energies"):
        levels = [_EV_PER_HARTREE * float(one) for one in point.findtext("eigenvalues", "").split()]
        if 0 < filled < len(levels):
            lowest.append(levels[filled])
            if all(abs(float(one)) < 1e-6 for one in point.findtext("k_point", "").split()):
                yield "direct_gap", levels[filled] - levels[filled - 1]
    if lowest:
        yield "band_bottom", min(lowest)
