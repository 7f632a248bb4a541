"""Read a unit such as `meV/Å^2` or `kJ mol-1` where it stands in prose.

The vocabulary leaves out symbols that are English words, such as `at`, `in`, `a` and `as`. The
tests hold each size against Pint's.
"""

from __future__ import annotations

import functools
import math
import re

_BASES = ("m", "g", "s", "A", "K", "rad")
# {symbols: names}: its size, in the units above it. These take a prefix.
_PREFIXED = {
    "m: meter metre": "",
    "g: gram": "",
    "s: second sec": "",
    "A: ampere amp": "",
    "K: kelvin": "",
    "rad: radian": "",
    "mol: mole": "6.02214076e23",  # a number, so that kJ/mol converts to eV
    "Hz: hertz": "1 s-1",
    "N: newton": "1e3 g m s-2",
    "J: joule": "1 N m",
    "W: watt": "1 J s-1",
    "Pa: pascal": "1 N m-2",
    "C: coulomb": "1 A s",
    "V: volt": "1 J C-1",
    "S: siemens": "1 A V-1",
    "\u03a9 Ohm: ohm": "1 S-1",
    "F: farad": "1 C V-1",
    "T: tesla": "1 V s m-2",
    "L: liter litre": "1e-3 m3",
    "eV: electronvolt": "1.602176634e-19 J",
    "Ha Eh E_h: hartree": "4.359744722206e-18 J",
    "Ry Ryd: rydberg": "0.5 Ha",
    "cal: calorie": "4.184 J",
    "Wh:": "3600 J",
    "Ah:": "3600 C",
    "bar: bar": "1e5 Pa",
    "Torr: torr": "133.32236842105263 Pa",
    "Da: dalton": "1.66053906892e-24 g",
}
_PLAIN = {
    "\u00c5: \u00e5 ang angstrom \u00e5ngstr\u00f6m angstr\u00f6m \u00e5ngstrom": "1e-10 m",
    ": bohr": "5.29177210544e-11 m",
    ": micron": "1e-6 m",
    ": wavenumber": "100 m-1",
    "cc:": "1e-6 m3",
    "u: amu": "1 Da",
    "min: minute": "60 s",
    "h hr: hour": "3600 s",
    ": day": "86400 s",
    ": erg": "1e-7 J",
    "dyn: dyne": "1e-5 N",
    "atm: atmosphere": "101325 Pa",
    "psi:": "6894.757293168 Pa",
    "cP: centipoise": "1e-3 Pa s",
    ": debye": "3.33564095198e-30 C m",
    "\u03bcB \u03bc_B: mub mu_b \u03bcb": "9.2740100657e-24 A m2",
    "\u00b0: deg degree": f"{math.pi / 180} rad",
    "degC: celsius": "1 K",
    "degF: fahrenheit": f"{5 / 9} K",
    "%: percent": "0.01",
    "ppm:": "1e-6",
}
_ZEROS = {"degC": 273.15, "degF": 459.67 * 5 / 9}  # in kelvins
_PREFIXES = {
    **{"f": -15, "p": -12, "n": -9, "u": -6, "\u03bc": -6, "m": -3, "c": -2, "d": -1, "h": 2},
    **{"k": 3, "M": 6, "G": 9, "T": 12, "femto": -15, "pico": -12, "nano": -9, "micro": -6},
    **{"milli": -3, "centi": -2, "kilo": 3, "mega": 6, "giga": 9, "tera": 12},
}
_MISCASED = {one.lower(): one for one in ("eV", "meV", "Ha", "Ry", "GPa", "MPa", "THz", "kJ")}
_MISCASED |= {"kbar": "kbar", "kcal": "kcal", "ryd": "Ry", "eh": "Ha"}
_COUNTS = ("atom", "fu", "cell", "molecule")
_POWERS = {"square": 2, "sq": 2, "cubic": 3, "squared": 2, "cubed": 3, "inverse": -1}
_PHRASES = {
    r"f\.u\b\.?|(?:\w{2,20} (?=formula))?formula(?:[ -]units?)?": "fu",
    "A\u00b0": "\u00c5",
    r"a_?0\b|bohr radi(?:i|us)": "bohr",
    r"u_?B\b": "\u03bcB",
    r"(?:unit |primitive |conventional |super|\d+-atom )cells?": "cell",
    r"bohr[ -]mag(?:netons?)?\b\.?": "\u03bcB",
    r"(?:\u00b0|deg(?:rees?)?) ?(?:C|celsius)\b": "degC",
    r"(?:\u00b0|deg(?:rees?)?) ?(?:F|fahrenheit)\b": "degF",
    r"(?:\u00b0|degrees?) ?(?:K|kelvin)\b": "K",
    r"(?:wt|at|mol|vol)\.? ?%|per cent\b": "%",
}
_TOKEN = (
    r"[ \t]*(?:(?P<over>1?/|per\b)|(?P<bracket>[()])|[*\u00b7]"
    r"|(?<=[a-zA-Z])[.-](?=[a-zA-Z]{{1,3}}\b)"
    r"|(?P<name>(?i:{phrases}|(?:[a-z]{{4,5}}[ -]?)?electron[ -]?volts?)"
    r"|[^\W\d_]+(?:_[A-Za-z]\b)?|[%\u00b0])"
    r"(?:(?:\^|\*\*)?(?P<power>[-+]?\d(?!\.?\d)|(?<=[*^])\([-+]?\d\))| (?P<word>squared|cubed))?)"
).format(phrases="|".join(_PHRASES))
_MAX_TOKENS = 12


