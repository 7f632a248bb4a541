"""Make a text check on a simulation code's input see what the code would."""

from __future__ import annotations

import os
import re

from harness.images.mattools.inside import incar

_INCAR = r"INCAR([_.-].*)?|.*[_.-]INCAR"
# VASP, ABACUS, LAMMPS, and the .in of Quantum ESPRESSO and GPUMD. KPOINTS and POSCAR are left out,
# since their comments are labels.
_DECK = re.compile(rf"{_INCAR}|(INPUT|STRU)([_.-].*)?|in\..*|.*\.(in|lmp|lammps|pwi)")
_PROSE = (".md", ".json", ".csv", ".py", ".sh")
_GLOBAL_FLAGS = re.compile(r"(?:\(\?[aiLmsux]+\))*")


def is_deck(path: str) -> bool:
    """Whether the file's name is that of a simulation code's input."""
    return bool(_DECK.fullmatch(os.path.basename(path))) and not path.endswith(_PROSE)


def is_incar(path: str) -> bool:
    """Whether the file's name is INCAR, or a variant such as INCAR.relax."""
    return is_deck(path) and bool(re.fullmatch(_INCAR, os.path.basename(path)))


def as_read(text: str, path: str, pattern: str) -> str:
    """Without comments, unless `pattern` looks for one. An INCAR has each tag's first value."""
    if re.search(r"#|(?<![?<])!", re.sub(r"\[\^[^\]]*\]", "", pattern)):
        return text
    if is_incar(path):
        return "".join(f"{tag} = {given[0]}\n" for tag, given in incar.parse(text).items())
    marks = r"#|//" if os.path.basename(path).startswith(("INPUT", "STRU")) else r"#|!(?!=)"
    return re.sub(rf"(?<![ \t])[ \t]*({marks}).*", "", text)


def whole_numbers(pattern: str) -> str:
    """If it ends in a number, that must be the whole number: 600 is 600.0, and not 6000."""
    if not (number := re.search(r"(\.?)(?<![\\\d])\d+\)*$", pattern)):
        return pattern
    rest = r"\d*[1-9]" if number[1] else r"\d|\.\d*[1-9]"
    flags = _GLOBAL_FLAGS.match(pattern)
    split = flags.end() if flags else 0
    return rf"{pattern[:split]}(?:{pattern[split:]})(?!(?<=\d)(?:{rest}))"


def token_pattern(pattern: str, path: str) -> str:
    """Any spacing round `=`. In an INCAR, EDIFF is not the start of EDIFFG."""
    if is_incar(path) and pattern.isalpha():
        return pattern + r"(?!\w+ =)"
    return re.sub(r"(\\s\+)?=(\\s\+)?", r"\\s*=\\s*", pattern)
