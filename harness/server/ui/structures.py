"""A picture of a crystal or a molecule, as SVG."""

import contextlib
import functools
import itertools
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from harness.server.ui.pages import templates

MAX_BYTES, MAX_SECONDS = 1 << 20, 60
WIDTH, HEIGHT, _CAPTION, _MARGIN = 400, 320, 62, 14
_MAX_BONDED = 600  # atoms; the search for bonds is quadratic
_BY_SUFFIX = {
    ".cif": "cif",
    ".vasp": "vasp",
    ".poscar": "vasp",
    ".xyz": "extxyz",
    ".extxyz": "extxyz",
    ".pdb": "proteindatabank",
    ".xsf": "xsf",
}
_BY_CONTENT = {
    "cif": r"(?im)^[ \t]*_cell_length_a\s",
    "espresso-in": r"(?is)\bibrav\s*=\s*0\b.*\bATOMIC_SPECIES\b",  # ASE reads no other lattice
    "vasp": r"\A.*\n[ \t]*[-\d.]+\s*\n(?:[-\d.eE+ \t]{5,200}\r?\n){3}[ \t]*[A-Z].*\n[ \t]*\d",
    "json": r'(?s)\A\s*\{(?=.*"lattice")(?=.*"(?:species|sites)")',
    "lammps-dump-text": r"\AITEM: TIMESTEP(?s:.*)ITEM: ATOMS[^\n]* element\b",
    "lammps-data": r"(?m)^[ \t]*\d+ atoms\s(?s:.*)^Masses\b",
}
# One parse at a time: each takes a process, and requests for the same file find it cached.
_parsing = threading.Lock()
_queue = threading.Semaphore(12)  # so that slow files cannot hold all of the server's threads


def format_of(path: str, content: bytes) -> str | None:
    """ASE's name for the format, if this looks like a structure."""
    name = PurePosixPath(path.lower())
    if not content.strip():
        return None
    if form := _BY_SUFFIX.get(name.suffix):
        return form
    if name.name.startswith(("poscar", "contcar", "xdatcar")):
        return "vasp-xdatcar" if name.name.startswith("x") else "vasp"
    if name.suffix in (".py", ".sh", ".md", ".log", ".out"):  # these only quote one
        return None
    start = content[:4096].decode("utf-8-sig", "replace")
    return next((form for form, mark in _BY_CONTENT.items() if re.search(mark, start, re.A)), None)


def in_text(text: object) -> tuple[bytes, str] | None:
    """The content and its format, if an answer or a tool's argument is a structure."""
    content = text.encode(errors="replace") if isinstance(text, str) else b""
    if isinstance(text, dict) and "lattice" in text:
        content = json.dumps(text).encode()
    return (content, form) if (form := format_of("", content)) else None


def draw(content: bytes, form: str, along: str = "") -> str:
    """Seen along the cell vector a, b or c, or else obliquely. A bad file gives a message."""
    found: dict[str, Any] = {"problem": "The server is busy: load the page again."}
    if _queue.acquire(blocking=False):
        try:
            with _parsing, contextlib.suppress(OSError, subprocess.TimeoutExpired):
                found = _parse(content, form)
        finally:
            _queue.release()
    scene = found if "problem" in found else found | _scene(found, along)
    return templates().get_template("structure.html").render(scene, width=WIDTH, height=HEIGHT)


@functools.lru_cache(maxsize=64)
def _parse(content: bytes, form: str) -> dict[str, Any]:
    if len(content) > MAX_BYTES:
        return {"problem": f"It is over {MAX_BYTES >> 20} MiB."}
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("atoms.py"), form],
        input=content,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        timeout=MAX_SECONDS,
        cwd="/",
        env={  # no keys
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
            "OPENBLAS_NUM_THREADS": "1",
        },
        check=False,
    )
    if done.returncode:
        return {"problem": "Reading it takes too much time or memory."}
    return json.loads(done.stdout)  # type: ignore[no-any-return]


