"""Say how a run of VASP, pw.x or LAMMPS went, from what it wrote."""

import math
import re
from pathlib import Path
from typing import Any

from mattools import Refused, beside, finding, read_text

Report = tuple[dict[str, Any], list[dict[str, str]]]
RYDBERG = 13.605693123  # eV
MAX_FILES = 200

# {code: (what the program prints, what to try)}
_MESSAGES = {
    "zbrent": (r"ZBRENT: fatal", "copy CONTCAR to POSCAR, tighten EDIFF, or use IBRION = 1"),
    "edddav": (r"Error EDDDAV", "remove WAVECAR and CHGCAR, and use ALGO = All"),
    "eddrmm": (r"EDDRMM: call to ZHEGV failed", "use ALGO = Normal"),
    "brmix": (r"BRMIX: very serious problems", "start from a fresh density, or use ISYM = 0"),
    "zpotrf": (r"Routine ZPOTRF failed", "look for atoms that are too close, and lower POTIM"),
    "subspace": (r"Sub-Space-Matrix is not hermitian", "check the geometry; try LREAL = .FALSE."),
    "tetrahedra": (r"Tetrahedron method fails", "use ISMEAR = 0, or a denser mesh"),
    "too_few_bands": (r"TOO FEW BANDS|highest band is occupied", "raise NBANDS"),
    "symmetry": (
        r"internal error in subroutine (SGRCON|PRICEL|INVGRP)|(POSMAP|RHOSYG) internal error"
        r"|point group operation missing|unable to match k-point|non-integer element in rotation",
        "change SYMPREC",
    ),
    "projectors": (r"REAL_OPT(LAY)?: internal (error|ERROR)", "use LREAL = .FALSE."),
    "diagonalisation": (r"ERROR in subspace rotation P[SD]SYEVX", "use ALGO = Normal"),
    "gradient": (r"EDWAV: internal error, the gradient is not orthogonal", "use ALGO = Fast"),
    "needs_smearing": (r"system is metallic, specify occ|charge is wrong", "use smearing"),
    "pseudopotential": (r"file \S+\.(upf|UPF) not found", "check its name and pseudo_dir"),
    "lost_atoms": (r"ERROR.*Lost atoms", "look for overlaps, and check the time step's unit"),
    "time_limit": (r"DUE TO TIME LIMIT|Maximum CPU time exceeded", "continue from the last step"),
    "out_of_memory": (
        r"oom[-_]kill|Out Of Memory|Exceeded job memory limit|insufficient virtual memory",
        "ask for more",
    ),
}
# The last words in the box with which VASP 6 stops, for an error and for a bug of its own.
_FAREWELL = re.compile(r"-*>? *I REFUSE TO CONTINUE|If you are not a developer, you should not")
_LARGE_LETTERS = re.compile(r"[ERO#|_/\\()<\s-]*")
_INTERNAL = re.compile(r"VERY BAD NEWS!.*\n.*|(?m:^ *(\w+: )?internal error in .*)")
# {ALGO's first letters: IALGO} of what is not iterated, and so runs with NELM = 1
_ONE_STEP = {"exa": 90, "dia": 90, "eig": 3, "sub": 4, "non": 2, "not": 2}


def _last(pattern: str, text: str) -> float | None:
    """None too for the asterisks or the NaN of a run that has blown up."""
    try:
        value = float(re.findall(pattern, text, re.M)[-1])
    except (IndexError, ValueError):
        return None
    return value if math.isfinite(value) else None


def _unfinished(finished: bool) -> list[dict[str, str]]:
    message = "the output has no end: the run was stopped, or is still going"
    return [] if finished else [finding("error", "unfinished", message)]


def _fatal_box(text: str) -> str | None:
    """The message on one line, without the large letters above it."""
    for box in re.findall(r"(?:^[ \t]*\|.*\n?)+", text, re.M):
        rows = (row.strip("| \t\r") for row in box.split("\n"))
        words = " ".join(row for row in rows if not _LARGE_LETTERS.fullmatch(row))
        if end := _FAREWELL.search(words):
            return " ".join(words[: end.start()].split())[:1000] or "VASP stopped"
    return None


