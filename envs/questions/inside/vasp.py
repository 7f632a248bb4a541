"""Verifiers that parse VASP's input files."""

from __future__ import annotations

import math
import re

from .common import Unreadable, judged, read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from harness import Submission

    from .common import Result

_MAX_REPEAT = 100_000
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([ed][-+]?\d+)?", re.ASCII)


def parse_incar(text: str) -> dict[str, list[str]]:
    """{TAG: every value that it is given}, without comments."""
    tags: dict[str, list[str]] = {}
    for line in text.replace("\\\n", " ").split("\n"):
        for statement in re.split(r"[#!]", line)[0].split(";"):
            tag, equals, value = statement.partition("=")
            if equals:
                tags.setdefault(tag.strip().upper(), []).append(value.strip())
    return tags


def values(text: str) -> list[float | bool | str]:
    """`4*0.6` is four numbers, `1D-6` a number, and `.TRUE.` the same as `T`."""
    found: list[float | bool | str] = []
    for word in text.lower().replace(",", " ").split():
        count, star, rest = word.partition("*")
        repeated = star and re.fullmatch(r"[0-9]{1,5}", count)
        word, times = (rest, int(count)) if repeated else (word, 1)
        value: float | bool | str = word
        if _NUMBER.fullmatch(word):
            value = float(word.replace("d", "e"))
        elif word.strip(".") in ("t", "true", "f", "false"):
            value = word.strip(".")[0] == "t"
        found += [value] * times
        if len(found) > _MAX_REPEAT:
            break
    return found


def _same(found: str, expected: str) -> bool:
    ours, theirs = values(found), values(expected)
    return len(ours) == len(theirs) and all(
        type(a) is type(b) and (math.isclose(a, b) if type(a) is type(b) is float else a == b)
        for a, b in zip(ours, theirs, strict=True)
    )


def incar_tags(
    submission: Submission, *, filename: str = "INCAR", tags: dict[str, bool | str], anywhere: bool
) -> Result:
    """Each tag has this value. A tag that is set twice must have it both times."""
    given = parse_incar(read_text(submission, filename, anywhere))
    for tag, expected in tags.items():
        found = given.get(tag.upper(), [])
        if not found or not all(_same(one, str(expected)) for one in found):
            return judged(False, tag, found[:5], expected)
    return judged(True, filename, {tag: given[tag.upper()][0] for tag in tags}, tags)


def kpoints_mesh(
    submission: Submission,
    *,
    filename: str = "KPOINTS",
    mesh: tuple[int, int, int],
    style: Literal["gamma", "monkhorst"] = "gamma",
    anywhere: bool,
) -> Result:
    """An automatic mesh with no shift."""
    lines = [
        re.split(r"[#!]", line)[0] for line in read_text(submission, filename, anywhere).split("\n")
    ]
    if len(lines) < 4 or values(lines[1])[:1] != [0.0]:
        raise Unreadable(f"{filename} is not an automatic mesh")
    shift = values(lines[4])[:3] if len(lines) > 4 else []
    found = {
        "style": lines[2].strip()[:1].lower(),
        "mesh": values(lines[3])[:3],
        "shifted": any(shift),
    }
    expected = {"style": style[0], "mesh": list(mesh), "shifted": False}
    return judged(found == expected, "the mesh", found, expected)
