"""Find the number that an answer commits to. Nothing here sees a reference value.

1. A number that is denied, retracted, a bound or part of a calculation is not a candidate.
   Nor is one that the answer names as another quantity than the one asked for.
2. The candidate of the highest `Rank` is the answer. Where several share that rank and differ, it
   is the first or the last of them, if no other is close enough to be a second try at it.
3. An answer that offers an alternative to that number, or gives up, commits to none.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import namedtuple

from . import cues, mentions, notation, units
from .errors import Unclear
from .links import Links, agree, alike, compete, near, same_unit
from .mentions import Mention

# Each field outweighs all that follow it.
Rank = namedtuple(
    "Rank",
    "current declared own bold unbracketed unlisted unconditional uncounted prose alone concluded",
)
_SEVERAL = "the answer offers several values"
_SHARE = r"(?is)(?!.*(?:%|per ?cent)).*\b(?:probability|fraction)\b.*"  # asked for out of 1
_PERCENT = r"(?<=\d)(?: ?(?:\u00b1|\\pm) ?[\d.]{1,20})?(?: |\\,)?(?:\\?%|per ?cent\b)"
_MAX_NEIGHBOURS = 3  # near numbers with other names that a report may hold, as in a, b and c


def number_in(
    answer: str | None, unit: str | None = None, *, needs_unit: bool = False, about: str = ""
) -> float:
    """The number that `answer` commits to, or else `Unclear`, which is a ValueError.

    With `unit`, the number is converted to it, and quantities of other kinds are passed over. A
    bare number is taken to be in `unit`, unless the answer `needs_unit`. `about` says in words what
    was asked for, so that a number which the answer calls something else is passed over too. If
    that is a probability or a fraction, and not in percent, 25% is 0.25.
    """
    text = (answer or "").strip()
    if not needs_unit and re.fullmatch(r"-?[0-9]{1,99}(\.[0-9]{1,99})?", text):
        return float(text)
    if not unit and re.fullmatch(_SHARE, about):
        text = re.sub(r"(?<![\d.])(\d+) out of (?=\d)", r"\1/", text)
        text = re.sub(_PERCENT, "e-2", text)
    return Reading(text, about).only(unit and notation.plain(unit), needs_unit)


def _is_plain(rank: Rank) -> bool:
    return bool(rank.unbracketed and rank.unconditional and rank.uncounted)


def _unnumbered(one: Mention) -> list[str]:
    return [word for word in one.label.split() if not word.isdecimal()]


def _outermost(tied: list[Mention], unit: str | None) -> Mention:
    """The first or the last of several values, if it is not one of several tries at one number."""
    ends = [
        end
        for end in (tied[0], tied[-1])
        if not any(
            compete(end, x) and (near(end, x) or _unnumbered(end) == _unnumbered(x)) for x in tied
        )
    ]
    if not ends:
        raise Unclear(_SEVERAL)
    wanted = units.read(unit or "")[0]
    ends = [one for one in ends if not re.search(cues.WORKING, one.lead)] or ends
    ends = [one for one in ends if not re.match(cues.DIFFERENCE, one.tail)] or ends
    ends = [one for one in ends if wanted and one.unit and one.unit.count == wanted.count] or ends
    # A sentence or an object gives its result first, and a sheet of named values last.
    return ends[0] if re.search(f'{cues.STATEMENT}|": $', ends[0].lead) else ends[-1]


class Reading:
    """An answer's candidates, each with its rank."""

    def __init__(self, answer: str, about: str = "") -> None:
        self._asked = cues.terms(about)
        self._plurals = re.findall(r"\b[a-z]+s\b", about)  # a count of these may be the answer
        # In "f when x is 3", a letter may be what is given and not what is asked for.
        self._symbols = [] if re.search(r"\d", about) else re.findall(r"\b[b-zB-Z]\b", about)
        self.text, self._boxes, self._bold = notation.marked(answer)
        found = mentions.find(self.text)
        self._links = Links(self.text, found)
        self._name_listed()
        retracted = cues.last(cues.RETRACTION, self.text)
        live = [
            one
            for one in found
            if one.start >= retracted
            and one not in self._links.operands
            and not cues.rules_out(one)
        ]
        self._corrected = cues.last(cues.CORRECTION, self.text)
        self._declared = self._declarations(found)
        self.ranks = {one: self._rank(one) for one in live}
        for one in [one for one in live if self.ranks[one].bold][:50]:
            if any(self._supersedes(later, one) for later in live):
                self.ranks[one] = self.ranks[one]._replace(bold=False)
        self._compared = [one for one in live if not self.ranks[one].own]
        # With nothing to compare it to, an error or a measured value is the result itself.
        if self._compared and not any(map(self._could_be_compared, live)):
            for one in self._compared:
                self.ranks[one] = self.ranks[one]._replace(own=_is_plain(self.ranks[one]))

    def _name_listed(self) -> None:
        """Take the value that was asked for out of `a and b are 1 and 2, respectively`."""
        for row in {id(row): row for row in self._links.series.values()}.values():
            first, *_, last = members = sorted(set(row), key=lambda one: one.start)
            subject = re.fullmatch(r"\(?(.+?)\)? (?:are |were |= \()", first.opening.lstrip())
            if not subject or not re.match(r",? respectively|\)", last.tail):
                continue
            names = re.split(",? and |, ", subject[1])
            asked = [name for name in names if self._match(cues.terms(name), name) > 0]
            if len(names) == len(members) and len(asked) == 1:
                one = members[names.index(asked[0])]
                one.opening = one.lead = one.clause = f"{asked[0]} = "
                one.bracketed = False
                del self._links.series[one]

    def _supersedes(self, later: Mention, one: Mention) -> bool:
        """Whether `later` is the conclusion about the same quantity."""
        rank = self.ranks[later]
        if later.start <= one.start or not (rank.own and _is_plain(rank) and compete(one, later)):
            return False
        settles = rank.concluded or re.search(cues.SETTLING, later.lead)
        same = near(one, later) or (later.unit and cues.name(later) <= cues.name(one))
        return bool(settles and same)

    def _could_be_compared(self, one: Mention) -> bool:
        rank, other = self.ranks[one], self._compared[0]
        return bool(rank.own and (_is_plain(rank) or (alike(one, other) and near(one, other))))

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

        own = not (cues.is_comparison(one) or one in self._links.former)
        noun = (one.unit_text if one.unit.count > 0 else "") if one.unit else cues.noun(one.tail)
        counted = bool(noun) and noun.rpartition(" ")[2] not in self._plurals
        declared = self._declared.get(one.sentence, 0)
        concluded = one in self._links.results or re.search(cues.CONCLUSION, one.opening)
        earlier = not own and re.search(cues.ELSEWHERE, one.lead)
        return Rank(
            current=0 < self._corrected <= one.start and own and not one.bracketed,
            declared=0 if earlier else 2 * declared + 3 * inside(self._boxes),
            own=own,
            bold=inside(self._bold) and not re.search(cues.NUMBERED, one.lead),
            unbracketed=not one.bracketed,
            unlisted=one not in self._links.series and one.table < 2,
            unconditional=not (cues.is_condition(one) or one in self._links.settings),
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
        if not (fitting if needs_unit else field):
            kind = f" with a unit like {unit}" if needs_unit else f" in {unit}" if unit else ""
            raise Unclear(f"the answer states no number{kind}")
        best = self._best(sorted(self._relevant(field, unit), key=lambda one: one.start), unit)
        if self._given_up(best):
            raise Unclear("the answer says that the work was not done")
        absent = [cues.stems(one) for one in re.findall(cues.ABSENT, self.text)]
        if best.value and self._fit(best) < 0 and any(x and x <= self._asked for x in absent):
            raise Unclear("the answer says that there is no such quantity")
        if self._hedged(best):
            raise Unclear(_SEVERAL)
        amount = amounts[best]
        if amount is None and not best.unit:  # it has its unit where it is repeated, if anywhere
            twin = next((one for one in fitting if agree(one, best)), None)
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
        stated = any(self.ranks[x].own and self.ranks[x].unbracketed for x in fitting[:50])
        marked = rank.declared or rank.alone or rank.current
        return bool(rank.own and _is_plain(rank) and (marked or not stated))

    def _fit(self, one: Mention) -> int:
        """How well its name and its condition match the question."""
        proviso = cues.terms(cues.proviso(one))
        return self._match(cues.name(one) - proviso, cues.symbol(one)) + len(proviso & self._asked)

    def _match(self, name: set[str], symbol: str) -> int:
        """How many words of a name the question has, less those that it has not."""
        # The f of E_f and the ads of E_ads are the starts of words.
        shared = {x for x in name if any(word.startswith(x) for word in self._asked)}
        return len(shared) - len(name - shared) + (symbol in self._symbols)

    def _is_another(self, one: Mention, named: Mention | None) -> bool:
        """Whether the answer gives it as something else than the `named` value that was asked."""
        rank, fit, side = self.ranks[one], self._fit(one), re.search(cues.SIDE, one.opening)
        if side and not rank.bold and not cues.stems(side[0]) & self._asked and fit <= 0:
            return True
        if any(f"un{word}"[:6] in self._asked for word in cues.name(one)) and fit < 0:
            return True
        if not named or fit >= self._fit(named):
            return False
        if any(agree(one, x) for x in self._links.series.get(named, [])[:50]):
            return False  # it is picked from the list
        if alike(one, named) and near(one, named) and self._fit(named) < len(cues.name(named)):
            return False  # neither is quite what was asked for
        if cues.symbol(one) and cues.symbol(named) in self._symbols:
            return True
        if cues.proviso(one) and cues.terms(cues.proviso(named)) & self._asked:
            return True
        return fit < (-1 if rank.concluded or rank.bold else len(cues.name(one)))

    def _relevant(self, field: list[Mention], unit: str | None) -> list[Mention]:
        """Without what the answer gives as another quantity, if it also gives the one asked for."""
        ranks, wanted = self.ranks, units.read(unit or "")[0]
        stated = [
            x
            for x in field
            if ranks[x].own and (ranks[x].unconditional or x.tail[1:6] in self._asked & {"above"})
        ]
        fitting = [x for x in stated if ranks[x].unbracketed and self._fit(x) > 0]
        named = max(reversed(fitting), key=self._fit, default=None)
        other = {x for x in field if self._is_another(x, named)}
        if not (stated := [x for x in stated if x not in other]):
            return field
        based = {x for x in field if wanted and wanted.basis and x.unit and x.unit.basis}
        if based.intersection(stated):
            other |= {x for x in field if x.unit and x not in based}
        elif wanted and not wanted.count:  # a share of it, as in "2 eV, i.e. 1 eV per hop"
            whole = [x for x in stated if x.unit and not x.unit.count]
            if any(not re.search(cues.WORKING, x.lead) for x in whole):
                other |= {x for x in field if x.unit and x.unit.count and not x.unit.basis}
        return [x for x in field if x not in other or ranks[x].declared or ranks[x].current]

    def _is_other_case(self, one: Mention, best: Mention) -> bool:
        """Whether both are one quantity under two conditions, and nothing singles `best` out."""
        mine, theirs = self.ranks[best], self.ranks[one]
        chosen = any(
            getattr(mine, mark) > getattr(theirs, mark)
            for mark in ("current", "declared", "bold", "concluded", "alone")
        )
        own, other = cues.proviso(best), cues.proviso(one)
        if chosen or not (own and other and own != other and _is_plain(theirs)):
            return False
        asked = len(cues.terms(own) & self._asked) > len(cues.terms(other) & self._asked)
        same = cues.name(one) - cues.stems(other) <= cues.name(best)
        return same and not asked and (theirs.own or "without" in other.lower())

    def _best(self, field: list[Mention], unit: str | None) -> Mention:
        top = max(self.ranks[one][:-1] for one in field)
        tied = [one for one in field if self.ranks[one][:-1] == top]
        # Only the last conclusion is one: the others are steps towards it.
        ending = [one for one in tied if one.sentence == tied[-1].sentence]
        left = [one for one in ending if self.ranks[one].concluded] or tied
        if left[-1] in self._links.results and left is not tied:
            best = left[-1]
        else:
            best = left[0] if all(agree(left[0], one) for one in left) else _outermost(left, unit)
        again = [one for one in field if one in tied or self.text[best.end : one.start] == " ("]
        same = [one for one in again if agree(best, one) and same_unit(best, one)]
        return min([best, *same], key=lambda one: one.step)

    def _given_up(self, best: Mention) -> bool:
        """Whether the answer says that the work failed, and `best` is no result of other work."""
        rank = self.ranks[best]
        recalled = re.search(cues.RECALLED, best.opening + best.tail.partition(". ")[0])
        aside = recalled or best in self._compared or not rank.unbracketed
        if aside and re.search(cues.GIVING_UP, self.text):
            return True
        unable = cues.last(cues.UNABLE, self.text[: best.start])
        worked = rank.declared or rank.current or best in self._links.results
        return bool(unable) and not (
            worked or re.match(cues.RECOVERED, self.text[unable : best.start])
        )

    def _hedged(self, best: Mention, most: int = 1) -> bool:
        """Whether the answer offers an alternative to `best`. A list may have `most` members."""
        rank = self.ranks[best]
        if best in self._links.choices or len(self._links.series.get(best, ())) > most:
            return True
        settled = rank.declared or rank.bold or rank.concluded or rank.current
        doubts = cues.is_doubted(best)
        rivals = [one for one in self.ranks if compete(best, one)]
        if rivals and not rank.declared and re.search(cues.UNDECIDED, self.text):
            return True
        for one in rivals:
            other = self.ranks[one]
            if most == 1 and bool(one.unit) == bool(best.unit) and self._is_other_case(one, best):
                return True
            if not other.own or (bool(one.unit) != bool(best.unit) and not near(best, one)):
                continue
            if most > 1 and not near(best, one):
                continue
            stated = other.unconditional and other.unbracketed and other.unlisted and other.prose
            if doubts and stated and (near(best, one) or cues.is_doubted(one)):
                return True
            if stated and not settled and near(best, one) and re.search(cues.OBJECTION, one.lead):
                return True
            if cues.is_doubted(one) and (one.start > best.start or not settled):
                return True
        later = [one for one in rivals if one.start > best.start and one.label.endswith(" is")]
        return any(a.label == b.label and compete(a, b) for a, b in itertools.pairwise(later))

    def states(self, one: Mention, asked: int) -> bool:
        """Whether a report stands by this candidate, as one of the `asked` numbers or beside them.

        A report may hold many quantities, so only a number that could be the same one competes.
        """
        rank, series = self.ranks[one], self._links.series.get(one, [one])
        pair = len(series) == 2 and not near(*series)
        if self._given_up(one) or self._hedged(one, max(asked, 1 + pair)):
            return False
        kin = [other for other in self.ranks if alike(one, other)]
        twins = [other for other in kin if other is not one and agree(one, other)]
        converted = [x for x in twins if not same_unit(x, one)]
        rank = max(self.ranks[x] for x in (one, *converted))
        rivals = [other for other in kin if other is not one and other not in twins]
        marked = {x.value for x in self.ranks if self.ranks[x].declared or self.ranks[x].bold}
        neighbours = set()
        for other in rivals:
            theirs, close = self.ranks[other], near(one, other)
            if not close and bool(one.unit) != bool(other.unit) and not theirs.declared:
                continue
            mine = rank
            if len(marked) < asked:  # what is marked may be another of the numbers asked for
                mine, theirs = (x._replace(declared=0, bold=False) for x in (rank, theirs))
            if theirs[:4] > mine[:4] and (close or asked == 1 or not mine.own):
                return False
            depth = len(mine) if asked == 1 else len(mine) - 2
            if close and theirs[:depth] > mine[:depth]:
                return False
            if theirs[:depth] == mine[:depth] and other not in series:
                if one.label == other.label and (one.label or close):
                    return False
                neighbours |= {other.value} if close else set()
        return len(neighbours) <= max(_MAX_NEIGHBOURS if asked > 1 else 2, asked)
