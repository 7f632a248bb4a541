"""Read a LAMMPS text dump, with its columns and atoms in any order."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

MAX_ATOMS, MAX_FRAMES = 20_000, 20_000
_FRAME = re.compile(
    r"\s*(\d{1,18})\s+ITEM: NUMBER OF ATOMS\s+(\d{1,9})\s+"
    r"ITEM: BOX BOUNDS([^\n]*)\n([^I]*)ITEM: ATOMS([^\n]*)\n"
)


class Unfit(Exception):
    """Why the dump is not the one that was asked for."""


class Frame(NamedTuple):
    """The atoms at one step, in the order of their ids. Lengths are in Å."""

    cell: Array  # rows, in LAMMPS's lower triangular form
    periodic: list[bool]
    types: Array
    positions: Array  # from the box's corner; unwrapped, if the dump allows
    velocities: Array | None

    @property
    def volume(self) -> float:
        """The cell's volume in Å³."""
        return float(np.prod(np.diag(self.cell)))


def split(text: str) -> dict[int, str]:
    """{step: a frame's text}. Where a step comes twice, the later one counts."""
    parts = text.split("ITEM: TIMESTEP", MAX_FRAMES + 1)[1:]
    if len(parts) > MAX_FRAMES:
        raise Unfit(f"it has over {MAX_FRAMES} frames")
    heads = [_FRAME.match(part) for part in parts]
    if not heads or not all(heads):
        raise Unfit("it is not a LAMMPS text dump")
    return {int(head[1]): head.string for head in heads if head}


def parse(text: str) -> Frame:
    """One of the frames that `split` gives. Raises Unfit if it is incomplete or not sane."""
    head = _FRAME.match(text)
    if not head:
        raise Unfit("it is not a LAMMPS text dump")
    atoms, flags, names = int(head[2]), head[3].split(), head[5].split()
    if not 2 <= atoms <= MAX_ATOMS:
        raise Unfit(f"a frame must have from 2 to {MAX_ATOMS} atoms")
    words = text[head.end() :].partition("ITEM:")[0].split()
    if len(words) != atoms * len(names):
        raise Unfit("a frame is incomplete")

    def columns(*wanted: str) -> Array | None:
        if not set(wanted) <= set(names):
            return None
        return _numbers([words[names.index(one) :: len(names)] for one in wanted]).T

    if (labels := columns("id", "type")) is None:
        raise Unfit("it lacks the column id or type")
    order = np.argsort(labels[:, 0])
    corner, cell = _box(_numbers(head[4].split()), "xy" in flags)
    for suffix in ("u", "su", "", "s"):
        if (places := columns(*(axis + suffix for axis in "xyz"))) is not None:
            break
    else:
        raise Unfit("it has no positions")
    places = places @ cell if "s" in suffix else places - corner
    if "u" not in suffix and (images := columns("ix", "iy", "iz")) is not None:
        places = places + images @ cell
    velocities = columns("vx", "vy", "vz")
    periodic = [flag == "pp" for flag in ["pp", "pp", "pp", *flags][-3:]]
    moving = None if velocities is None else velocities[order]
    return Frame(cell, periodic, labels[order, 1], places[order], moving)


def _numbers(words: list[str] | list[list[str]]) -> Array:
    try:
        found = np.array(words, dtype=float)
    except ValueError:
        raise Unfit("it has text in place of a number") from None
    if not (np.abs(found) < 1e9).all():
        raise Unfit("it has a number that is not finite, or is over 1e9")
    return found


def _box(bounds: Array, tilted: bool) -> tuple[Array, Array]:
    """The corner and the cell. A tilted box is written as the bounds that enclose it."""
    if len(bounds) != (9 if tilted else 6):
        raise Unfit("a box is incomplete")
    rows = bounds.reshape(3, -1)
    xy, xz, yz = rows[:, 2] if tilted else (0, 0, 0)
    low = rows[:, 0] - [min(0, xy, xz, xy + xz), min(0, yz), 0]
    x, y, z = rows[:, 1] - [max(0, xy, xz, xy + xz), max(0, yz), 0] - low
    if not (min(x, y, z) >= 1 and max(x, y, z, abs(xy), abs(xz), abs(yz)) <= 1000):
        raise Unfit("a side of its box is not from 1 to 1000 Å")
    cell = np.array([[x, 0, 0], [xy, y, 0], [xz, yz, z]])
    if np.linalg.norm(np.linalg.inv(cell), axis=0).max() > 1:
        raise Unfit("its box is tilted until it is under 1 Å across")
    return low, cell
