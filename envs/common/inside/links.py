"""How the numbers of an answer bear on each other: as one value, as rivals, or as a calculation."""

from __future__ import annotations

import itertools
import re

from . import cues
from .mentions import Mention

_NEAR = 0.6  # the smaller of two numbers over the larger, above which they may be tries at one
_ROUGH = 2e-3  # the share by which a conversion with a rounded constant may be off


def agree(a: Mention, b: Mention) -> bool:
    """Whether one is the other, rounded or in another unit."""
    if a.unit and b.unit and not a.unit.measures(b.unit):
        return False
    if a.unit and b.unit and (a.unit.size, a.unit.zero) != (b.unit.size, b.unit.zero):
        slack = (a.step + b.step * b.unit.size / a.unit.size) / 2 + _ROUGH * abs(a.value)
        return abs(a.value - b.unit.to(a.unit, b.value)) <= slack
    fine, coarse = sorted((a, b), key=lambda one: one.step)
    # One digit is a value of its own, unless it is said to be rounded.
    rounded = abs(coarse.value) > 9.5 * coarse.step or re.search(cues.ROUNDED, coarse.lead)
    slack = coarse.step / 2 if rounded and fine.step < coarse.step else 0
    return abs(a.value - b.value) <= slack * (1 + 1e-9)


def alike(a: Mention, b: Mention) -> bool:
    """Whether both could be values of one quantity."""
    if a.unit and b.unit:
        return a.unit.measures(b.unit) and (a.unit.count == b.unit.count or near(a, b))
    nouns = {cues.noun(one.tail) if not one.unit else "a unit" for one in (a, b)}
    return len(nouns - {""}) < 2


def near(a: Mention, b: Mention) -> bool:
    """Whether both could be tries at one number, whatever their signs."""
    other = b.unit.to(a.unit, b.value) if a.unit and b.unit else b.value
    low, high = sorted((abs(a.value), abs(other)))
    return low >= _NEAR * high or (a.step == b.step == 1 and high - low <= 3)


def compete(a: Mention, b: Mention) -> bool:
    """Whether they are of one kind and disagree, so that only one can be the answer."""
    return alike(a, b) and not agree(a, b)


def same_unit(a: Mention, b: Mention) -> bool:
    """Whether their units are written alike."""
    return a.unit_text.strip() == b.unit_text.strip()


class Links:
    """What the text between neighbours makes of them. Members of a list take its last unit."""

    def __init__(self, text: str, found: list[Mention]) -> None:
        self._text = text
        self.series: dict[Mention, list[Mention]] = {}  # each member's list or range
        self.choices: set[Mention] = set()  # in a range, or beside "or"
        self.operands: set[Mention] = set()
        self.results: set[Mention] = set()
        self.former: set[Mention] = set()  # as in "it falls from 2 to 1"
        self.settings: set[Mention] = set()  # the 2 of "at 1 and 2"
        self._differing: set[Mention] = set()  # from the next member of its list
        for a, b in reversed(list(itertools.pairwise(found))):
            self._link(a, b)
        # A value that is only repeated, or given in a second unit, makes no list.
        lists = {id(self.series[one]) for one in self._differing}
        self.series = {one: row for one, row in self.series.items() if id(row) in lists}
        for a, b in itertools.pairwise(found):
            worked = a in self.operands or a in self.results or cues.rules_out(a)
            if worked and re.fullmatch(cues.EQUALS, self._text[a.end : b.start].strip()):
                self.results.add(b)
        self._link_past_remarks([one for one in found if not one.bracketed])

    def _link(self, a: Mention, b: Mention) -> None:
        """Record what the text between two neighbours makes of them."""
        gap = self._text[a.end : b.start]
        if len(gap) > 60 or a.table or b.table:
            return
        if not a.unit and (noun := cues.noun(gap)) and noun == cues.noun(b.tail):
            gap = gap.replace(noun, "", 1)
        gap = gap.strip(" ") or " "
        if re.fullmatch(cues.OPERATOR, gap) and not ("-" in gap and not alike(a, b)):
            if not re.search(cues.NUMBERED, a.lead) or "-" not in gap:
                self.operands |= {a, b}
        elif gap == "to" and re.search(cues.CHANGE, a.lead):
            self.former.add(a)
            self.results.add(b)
        elif gap == "and" and cues.is_condition(a) and same_unit(a, b) and a.unit:
            self.settings.add(b)
        elif self._listed(a, b, gap):
            if b.unit and not a.unit:
                a.take_unit(b.unit_text)
            # 1.5 and 1.54 are two guesses, unless the answer says that one is rounded.
            coarse = max(a.step, b.step) > abs(a.value) / 100 and a.value != b.value
            rounded = not (coarse and same_unit(a, b)) or re.search(cues.ROUNDED, gap)
            self.series[a] = self.series.setdefault(b, [b])
            self.series[a].append(a)
            if not (agree(a, b) and rounded):
                self._differing.add(a)
                if re.search(cues.CHOICE, gap) or re.search(r"(?i)(between|one of)\W*$", a.lead):
                    self.choices |= {a, b}

    def _link_past_remarks(self, outside: list[Mention]) -> None:
        """As in `1 eV (likely), 1.2 eV (less so)`."""
        for a, b in itertools.pairwise(outside):
            remarked = re.match(r" \([^()]{1,60}\)(?:[,;]| /) $", self._text[a.end : b.start][:70])
            own = remarked and not (cues.is_comparison(a) or cues.is_comparison(b))
            if own and compete(a, b):
                self.series[b] = self.series.setdefault(a, [a])
                self.series[a].append(b)

    def _listed(self, a: Mention, b: Mention, gap: str) -> bool:
        if gap == "\u2248" or not (re.fullmatch(cues.LINK, gap) and alike(a, b)):
            return False
        if re.search(cues.CHOICE, gap):
            return True
        if "\n" in gap:  # only lines that hold nothing else
            follows = gap.count("\n") == 1 and re.search(r"(?i)(?:it is|answer(:| is)) $", a.lead)
            return bool(follows or b in self.series or not re.search(r"[^\W\d]", a.lead))
        if "(" in gap:
            return bool(a.unit) == bool(b.unit) and near(a, b) and b.tail.startswith(")")
        return b in self.series or not (cues.is_condition(a) or re.match(cues.DIFFERENCE, b.tail))
