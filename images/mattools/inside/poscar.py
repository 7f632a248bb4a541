"""Put a POSCAR that VASP accepts into the plain form that every reader takes."""

import itertools
import re

from .incar import uncommented, values

_FORTRAN = re.compile(r"(?<=[\d.])[dD](?=[-+]?\d+\b)")


def plain(text: str) -> str:
    """Without remarks and Fortran's notations, with one scale, and species and counts on a line.

    A text that is no POSCAR is left for its reader to refuse.
    """
    title, *lines = text.rstrip().split("\n")
    if len(lines) < 7:
        return text
    bare = [uncommented(line).strip() for line in lines]
    scale, cell = _numbers(bare[0]), [_numbers(line)[:3] for line in bare[1:4]]
    names = list(itertools.takewhile(lambda line: line[:1].isalpha(), bare[4:]))
    counts = list(itertools.takewhile(lambda line: line[:1].isdigit(), bare[4 + len(names) :]))
    rest = lines[4 + len(names) + len(counts) :]
    if not (scale and counts and rest and all(len(row) == 3 for row in cell)):
        return text
    amounts = [one for line in counts for one in _numbers(line)]
    # VASP 6 adds each potential's name and hash, as in Fe_pv/1a2b3c.
    species = [re.split(r"[_/]", word)[0] for line in names for word in line.split()]
    factors = scale[:3] if len(scale) > 2 else [1.0] * 3
    start = 2 if rest[0].strip()[:1].lower() == "s" else 1
    modes = [line.strip() or "Direct" for line in rest[:start]]
    cartesian = modes[-1][:1].lower() in "ck"
    end = start + int(min(sum(amounts), len(rest)))
    rows = [_position(row, factors if cartesian else [1.0] * 3) for row in rest[start:end]]
    head = [title, "1.0" if len(scale) > 2 else repr(scale[0])]
    head += [" ".join(repr(x * f) for x, f in zip(row, factors, strict=True)) for row in cell]
    head += [" ".join(species[: len(amounts)] if _is_remark(species[len(amounts) :]) else species)]
    head = [*(head if species else head[:-1]), " ".join(f"{one:.15g}" for one in amounts)]
    return "\n".join([*head, *modes, *rows, *rest[end:]]) + "\n"


def _is_remark(words: list[str]) -> bool:
    return bool(words) and not re.fullmatch(r"[A-Z][a-z]?", words[0])


def _numbers(line: str) -> list[float]:
    return [one for one in values(line) if isinstance(one, float)]


def _position(row: str, factors: list[float]) -> str:
    words = re.sub("([!#])", r" \1 ", _FORTRAN.sub("e", row)).replace(",", " ").split()
    if len(place := _numbers(" ".join(words[:3]))) != 3:
        return row
    flags = [re.sub(r"(?i)^(?:\.([tf])\w*\.?|([tf]))$", r"\1\2", word) for word in words[3:6]]
    flags = [one.upper() if one in ("t", "f") else one for one in flags]
    scaled = (repr(x * f) for x, f in zip(place, factors, strict=True))
    return " ".join([*scaled, *flags, *words[6:]])