def _outcar(text: str, folder: Path) -> Report:
    limit, steps = _last(r"\bNELM\s*=\s*(\d+)", text) or 60, _last(r"\bNSW\s*=\s*(\d+)", text)
    counts = {int(i): int(j) for i, j in re.findall(r"Iteration\s+(\d+)\(\s*(\d+)\)", text)}
    facts = {"program": "vasp", "finished": "General timing and accounting" in text}
    facts |= {
        "ionic_steps": len(counts),
        "energy_ev": _last(r"free  energy\s+TOTEN\s*=\s*(\S+)", text),
    }
    facts["energy_sigma0_ev"] = _last(r"energy  without.*sigma->0\)\s*=\s*(\S+)", text)
    algorithm = _last(r"\bIALGO\s*=\s*(\d+)", text)
    found = _unfinished(facts["finished"]) + _electronic(counts, limit, algorithm, facts)
    relaxing = steps and _last(r"\bIBRION\s*=\s*(-?\d+)", text) in (1, 2, 3)
    if relaxing and facts["finished"] and "reached required accuracy" not in text:
        message = "the relaxation ended before it met EDIFFG: continue from CONTCAR"
        found.append(finding("error", "ions_unconverged", message))
    return facts, found


def _oszicar(text: str, folder: Path) -> Report:
    limit, algorithm, counts, last = 60, None, {}, 0
    if incar := beside(folder, "INCAR"):
        from mattools.tags import number, read

        tags = read(read_text(incar))[0]
        limit = number(tags, "NELM", limit)
        algorithm = _ONE_STEP.get(tags.get("ALGO", "")[:3].lower(), number(tags, "IALGO", 0))
    elif path := beside(folder, "OUTCAR"):
        outcar = read_text(path)
        limit = _last(r"\bNELM\s*=\s*(\d+)", outcar) or limit
        algorithm = _last(r"\bIALGO\s*=\s*(\d+)", outcar)
    for electronic, ionic in re.findall(r"^[A-Z]{2,3} ?: *(\d+)|^ *(\d+) +[FT]=", text, re.M):
        if ionic:
            counts[int(ionic)] = last
        last = int(electronic or 0)
    facts = {"program": "vasp", "ionic_steps": len(counts)}
    facts |= {"energy_ev": _last(r"\bF= *(\S+)", text)}
    facts |= {"energy_sigma0_ev": _last(r"\bE0= *(\S+)", text)}
    facts |= {"magnetisation": _last(r"\bmag= *(\S+)", text)}
    return facts, _unfinished(not last) + _electronic(counts, limit, algorithm, facts)


def _electronic(
    counts: dict[int, int], limit: float, algorithm: float | None, facts: dict[str, Any]
) -> list[dict]:
    facts |= {"nelm": int(limit), "most_electronic_steps": max(counts.values(), default=0)}
    stuck = facts["steps_at_nelm"] = [step for step, count in counts.items() if count >= limit]
    if not stuck or (limit == 1 and algorithm in _ONE_STEP.values()):
        return []
    level = "error" if stuck[-1] == max(counts) else "warning"
    message = f"{len(stuck)} ionic steps, the last being {stuck[-1]}, used all {limit:g} of NELM"
    return [finding(level, "scf_unconverged", message)]


