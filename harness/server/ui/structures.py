"""Recognises a crystal or a molecule in a text, and has it read in a process of its own."""

import contextlib
import functools
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path, PurePosixPath
from typing import Any

from harness.trajectory import ModelCall, Step

MAX_BYTES, MAX_SECONDS = 1 << 20, 60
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


def in_step(event: ModelCall | Step) -> tuple[bytes, str] | None:
    """The same, for what a task's own tool was given or gave back."""
    if not (isinstance(event, Step) and isinstance(event.action, dict)):
        return None
    if event.action.get("tool") in ("bash", "submit"):
        return None
    given = args.values() if isinstance(args := event.action.get("args"), dict) else ()
    return next(filter(None, map(in_text, (*given, event.observation))), None)


def read(content: bytes, form: str) -> dict[str, Any]:
    """The atoms as atoms.py describes them, or {"problem": why not}."""
    found: dict[str, Any] = {"problem": "The server is busy: load the page again."}
    if _queue.acquire(blocking=False):
        try:
            with _parsing, contextlib.suppress(OSError, subprocess.TimeoutExpired):
                found = _parse(content, form)
        finally:
            _queue.release()
    return found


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
