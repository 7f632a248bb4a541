"""Find every number in plain text, with its unit and the words around it."""

from __future__ import annotations

import bisect
import itertools
import math
import re

from . import cues, units
from .cues import Mention as Mention
from .errors import Unclear

MAX_NUMBERS = 2000
_REACH = 160  # characters of context on each side of a number
_DECIMAL_COMMA = r"[1-9]\d{0,2}(?:[ .]\d{3})+,\d{1,2}(?![,.]?\d)"  # after groups of three
_DIGITS = (
    rf"(?:{_DECIMAL_COMMA}"
    r"|[1-9]\d{0,2}(?:(?:,\d{3})+(?!,?\d)|(?: \d{3})+(?!\d| \d{1,2}\b)|(?:['_]\d{3})+(?!\d))"
    r"(?:\.\d+)?|(?<!\d,)\d+,\d+(?![,.]?\d)|\d+(?:\.\d+|\.(?=[eEdD][-+]?\d))?|\.\d+)"
)
_POWER = r"10 ?\^ ?(?:[-+]? ?\d{1,3}|\([-+]?\d{1,3}\))(?!\.?\d)"
_TIMES_TEN = rf" ?[xX*\u00d7\u00b7] ?(?:{_POWER}|10-\d\d?\b)"
_EXPONENT = r"(?:[eEdD][-+]?| ?[eE] ?[-+]| e)\d{1,3}(?!\d)"
# Not the digits of a name, as in Al2O3, P6_3 or Fm-3m. Only ASCII joins: Chinese has no spaces.
_START = r"(?<![A-Za-z\u00c5\u0391-\u03c9\d_^])(?<![\d.]\.)(?<![A-Za-z^]-)(?<![A-Za-z]\d/)"
_ROOT = r"\u221a ?(?:\d{1,9}|\(\d{1,9}\))"
_EXACT = (  # 3√2, √3/2, 1/√2, 2π and π/4
    rf"(?<!\))(?<![\d)] )(?:(?:\d{{1,9}}[ /]?)?{_ROOT}|\d{{1,9}}\u03c0|\u03c0(?=/\d))"
    r"(?:/[1-9]\d{0,8})?(?![/\d]|\.\d| ?[\u03c0\u221a])"
)
_NUMBER = (
    rf"(?P<sign>[-+]|(?:(?<=[=\u2248(])|(?<=[=\u2248] )|(?<=\bis ))- |(?i:negative|minus) )?"
    rf"(?:(?P<power>{_POWER})|(?P<exact>{_EXACT})"
    r"|(?:(?P<whole>\d{1,3}) )?(?P<above>\d{1,9})/(?P<below>[1-9]\d{0,8})(?![./,]?\d|\^)"
    rf"|(?P<digits>{_DIGITS})(?:\(\d{{1,3}}\)|(?<=\.\d\d\d) \(\d\d?\)|\^\+[\d.]+_-[\d.]+)?"
    rf"(?P<exponent>{_EXPONENT}|{_TIMES_TEN})?)"
)
_PLUS_MINUS = rf" ?(?:\u00b1|\+/?-) ?(?P<size>[\d.]+)(?:{_EXPONENT})?(?: ?%(?= ?[A-Za-z\u00c5]))?"
SPACE_GROUP = r"\b[PIFCR](?: (?:-?[1-6][1-5]?(?:/[a-emn])?|[a-emn])){2,3}\b(?!\.\d)"  # P 63/m m c
_GRID = r"(?<![\d.])\d\d?(?: ?[x\u00d7] ?\d\d?){2}(?= [A-Za-z\u0393])"  # a 4x4x4 mesh
_UNIT_APART = (  # in brackets, in the next cell, after "in", or alone on the next line
    r" ?[(\[](?:in )?([^\d()\[\]][^()\[\]]{0,24})[)\]]| ?\| ?([^|\n\d][^|\n]{0,24})(?=\|)"
    r"|,? in ([^\s,;]{1,25}?)(?=\.?(?:\s|$))|\s{1,4}([^\s\d]\S{0,24}?)(?=\.?$)"
)
_SCALES = {"thousand": 3, "million": 6, "billion": 9}
_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
# Where a number in words counts in an answer that has digits too.
_STATED = r"(?:(?<=\b(?:is|be) )(?!one)|(?<=\bto )(?=zero)|^(?!one)(?=\S+ [a-z]+s\b))"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SENTENCE_END = (
    r"(?<!\b(?:vs|ca|cf|al))(?<!\b(?:i\.e|e\.g|exp))(?<!approx)(?!(?<=\b[Nn]o)\. \d)[.!?](?=\s)"
    r"|\n|\u3002"
)