def _espresso(text: str, folder: Path) -> Report:
    energy = _last(r"^!+\s+total energy\s*=\s*(\S+)", text)
    facts = {"program": "pw.x", "finished": "JOB DONE" in text, "energy_ry": energy}
    facts["energy_ev"] = energy and round(energy * RYDBERG, 6)
    facts["atoms"] = _last(r"number of atoms/cell\s*=\s*(\d+)", text)
    facts["pressure_kbar"] = _last(r"\bP=\s*(\S+)", text)
    facts["total_force_ry_bohr"] = _last(r"Total force =\s*(\S+)", text)
    found = []
    if stop := re.search(r"Error in routine +(.*)\n\s*(.*)", text):
        found.append(finding("error", "stopped", f"{stop[1].strip()} {stop[2].strip()}"))
    if "convergence NOT achieved" in text:
        message = "the SCF did not converge: lower mixing_beta, or raise electron_maxstep"
        found.append(finding("error", "scf_unconverged", message))
    if "The maximum number of steps has been reached" in text:
        found.append(finding("error", "ions_unconverged", "the run used all of nstep"))
    return facts, found + _unfinished(facts["finished"] or bool(stop))


def _lammps(text: str, folder: Path) -> Report:
    facts, names = {"program": "lammps", "finished": "Total wall time" in text}, []
    found = [finding("error", "stopped", line) for line in re.findall(r"^ERROR.*", text, re.M)[:1]]
    for words in map(str.split, text.splitlines()):
        if words[:1] == ["Step"]:
            names = words
        elif names and len(words) == len(names) and words[0].isdigit():
            values = (_last(r"\S+", word) for word in words)
            facts["last_row"] = dict(zip(names, values, strict=True))
    if None in facts.get("last_row", {}).values():
        found.append(finding("error", "not_finite", "the last row has values that are not finite"))
    if re.search(r"Stopping criterion = max (iterations|force evaluations)", text):
        found.append(finding("error", "ions_unconverged", "a minimisation used all of its steps"))
    if re.search(r"Dangerous builds = [1-9]", text):
        found.append(finding("warning", "neighbour_lists", "rebuild the neighbour lists sooner"))
    return facts, found + _unfinished(facts["finished"] or "\nERROR" in text)


_READERS = {
    r"^ +Program PWSCF": _espresso,
    r"^LAMMPS \(": _lammps,
    r"^-+ Iteration +\d+\(|^ vasp\.\d[\s\S]*\bNELM += ": _outcar,
    r"^(DAV|RMM|CG |SDA|CGA): +\d|^ *\d+ +F= ": _oszicar,
}


def diagnose(path: str) -> list[dict[str, Any]]:
    """A report for the file, or for each output in the folder."""
    files = [Path(path)]
    if Path(path).is_dir():
        named = r"(OUTCAR|OSZICAR|std_?(out|err)|log\.).*|.*\.(out|err|log|pwo)(\.(gz|bz2|xz))?"
        files = sorted(
            p for p in Path(path).iterdir() if re.fullmatch(named, p.name) and p.is_file()
        )
    if len(files) > MAX_FILES:
        raise Refused(f"{path} holds over {MAX_FILES} outputs: name one")
    reports = []
    for file in files:
        text = read_text(file)
        reader = next((one for mark, one in _READERS.items() if re.search(mark, text, re.M)), None)
        facts, found = reader(text, file.parent) if reader else ({}, [])
        if fatal := _fatal_box(text):
            facts = {"program": "vasp"} | facts | {"finished": False}
            found = [one for one in found if one["code"] != "unfinished"]
            found.append(finding("error", "stopped", fatal))
            text += f"\n{fatal}"  # the box may have wrapped a known message
        for code, (pattern, advice) in _MESSAGES.items():
            if said := re.search(pattern, text):
                found.append(finding("error", code, f"{said[0]!r}: {advice}"))
        # VASP 5 has no box. It goes on after some of these, so a run that ends well is only warned.
        if not any(one["code"] in _MESSAGES or one["code"] == "stopped" for one in found) and (
            said := _INTERNAL.search(text)
        ):
            level = "warning" if facts.get("ionic_steps") else "error"
            found.append(finding(level, "internal_error", " ".join(said[0].split())[:300]))
        if facts or found:
            reports.append({"file": str(file), **facts, "findings": found})
    if not reports:
        raise Refused(f"{path} holds no output of VASP, pw.x or LAMMPS")
    return reports
