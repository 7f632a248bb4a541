"""Find the number that an answer commits to. Nothing here sees a reference value.

1. A number that is denied, retracted, a bound or part of a calculation is not a candidate.
2. The candidate of the highest `Rank` is the answer. Where several share that rank and differ, it
   is the first or the last of them, if no other is close enough to be a second try at it.
3. An answer that offers an alternative to that number commits to none.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import namedtuple

from . import cues, mentions, notation, units
from .errors import Unclear
from .mentions import Mention

# Each field outweighs all that follow it.
Rank = namedtuple(
    "Rank",
    "current declared own bold unbracketed unlisted unconditional uncounted prose alone concluded",
)
_SEVERAL = "the answer offers several values"
_NEAR = 0.6  # the smaller of two numbers over the larger, above which they may be tries at one
_ROUGH = 2e-3  # the share by which a conversion with a rounded constant may be off
_MAX_NEIGHBOURS = 3  # near numbers with other names that a report may hold, as in a, b and c


def number_in(answer: str | None, unit: str | None = None, *, needs_unit: bool = False) -> float:
    """The number that `answer` commits to, or else `Unclear`, which is a ValueError.

    With `unit`, the number is converted to it, and quantities of other kinds are passed over. A
    bare number is taken to be in `unit`, unless the answer `needs_unit`.
    """
    text = (answer or "").strip()
    if not needs_unit and re.fullmatch(r"-?[0-9]{1,99}(\.[0-9]{1,99})?", text):
        return float(text)
    return Reading(text).only(unit and notation.plain(unit), needs_unit)


def _agree(a: Mention, b: Mention) -> bool:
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


def _alike(a: Mention, b: Mention) -> bool:
    """Whether both could be values of one quantity."""
    if a.unit and b.unit:
        return a.unit.measures(b.unit) and (a.unit.count == b.unit.count or _near(a, b))
    nouns = {cues.noun(one.tail) if not one.unit else "a unit" for one in (a, b)}
    return len(nouns - {""}) < 2


def _near(a: Mention, b: Mention) -> bool:
    other = b.unit.to(a.unit, b.value) if a.unit and b.unit else b.value
    low, high = sorted((abs(a.value), abs(other)))
    return low >= _NEAR * high or (a.step == b.step == 1 and high - low <= 3)


def _rivals(a: Mention, b: Mention) -> bool:
    return _alike(a, b) and not _agree(a, b)


def _same_unit(a: Mention, b: Mention) -> bool:
    return a.unit_text.strip() == b.unit_text.strip()


def _outermost(tied: list[Mention], unit: str | None) -> Mention:
    """The first or the last of several values, if it is not one of several tries at one number."""
    ends = [
        end
        for end in (tied[0], tied[-1])
        if not any(_rivals(end, x) and (_near(end, x) or end.label == x.label) for x in tied)
    ]
    if not ends:
        raise Unclear(_SEVERAL)
    wanted = units.read(unit or "")[0]
    ends = [one for one in ends if not re.search(cues.WORKING, one.lead)] or ends
    ends = [one for one in ends if wanted and one.unit and one.unit.count == wanted.count] or ends
    # A sentence gives its result first, and a sheet of named values last.
    return ends[0] if re.search(cues.STATEMENT, ends[0].lead) else ends[-1]


class Reading:
    """An answer's candidates, each with its rank."""

    def __init__(self, answer: str) -> None:
        self.text, self._boxes, self._bold = notation.marked(answer)
        found = mentions.find(self.text)
        self._series: dict[Mention, list[Mention]] = {}  # each member's list or range
        self._choices: set[Mention] = set()  # in a range, or beside "or"
        self._operands: set[Mention] = set()
        self._results: set[Mention] = set()
        self._former: set[Mention] = set()  # as in "it falls from 2 to 1"
        for a, b in reversed(list(itertools.pairwise(found))):
            self._link(a, b)
        for a, b in itertools.pairwise(found):
            worked = a in self._operands or a in self._results or cues.rules_out(a)
            if worked and re.fullmatch(cues.EQUALS, self.text[a.end : b.start].strip()):
                self._results.add(b)
        self._link_past_remarks([one for one in found if not one.bracketed])
        retracted = cues.last(cues.RETRACTION, self.text)
        live = [
            one
            for one in found
            if one.start >= retracted and one not in self._operands and not cues.rules_out(one)
        ]
        self._corrected = cues.last(cues.CORRECTION, self.text)
        self._declared = self._declarations(found)
        self.ranks = {one: self._rank(one) for one in live}

    def _link(self, a: Mention, b: Mention) -> None:
        """Record what the text between two neighbours makes of them."""
        gap = self.text[a.end : b.start]
        if len(gap) > 60 or a.table or b.table:
            return
        if not a.unit and (noun := cues.noun(gap)) and noun == cues.noun(b.tail):
            gap = gap.replace(noun, "", 1)
        gap = gap.strip(" ") or " "
        if re.fullmatch(cues.OPERATOR, gap) and not ("-" in gap and not _alike(a, b)):
            if not re.search(cues.NUMBERED, a.lead) or "-" not in gap:
                self._operands |= {a, b}
        elif gap == "to" and re.search(cues.CHANGE, a.lead):
            self._former.add(a)
            self._results.add(b)
        elif self._listed(a, b, gap):
            if b.unit and not a.unit:
                a.take_unit(b.unit_text)
            # 1.5 and 1.54 are two guesses, unless the answer says that one is rounded.
            coarse = max(a.step, b.step) > abs(a.value) / 100 and a.value != b.value
            rounded = not (coarse and _same_unit(a, b)) or re.search(cues.ROUNDED, gap)
            if not (_agree(a, b) and rounded):
                self._series[a] = self._series.setdefault(b, [b])
                self._series[a].append(a)
                if re.search(cues.CHOICE, gap) or re.search(r"(?i)between\W*$", a.lead):
                    self._choices |= {a, b}

    def _link_past_remarks(self, outside: list[Mention]) -> None:
        """As in `1 eV (likely), 1.2 eV (less so)`."""
        for a, b in itertools.pairwise(outside):
            remarked = re.match(r" \([^()]{1,60}\)[,;] $", self.text[a.end : b.start][:70])
            own = remarked and not (cues.is_comparison(a) or cues.is_comparison(b))
            if own and _rivals(a, b) and _near(a, b):
                self._series[b] = self._series.setdefault(a, [a])
                self._series[a].append(b)

    def _listed(self, a: Mention, b: Mention, gap: str) -> bool:
        if gap == "\u2248" or not (re.fullmatch(cues.LINK, gap) and _alike(a, b)):
            return False
        if re.search(cues.CHOICE, gap):
            return True
        if "\n" in gap:  # only lines that hold nothing else
            follows = gap.count("\n") == 1 and re.search(
                r"(?i)(?:it is|answer:|answer is) $", a.lead
            )
            return bool(follows or b in self._series or not re.search(r"[^\W\d]", a.lead))
        if "(" in gap:
            return bool(a.unit) == bool(b.unit) and _near(a, b) and b.tail.startswith(")")
        return b in self._series or not (cues.is_condition(a) or re.match(cues.DIFFERENCE, b.tail))

    def _declarations(self, found: list[Mention]) -> dict[int, int]:
        """{sentence that follows "answer:" or the like: 2 for a final answer, and else 1}."""
        levels: dict[int, int] = {}
        for marker in list(re.finditer(cues.DECLARATION, self.text))[-20:]:
            first = next((one for one in found if one.start >= marker.end()), None)
            if first and not re.search(r"\w\.\s", self.text[marker.end() : first.start - 4]):
                levels[first.sentence] = max(
                    levels.get(first.sentence, 0), 1 + bool(marker["final"])
                )
        return levels

    def _rank(self, one: Mention) -> Rank:
        def inside(spans: list[notation.Span]) -> bool:
            return any(start <= one.start + 1 and one.start < end for start, end in spans[-200:])

        own = not (cues.is_comparison(one) or one in self._former)
        counted = bool(one.unit.count > 0 if one.unit else cues.noun(one.tail))
        declared = self._declared.get(one.sentence, 0)
        concluded = one in self._results or re.search(cues.CONCLUSION, one.opening)
        return Rank(
            current=one.start >= self._corrected
            and own
            and not (one.bracketed and self._corrected),
            declared=2 * declared + 3 * inside(self._boxes),
            own=own,
            bold=inside(self._bold) and not re.search(cues.NUMBERED, one.lead),
            unbracketed=not one.bracketed,
            unlisted=one not in self._series and one.table < 2,
            unconditional=not cues.is_condition(one),
            uncounted=not counted,
            prose=not one.table,
            alone=self._alone(one) and not counted,
            concluded=bool(concluded and not re.search(cues.WORKING, one.lead)),
        )

    def _alone(self, one: Mention) -> bool:
        """Whether the answer opens with it, or ends with a line that holds nothing else."""
        if re.search(r"\w", re.sub(cues.ROUGHLY, "", one.opening)):
            return False
        opens = one.start < 30 and one.sentence < 2 and not re.search(r"\d", self.text[: one.start])
        ends = len(self.text) - one.end < 9 and not re.search(r"\w", self.text[one.end :])
        return ends or (opens and not re.match(r" ?=| \w", one.tail))

    def only(self, unit: str | None, needs_unit: bool) -> float:
        """The one value that the answer commits to. See `number_in`."""
        amounts = {one: self._amount(one, unit) for one in self.ranks}
        fitting = [one for one in self.ranks if amounts[one] is not None]
        field = fitting + [one for one in self.ranks if self._stands_in(one, unit, fitting)]
        if not field or not (fitting or not needs_unit):
            kind = f" with a unit like {unit}" if needs_unit else f" in {unit}" if unit else ""
            raise Unclear(f"the answer states no number{kind}")
        best = self._best(sorted(field, key=lambda one: one.start), unit)
        if self._hedged(best):
            raise Unclear(_SEVERAL)
        amount = amounts[best]
        if amount is None and not best.unit:  # it has its unit where it is repeated, if anywhere
            twin = next((one for one in fitting if _agree(one, best)), None)
            if twin or not needs_unit:
                amount = (
                    units.convert(best.value, twin.unit_text, unit or "") if twin else best.value
                )
        if amount is None or not math.isfinite(amount):
            raise Unclear(f"the answer's number has no unit like {unit}")
        return amount

    @staticmethod
    def _amount(one: Mention, unit: str | None) -> float | None:
        if not unit:
            return one.value
        return units.convert(one.value, one.unit_text, unit) if one.unit else None

    def _stands_in(self, one: Mention, unit: str | None, fitting: list[Mention]) -> bool:
        """Whether a number without a fitting unit is put forward as the answer even so."""
        rank = self.ranks[one]
        if not unit or one in fitting:
            return False
        if one.unit:
            return (
                rank.declared > 0
                and rank.unconditional
                and not any(self.ranks[other].declared >= rank.declared for other in fitting)
            )
        if not fitting:
            return True
        plain = rank.unbracketed and rank.unconditional and rank.uncounted and rank.own
        stated = any(self.ranks[x].own and self.ranks[x].unbracketed for x in fitting[:50])
        marked = rank.declared or rank.alone or (rank.current and self._corrected)
        return bool(plain and (marked or not stated))

    def _best(self, field: list[Mention], unit: str | None) -> Mention:
        top = max(self.ranks[one][:-1] for one in field)
        tied = [one for one in field if self.ranks[one][:-1] == top]
        # Only the last conclusion is one: the others are steps towards it.
        ending = [one for one in tied if one.sentence == tied[-1].sentence]
        left = [one for one in ending if self.ranks[one].concluded] or tied
        if left[-1] in self._results and left is not tied:
            best = left[-1]
        else:
            best = left[0] if all(_agree(left[0], one) for one in left) else _outermost(left, unit)
        again = [one for one in field if one in tied or self.text[best.end : one.start] == " ("]
        same = [one for one in again if _agree(best, one) and _same_unit(best, one)]
        return min([best, *same], key=lambda one: one.step)

    def _hedged(self, best: Mention, most: int = 1) -> bool:
        """Whether the answer offers an alternative to `best`. A list may have `most` members."""
        rank = self.ranks[best]
        if best in self._choices or len(self._series.get(best, ())) > most:
            return True
        if not (rank.own and rank.unbracketed) and re.search(cues.GIVING_UP, self.text):
            return True
        settled = rank.declared or rank.bold or rank.concluded or (rank.current and self._corrected)
        doubts = cues.is_doubted(best)
        rivals = [one for one in self.ranks if _rivals(best, one)]
        for one in rivals:
            other = self.ranks[one]
            if not other.own or (bool(one.unit) != bool(best.unit) and not _near(best, one)):
                continue
            if most > 1 and not _near(best, one):
                continue
            stated = other.unconditional and other.unbracketed and other.unlisted and other.prose
            if doubts and stated and (_near(best, one) or cues.is_doubted(one)):
                return True
            if cues.is_doubted(one) and (one.start > best.start or not settled):
                return True
        later = [one for one in rivals if one.start > best.start and one.label.endswith(" is")]
        return any(a.label == b.label and _rivals(a, b) for a, b in itertools.pairwise(later))

    def states(self, one: Mention, asked: int) -> bool:
        """Whether a report stands by this candidate, as one of the `asked` numbers or beside them.

        A report may hold many quantities, so only a number that could be the same one competes.
        """
        rank, series = self.ranks[one], self._series.get(one, [one])
        pair = len(series) == 2 and not _near(*series)
        if self._hedged(one, max(asked, 1 + pair)):
            return False
        alike = [other for other in self.ranks if _alike(one, other)]
        twins = [other for other in alike if other is not one and _agree(one, other)]
        converted = [x for x in twins if not _same_unit(x, one)]
        rank = max(self.ranks[x] for x in (one, *converted))
        rivals = [other for other in alike if other is not one and other not in twins]
        marked = {x.value for x in self.ranks if self.ranks[x].declared or self.ranks[x].bold}
        neighbours = set()
        for other in rivals:
            theirs, near = self.ranks[other], _near(one, other)
            if not near and bool(one.unit) != bool(other.unit) and not theirs.declared:
                continue
            mine = rank
            if len(marked) < asked:  # what is marked may be another of the numbers asked for
                mine, theirs = (x._replace(declared=0, bold=False) for x in (rank, theirs))
            if theirs[:4] > mine[:4] and (near or asked == 1 or not mine.own):
                return False
            depth = len(mine) if asked == 1 else len(mine) - 2
            if near and theirs[:depth] > mine[:depth]:
                return False
            if theirs[:depth] == mine[:depth] and other not in series:
                if one.label == other.label and (one.label or near):
                    return False
                neighbours |= {other.value} if near else set()
        return len(neighbours) <= max(_MAX_NEIGHBOURS if asked > 1 else 2, asked)
