"""Look up an INCAR's tags, and check each by itself."""

import difflib
import json
import re

from mattools import collection, finding
from mattools.inside import incar

Findings = list[dict[str, str]]

_TAG = r"[\w/]+"
_POSITIVE = ("ENCUT", "ENAUG", "KSPACING", "NELM", "NBANDS", "NCORE", "NPAR", "KPAR", "NEDOS")
_NOT_NEGATIVE = ("EDIFF", "NSW", "SIGMA", "POTIM", "TEBEG", "TEEND", "NELECT", "AMIX", "BMIX")
_LISTS = ("MAGMOM", "LDAUL", "LDAUU", "LDAUJ")
_ALSO = {"IBRION": (11, 12, 40), "LDAUTYPE": (3,), "ISIF": (8,)}  # which pymatgen's table lacks
_BY_FIRST_LETTER = ("ALGO", "PREC")


def read(text: str) -> tuple[dict[str, str], Findings]:
    """An INCAR's tags, each with its first value, and the faults of its syntax."""
    given = {tag: texts for tag, texts in incar.parse(text).items() if re.fullmatch(_TAG, tag)}
    stray = [one for one in incar.statements(text) if not re.match(rf"{_TAG}\s*=", one)]
    twice = [
        tag for tag, (first, *more) in given.items() if not all(incar.agree(first, x) for x in more)
    ]
    found = [finding("warning", "no_tag", f"{one[:60]!r} is not TAG = VALUE") for one in stray]
    found += [finding("error", "duplicate_tag", f"{tag} is given two values") for tag in twice]
    return {tag: texts[0] for tag, texts in given.items()}, found


def numbers(value: str) -> list[float]:
    """Up to the first word that is no number, with `4*0.6` written out."""
    return [one for one in incar.values(value) if isinstance(one, float)]


def number(tags: dict[str, str], tag: str, default: float) -> float:
    """The tag's first number, or the default."""
    return next(iter(numbers(tags.get(tag, ""))), default)


def flag(tags: dict[str, str], tag: str) -> bool:
    """Whether the tag is set to true."""
    return bool(incar.logical(tags.get(tag, "")))


def check(tags: dict[str, str]) -> Findings:
    """The tags that pymatgen does not know, and the values of a wrong type or range."""
    known = json.loads(collection.shipped("pymatgen", "io/vasp/incar_parameters.json").read_text())
    found = []
    for tag, value in tags.items():
        if tag not in known:
            close = difflib.get_close_matches(tag, known, 1, 0.75)
            hint = f": did you mean {close[0]}?" if close else ""
            found.append(finding("warning", "unknown_tag", f"{tag} is no tag that we know{hint}"))
        elif wanted := _wanted(tag, value, known[tag]):
            message = f"{tag} must be {wanted}, not {value[:60]!r}"
            found.append(finding("error", "bad_value", message))
    return found


def _wanted(tag: str, value: str, rule: dict) -> str | None:
    """What the value should be, if it is not."""
    kind, choices, values = rule.get("type"), rule.get("values"), numbers(value)
    choices = choices and [*choices, *(x for x in _ALSO.get(tag, ()) if x not in choices)]
    if kind == "bool":
        return ".TRUE. or .FALSE." if incar.logical(value) is None else None
    if tag in _BY_FIRST_LETTER and choices and not value[:1].isdigit():
        fits = value and any(choice[0].upper() == value[0].upper() for choice in choices)
        return None if fits else f"one of {', '.join(choices[:6])} and so on"
    if kind not in ("int", "float") and tag not in (*_POSITIVE, *_NOT_NEGATIVE, *_LISTS):
        return None
    if not values:
        return "a number"
    if kind == "int" and values[0] != int(values[0]):
        return "a whole number"
    if tag in ("ISPIN", "ISIF", "IBRION", "LDAUTYPE") and choices and values[0] not in choices:
        return f"one of {', '.join(map(str, choices))}"
    if tag in _POSITIVE and values[0] <= 0:
        return "above 0"
    return "at least 0" if tag in _NOT_NEGATIVE and values[0] < 0 else None