def _scene(found: dict[str, Any], along: str) -> dict[str, Any]:
    cell = np.array(found["cell"]) if found["cell"] else None
    symbols, points, elements = found["symbols"], np.array(found["positions"]), found["elements"]
    corners = np.zeros((0, 3))
    if cell is not None:
        symbols, points = _filled(symbols, points, cell)
        corners = np.array(list(itertools.product((0, 1), repeat=3))) @ cell
    reach = np.array([elements[symbol]["radius"] for symbol in symbols])
    radii = 0.16 + 0.24 * reach
    bonds = _bonds(points, reach)
    turn = _camera(np.eye(3) if cell is None else cell, along)
    points, corners = points @ turn.T, corners @ turn.T
    outline = np.vstack([points + radii[:, None], points - radii[:, None], corners])[:, :2]
    low, high = outline.min(0), outline.max(0)
    room = np.array([WIDTH, HEIGHT - _CAPTION])
    scale = min(*((room - 2 * _MARGIN) / (high - low)), 60)

    def place(point: Any) -> list[float]:
        return list(((point[:2] - (low + high) / 2) * scale * (1, -1) + room / 2).round(1).tolist())

    shapes = [
        (point[2], "atom", [*place(point), round(max(radius * scale, 0.6), 1), symbol])
        for point, radius, symbol in zip(points, radii, symbols, strict=True)
    ]
    for i, j in bonds:
        way = (points[j] - points[i]) / np.linalg.norm(points[j] - points[i])
        ends = points[i] + 0.9 * radii[i] * way, points[j] - 0.9 * radii[j] * way
        depth = min(ends[0][2], ends[1][2]) - 1e-3
        shapes.append((depth, "bond", [*place(ends[0]), *place(ends[1])]))
    for i, j in itertools.combinations(range(len(corners)), 2):
        if (i ^ j).bit_count() == 1:
            depth = min(corners[i][2], corners[j][2]) - 2e-3
            shapes.append((depth, "edge", [*place(corners[i]), *place(corners[j])]))
    return {
        "shapes": sorted(shapes, key=lambda shape: shape[0]),
        "bond_width": round(0.11 * scale, 2),
        "lattice": None if cell is None else _lattice(cell),
    }


def _filled(symbols: list[str], points: Any, cell: Any) -> tuple[list[str], Any]:
    """Wrapped into the cell. An atom on a face shows on the opposite one too, but not across a
    slab's vacuum, where it would look like one more layer."""
    inside = (points @ np.linalg.inv(cell) + 1e-3) % 1 - 1e-3
    heights = 1 / np.linalg.norm(np.linalg.inv(cell), axis=0)
    dense = (1 - inside.max(0)) * heights < 6
    names, places = [], []
    for shift in itertools.product((0, 1), repeat=3):
        for index in np.flatnonzero((((inside < 1e-3) & dense) | (np.array(shift) == 0)).all(1)):
            names.append(symbols[index])
            places.append(inside[index] + shift)
    return names, np.array(places) @ cell


def _bonds(points: Any, reach: Any) -> list[tuple[int, int]]:
    """Pairs within their covalent radii that are nearest neighbours of both atoms."""
    if len(points) > _MAX_BONDED:
        return []
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    apart[apart < 0.4] = np.inf
    stretch = apart / (reach[:, None] + reach)
    nearest = apart.min(1)
    near = (stretch < 1.2) & (apart < 1.3 * np.maximum(nearest[:, None], nearest))
    covalent = (stretch < 1.15) & (apart < 1.9)  # a carbon's nearest is hydrogen
    pairs = np.argwhere(np.triu(near | covalent))
    return [(i, j) for i, j in pairs.tolist()] if len(pairs) <= 8 * len(points) else []


def _camera(cell: Any, along: str) -> Any:
    """Rows: right, up, and toward the viewer."""

    def unit(vector: Any) -> Any:
        return vector / np.linalg.norm(vector)

    a, b, c = map(unit, cell)
    toward, up = {"a": (a, c), "b": (b, c), "c": (c, np.cross(c, a))}.get(along, (None, None))
    if toward is None:
        up = unit(np.cross(a, b))
        toward = unit(a + 0.3 * np.cross(up, a) + 0.22 * up)
    right = unit(np.cross(up, toward))
    return np.array([right, np.cross(toward, right), toward])


def _lattice(cell: Any) -> str:
    lengths = np.linalg.norm(cell, axis=1)
    a, b, c = cell / lengths[:, None]
    angles = np.degrees(np.arccos(np.clip([b @ c, a @ c, a @ b], -1, 1)))
    sides = " \N{MULTIPLICATION SIGN} ".join(f"{length:.3f}" for length in lengths)
    return f"{sides} Å, " + " ".join(f"{round(angle, 1):g}°" for angle in angles)