class Unit:
    """`size` is in metres, grams, seconds, amperes, kelvins and radians, to these `powers`."""

    def __init__(self, size: float = 1, powers: tuple[int, ...] = (0,) * len(_BASES)) -> None:
        self.size, self.powers = size, powers
        self.zero = 0.0  # of a temperature scale
        self.count = 0  # the power of atoms, cells and the like, which have no size
        self.basis = ""  # which of `_COUNTS` that is, if it is one of them

    def times(self, other: Unit, power: int) -> Unit:
        """This unit multiplied by a power of the other."""
        powers = tuple(a + power * b for a, b in zip(self.powers, other.powers, strict=True))
        product = Unit(self.size * other.size**power, powers)
        product.count = self.count + power * other.count
        product.basis = self.basis or other.basis
        return product

    def measures(self, other: Unit) -> bool:
        """Whether both are of one kind. An energy per atom is an energy, but none per cell."""
        if self.basis and other.basis and self.basis != other.basis:
            return False
        return self.powers == other.powers and (any(self.powers) or self.count == other.count)

    def to(self, other: Unit, value: float) -> float:
        """A value in this unit, converted to the other and rounded to 14 digits."""
        return float(
            f"{value * (self.size / other.size) + (self.zero - other.zero) / other.size:.14g}"
        )


@functools.cache
def vocabulary() -> dict[str, tuple[Unit, bool]]:
    """{symbol, or name in lower case: its unit, and whether it takes a prefix}."""
    found: dict[str, tuple[Unit, bool]] = {}
    for spellings, definition in (_PREFIXED | _PLAIN).items():
        symbol = spellings.partition(":")[0]
        if definition:
            size, *parts = definition.split()
            unit = Unit(float(size))
            for part in parts:
                name = part.rstrip("-0123456789")
                unit = unit.times(found[name][0], int(part[len(name) :] or 1))
        else:
            unit = Unit(1, tuple(int(base == symbol) for base in _BASES))
        unit.zero = _ZEROS.get(symbol, 0)
        found |= dict.fromkeys(spellings.replace(":", " ").split(), (unit, spellings in _PREFIXED))
    return found