def find(text: str) -> list[Mention]:
    """In order. A list's numbering and an uncertainty are left out."""
    numbering = r"(?m)^[ \t]{0,8}\(?(\d{1,2})[.)] +(?=\S)"
    if (listed := re.findall(numbering, text)) and (len(listed) > 1 or listed == ["1"]):
        text = re.sub(numbering, lambda one: " " * len(one[0]), text)
    text = re.sub(f"{SPACE_GROUP}|{_GRID}", lambda one: "G" * len(one[0]), text)
    found = _scan(text)
    found = sorted(found + _spelled(text, _STATED if found else ""), key=lambda one: one.start)
    field = re.search(r"""(?i)\bunits?["']? ?[:=] ?["']?([^"'\n},]{1,25})""", text)
    ends = [one.end() for one in re.finditer(SENTENCE_END, text)]
    for before, one in zip([None, *found], found, strict=False):
        one.sentence = bisect.bisect_right(ends, one.start)
        opening = max(ends[one.sentence - 1] if one.sentence else 0, one.start - _REACH)
        _place(one, text, opening, before.end if before else 0)
        across = before and before.unit and one.unit and not before.unit.measures(one.unit)
        if before and across and one.lead == text[before.end : one.start]:
            one.clause = (before.clause + one.lead)[-_REACH:]
        if field and not one.unit and not cues.noun(one.tail):
            one.take_unit(field[1])
    for _, group in itertools.groupby(found, lambda one: one.sentence):
        # In `12: 4 here and 8 there`, the parts explain the whole, as a remark in brackets would.
        row = list(group)
        parts = [one for one in row[1:] if ": " in text[row[0].end : one.start]]
        if len(parts) > 1 and sum(one.value for one in parts) == row[0].value:
            for one in parts:
                one.bracketed = True
    return found


def _scan(text: str) -> list[Mention]:
    found: list[Mention] = []
    position, number = 0, re.compile(_START + _NUMBER, re.ASCII)
    while True:
        # In 0.1-0.4 eV and 1 eV-2 eV, the dash is no sign.
        dash = found and found[-1].end == position and text.startswith("-", position)
        match = re.compile(_NUMBER, re.ASCII).match(text, position + 1) if dash else None
        if not (match := match or number.search(text, position)):
            return found
        position = match.end()
        if len(match[0]) > 400 or not (one := _mention(match, text)):
            continue
        if found and match["sign"] == "minus " and not text[found[-1].end : one.start].strip():
            one.value, one.start = -one.value, one.start + len("minus ")
        found.append(one)
        position = one.end
        if len(found) > MAX_NUMBERS:
            raise Unclear(f"the answer holds over {MAX_NUMBERS:,} numbers")


def _exponent(text: str | None) -> int:
    return int(re.findall(r"[-+]?\d+", text.replace(" ", ""))[-1]) if text else 0


def _mention(match: re.Match[str], text: str) -> Mention | None:
    start, end = match.span()
    digits, exponent = match["digits"] or "1", _exponent(match["exponent"] or match["power"])
    if re.fullmatch(_DECIMAL_COMMA, digits):
        digits = digits.replace(".", "").replace(",", ".")
    elif re.fullmatch(r"0,\d+|\d+,(?:\d\d?|\d{4,})|\d{4,},\d+", digits):
        digits = digits.replace(",", ".")
    digits = re.sub(r"[, '_]", "", digits)
    shares = not match["exponent"]  # in 1.2 ± 0.1 x 10^3, the power is that of both
    if spread := re.compile(_PLUS_MINUS).match(text, end):
        end = spread.end()
        shares = shares and _size(spread) < float(digits)
    closes = text[start - 1 : start] == "(" and text.startswith(")", end)
    if closes and (spread or re.match(_TIMES_TEN, text[end + 1 : end + 20])):
        start, end, shares = start - 1, end + 1, True
    if power := re.compile(f"{_TIMES_TEN}|(?<=\\)){_EXPONENT}").match(text, end):
        exponent, end = exponent + _exponent(power[0]) * shares, power.end()
    if scale := re.compile(r" (thousand|million|billion)\b").match(text, end):
        exponent, end = exponent + _SCALES[scale[1]], scale.end()
    value = float(f"{digits}e{exponent}")
    step = float(f"1e{exponent - len(digits.partition('.')[2])}")
    if match["exact"]:
        value, step = value * _exact(match["exact"]), 0
    elif match["above"] and not match["whole"] and cues.noun(text[end : end + _REACH]):
        value = float(match["above"])  # 12/40 runs
    elif match["above"]:
        value, step = (
            value * (int(match["whole"] or 0) + int(match["above"]) / int(match["below"])),
            0,
        )
    one = Mention(value if match["sign"] in (None, "+") else -value, step, start, end)
    _read_unit(one, text)
    joined = re.match(r"[A-Za-z]|\.\d", text[end : end + 2])  # 2nd, 3D, 4x4x4, 6.4.2
    return None if (joined and not one.unit) or not math.isfinite(value) else one


