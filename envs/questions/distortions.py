"""Spoilers that put a result far outside any sane tolerance: its cell, atoms, mesh or numbers."""

import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from harness import Task

from . import mirror

if TYPE_CHECKING:
    from ase import Atoms

_FACTOR = 1.5
_STRETCH = [[1.25], [1.15], [1.2]]  # of each cell vector; unequal, for checks that ignore the scale
_SHIFT = (0.48, 0.6, 0.64)  # 1 Å, along no axis of symmetry
_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_MESH = r"\d+[ \t]+\d+[ \t]+\d+"


def _is_result(task: Task, path: str) -> bool:
    """Where the contract lists the results, other files are only by-products."""
    return path in task.contract.files if task.contract.files else path not in task.files


def _structure(edit: "Callable[[Atoms], bool]", task: Task, path: str, text: str) -> str | None:
    kind = mirror.format_of(path, text)
    if not kind or kind == "espresso-in" or not _is_result(task, path):
        return None
    atoms = mirror.read(text, kind)
    return mirror.written(atoms, text, kind) if atoms and edit(atoms) else None


def strained_cell(task: Task, path: str, text: str) -> str | None:
    """The structure with its cell stretched, or None if it has no cell."""

    def strain(atoms: "Atoms") -> bool:
        if periodic := bool(atoms.cell.rank == 3):
            atoms.set_cell(atoms.cell[:] * _STRETCH, scale_atoms=True, apply_constraint=False)
        return periodic

    return _structure(strain, task, path, text)


def moved_atom(task: Task, path: str, text: str) -> str | None:
    """The structure with its last atom moved, or None if it has only one."""

    def move(atoms: "Atoms") -> bool:
        atoms.positions[-1] += _SHIFT
        return len(atoms) > 1  # a lone atom only moves the origin

    return _structure(move, task, path, text)


def coarse_mesh(task: Task, path: str, text: str) -> str | None:
    """The input with a mesh of one k-point, or None if it has no finer one."""
    kpoints = r"\A.*\n\s*0\b.*\n\s*[gm].*\n\s*"
    start = kpoints if "KPOINTS" in path.upper() else r"^\s*K_POINTS\W+automatic.*\n\s*"
    found = re.search(rf"(?im){start}({_MESH})", text)
    if not found or found[1].split() == ["1"] * 3 or not _is_result(task, path):
        return None
    return f"{text[: found.start(1)]}1 1 1{text[found.end(1) :]}"


def scaled_numbers(task: Task, path: str, text: str) -> str | None:
    """Every number of a JSON file, or every cell of a CSV file that is a decimal fraction."""
    if not _is_result(task, path):
        return None
    if path.lower().endswith(".csv"):
        return re.sub(rf"(?m)(?<![^,\n])(?=[-+]?\d+\.){_NUMBER}(?=,|\r?$)", _times, text)
    try:
        document = json.loads(text) if path.lower().endswith(".json") else None
    except ValueError:
        return None
    return json.dumps(scaled) if (scaled := _scaled(document)) != document else None


def scaled_answer(task: Task, path: str, data: bytes) -> bytes | None:
    """An answer that is one number and perhaps a unit, unless the result is in a file."""
    text = data.decode()
    if not all(name.endswith((".log", ".out")) for name in task.contract.files):
        return None
    if not re.fullmatch(rf"\s*{_NUMBER}(\s*[^\s\d.,]\S*)?\s*", text):
        return None
    return re.sub(_NUMBER, _times, text, count=1).encode()


def _times(found: re.Match[str]) -> str:
    return f"{value * _FACTOR:.10g}" if (value := float(found[0])) else found[0]


def _scaled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scaled(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_scaled(one) for one in value]
    if type(value) is int:
        return round(value * _FACTOR)
    return value * _FACTOR if type(value) is float else value
