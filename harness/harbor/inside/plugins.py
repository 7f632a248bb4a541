"""Keep pytest from loading plugins and settings that the agent has left for it.

The agent's packages stay, since its work may need them. The guest has dealt with Python's own
hooks, such as a .pth file.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection

from harness.guest import copies, files

_HOME, _TESTS = "/opt/harness", "/tests"
_SETTINGS = re.compile(
    r"\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.(cfg|py)|conftest\.py"
)
_OFF = b"pytest11-off"  # a group of entry points that nothing reads
_MAX_BYTES = 1 << 20


def shield_the_tests() -> None:
    """pytest looks above /tests for settings and a conftest.py only until it has found settings."""
    before = _record("top").splitlines()
    if any(_SETTINGS.fullmatch(name) and name not in before for name in os.listdir("/")):
        own = [name for name in os.listdir(_TESTS) if _SETTINGS.fullmatch(name)]
        if not any(map(_has_settings, own)):
            files.write(f"{_TESTS}/pytest.ini", b"[pytest]\n", 0, 0o644, 0)


def _has_settings(name: str) -> bool:
    with open(f"{_TESTS}/{name}", "rb") as file:
        return "pytest" in name or bool(re.search(rb"(?m)^\[(tool[.:])?pytest", file.read()))


def turn_off(installed: Collection[str], allowed: Collection[str]) -> list[str]:
    """Turn off each plugin that the image lacked. Returns those that the tests are left without.

    Both arguments name packages as `plain` does. One that the tests have `installed` loses all its
    metadata, so that the installer finds it missing, and writes a true copy over it.
    """
    known, found = set(_record("entry-points").splitlines()), []
    every = (path for top in ("/", "/dev") for path, _ in files.walk(top))
    ours = (f"{_HOME}/", f"{_TESTS}/")
    for path in [p for p in every if p.endswith("/entry_points.txt") and not p.startswith(ours)]:
        folder, text = os.path.dirname(path), _read(path)
        name = plain(re.split(r"-|\.(?:egg|dist)-info", os.path.basename(folder))[0])
        if b"pytest11" not in text and len(text) < _MAX_BYTES:
            continue
        if name in allowed or f"{files.digest(path)}  {path}" in known:
            continue
        if name in installed and folder.endswith("-info"):
            copies.remove(folder)
        else:
            copies.remove(path)  # it may be a link
            files.write(path, re.sub(rb"pytest11(-off)?", _OFF, text), 0, 0o644, 0)
            found.append(name)
    return found


def plain(name: str) -> str:
    """A package's name, in one of its spellings."""
    return re.sub(r"[-_.]+", "_", name).lower()


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError):
        return files.read(os.path.realpath(path), 0, _MAX_BYTES)
    return b"pytest11"  # such as a pipe, which could say anything


def _record(name: str) -> str:
    """What the image's last layer noted."""
    with open(f"{_HOME}/{name}", errors="surrogateescape") as file:
        return file.read()