def _exact(text: str) -> float:
    value = 1.0
    for over, root, digits in re.findall(r"(/?)(\u221a?)[ (]*(\d+|\u03c0)", text):
        factor = math.pi if digits == "\u03c0" else int(digits) ** (0.5 if root else 1)
        value *= (1 / factor if factor else math.inf) if over else factor
    return value


def _size(spread: re.Match[str]) -> float:
    return float(spread["size"]) if re.fullmatch(r"\d*\.?\d+", spread["size"]) else math.inf


def _read_unit(one: Mention, text: str) -> None:
    after = text[one.end : one.end + _REACH]
    apart = re.match(_UNIT_APART, after)
    if apart and units.is_unit(unit := apart[apart.lastindex or 0].strip()):
        one.take_unit(unit)
        one.end += apart.end()
    else:
        one.end += one.take_unit(after)
    if one.unit and (spread := re.compile(f"{_PLUS_MINUS}(?:{_TIMES_TEN})?").match(text, one.end)):
        one.end = spread.end() + units.read(text[spread.end() : spread.end() + _REACH])[1]


def _spelled(text: str, place: str) -> list[Mention]:
    """Numbers below a hundred in words, where the pattern `place` lets them start."""
    values = {word: float(n) for n, word in enumerate(_WORDS.split())}
    values |= {word: 10.0 * n for n, word in enumerate(_TENS.split(), 2)}
    word, found = f"(?:{'|'.join(values)})", []
    pattern = (
        rf"(?i)(?<![\w-]){place}(?<!no )(?:({word})(?<=ty)[- ])?({word})\b(?!-| of\b| times\b)"
    )
    if not re.search(r"(?i)\b(?:hundred|thousand|million|point)\b", text):
        for match in list(re.finditer(pattern, text, re.ASCII))[:MAX_NUMBERS]:
            value = sum(values[part.lower()] for part in match.groups() if part)
            found.append(Mention(value, 1, *match.span()))
            _read_unit(found[-1], text)
    return found


def _place(one: Mention, text: str, opening: int, previous: int) -> None:
    """`opening` is where its sentence starts, and `previous` where the number before it ends."""
    before = text[opening : one.start]
    open_part = re.sub(r"[(\[][^()\[\]]*[)\]]", "", before)
    one.bracketed = bool(re.search(r"[(\[][^)\]]*$", open_part))
    one.label = re.split(r"[,;] |\band\b", before)[-1]
    lead = text[max(opening, previous) : one.start]
    # A remark in brackets straight after the number before it belongs to that number.
    lead = re.sub(r"^ ?\([^()]*\)", "", lead) if previous > opening else lead
    one.lead = re.split(r"[,;] (?=\S)", lead)[-1]
    one.opening = before
    one.tail = text[one.end : one.end + _REACH].partition("\n")[0]
    line = text.rfind("\n", 0, one.start) + 1
    if text[line : line + 9].lstrip().startswith("|"):
        cells = text[line : one.start].split("|")[1:]
        rows = re.search(r"(?:^|\n)((?: *\|.*\n)*)$", text[max(0, line - 4000) : line])
        heads = (rows[1] if rows else "").partition("\n")[0].split("|")[len(cells) :]
        first = cells[0] if len(cells) > 1 else ""
        one.table = 2 if re.match(r" *[-+.\d]", text[line:].lstrip()[1:20]) else 1
        one.lead = one.label = " ".join([*heads[:1], first, cells[-1]])[-_REACH:]
    one.clause = one.lead
    one.label = " ".join(re.findall(r"[^\W_]+'?", one.label.casefold()))
    if not one.unit:
        scaled = re.search(rf"\([x\u00d7]? ?{_POWER}[^()]*\) ?[:=] ?$", before)
        _unit_from_label(one, scaled[0] if scaled else one.lead)
    per = re.search(cues.BASIS, one.lead) or re.match(" " + cues.BASIS, one.tail)
    if per and one.unit and not one.unit.count:
        one.take_unit(f"{one.unit_text}/{per[1]}")


def _unit_from_label(one: Mention, label: str) -> None:
    """As in `Barrier (eV): 0.69`, `D (10^-6 cm2/s) = 3`, `in eV it is 0.69` and `"E_eV": 0.69`."""
    named = (
        r"[(\[](?:in )?([^()\[\]]{1,25})[)\]]|\bin ([^\s,:]{1,25})|_(?!min)([^\W\d_]{2,9})\"? ?[:=]"
        r"|\w/([^\W\d_]{2,9}|\u00c5) ?="
    )
    for match in re.finditer(named, label):
        unit = match[match.lastindex or 0]
        if power := re.match(rf"[x\u00d7]? ?({_POWER}|1e[-+]?\d\d?\b) ?", unit):
            scale, unit = float(f"1e{_exponent(power[1])}"), unit[power.end() :]
            one.value, one.step = float(f"{one.value * scale:.14g}"), one.step * scale
        if units.is_unit(unit) and not re.match("atom|cell|mol|fu", unit):  # E_atom is an energy
            one.take_unit(unit)