def _counted(basis: str) -> Unit:
    unit = Unit()
    unit.count, unit.basis = 1, basis
    return unit


@functools.lru_cache(maxsize=1024)
def _named(name: str, second_sense: bool) -> Unit | None:
    name = next((to for one, to in _PHRASES.items() if re.fullmatch(one, name, re.I)), name)
    # A bare A is an ångström before it is an ampere, and a bare C a coulomb before a temperature.
    name = ({"C": "degC"} if second_sense else {"A": "\u00c5"}).get(name, name)
    if second_sense and re.fullmatch("(?:c?m|k?g|mol)K", name):  # W/mK and J/kgK
        return (_named(name[:-1], False) or Unit()).times(vocabulary()["K"][0], 1)
    known, word = vocabulary(), re.sub("[ -]", "", name.lower())
    if word.removesuffix("s") in _COUNTS:
        return _counted(word.removesuffix("s"))
    words = (word, word.removesuffix("s")) if len(word) > 3 else (word,) * (len(word) == 3)
    for spelling in (name, _MISCASED.get(word, name), *words):
        if spelling in known:
            return known[spelling][0]
        for prefix, exponent in _PREFIXES.items():
            rest = spelling.removeprefix(prefix)
            fits = spelling not in words or len(prefix) > 1 or len(rest) < 4
            if fits and rest in known and known[rest][1]:
                return Unit(10.0**exponent).times(known[rest][0], 1)
    return None


def read(text: str, second_sense: bool = False) -> tuple[Unit | None, int]:
    """The unit at the start of plain `text`, and where it ends. All after a `/` divides."""
    parts: list[tuple[Unit, int]] = []
    sign, raised, position, end, bracketed, divides = 1, 1, 0, 0, False, False
    for _ in range(_MAX_TOKENS):
        if not (token := re.compile(_TOKEN).match(text, position)):
            break
        position, name = token.end(), token["name"]
        if token["over"]:
            sign = -1
        elif token["bracket"] == "(":
            if not divides:
                break  # a remark
            bracketed = True
        elif token["bracket"]:
            if not bracketed:
                break
            end, bracketed = position, False
        elif name in _POWERS:
            raised = _POWERS[name]
        elif name:
            part = _named(name, second_sense)
            if not part and divides and parts and re.fullmatch(r"[A-Za-z]{2,}|[A-Z]", name):
                part = _counted("")  # per vacancy, per Fe
            power = int((token["power"] or "1").strip("()")) * _POWERS.get(token["word"], 1)
            loose = parts and not (divides or token["power"] or bracketed)
            if not part or (loose and _is_prose(name, part, text[position:])):
                break
            if sum(abs(math.log10(one.size) * n) for one, n in [*parts, (part, power * 3)]) > 280:
                break
            parts.append((part, sign * raised * power))
            raised, end = 1, position
        divides = bool(token["over"]) or name in _POWERS
    if len(parts) == 1 and parts[0][1] == 1:
        return parts[0][0], end  # only here does a temperature keep its zero
    unit = functools.reduce(lambda so_far, part: so_far.times(*part), parts, Unit())
    return (unit, end) if parts else (None, 0)


def _is_prose(name: str, unit: Unit, after: str) -> bool:
    """Whether a word after a unit starts something else: `eV A perfect crystal`, `K T = 0`."""
    return bool(
        unit.count or re.match(r" ?=", after) or (name == "A" and re.match(" [a-z]", after))
    )


def convert(value: float, unit: str, wanted: str) -> float | None:
    """`value`, in the unit that `unit` starts with, as a number of `wanted`; None if unlike."""
    for second_sense in (False, True):
        given, target = read(unit, second_sense)[0], read(wanted, second_sense)[0]
        if given and target and given.measures(target):
            return given.to(target, value)
    return None


def is_unit(text: str) -> bool:
    """Whether all of plain `text` is one unit."""
    return 0 < read(text)[1] == len(text.rstrip())
