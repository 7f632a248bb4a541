"""The words by which an answer marks a value as its result, as working, or as a guess."""

from __future__ import annotations

import re

from . import units

# In the whole answer.
DECLARATION = (
    r"(?i)(?P<final>\bfinal (?:answer|result|value)\b|\u6700\u7ec8\u7b54\u6848)(?: is\b| ?[:=])?"
    r"|(?<!\w)answer(?: is\b|\"? ?[:=]| *(?=\n))|\u7b54\u6848[\u662f\u4e3a:]?"
)
CORRECTION = (
    r"(?i)(?:^|(?<=[\n(\u2014])|(?<=[.!?,;:\u2014-] ))(?:(?:but |oh,? |no,? )?wait\b|actually\b"
    r"|oops\b|sorry\b|just kidding\b"
    r"|correction ?[:,]|(?:corrected|revised|updated)(?: \w+)?(?::| is\b)|(?:edit|update):"
    r"|on (?:second thought|reflection|re-?checking)|i meant?\b|make that\b"
    r"|(?<!, )(?<!^)no,|(?<=\? )no\b(?= ?[.\u2014-])|(?:hmm|um|ah), no\b"
    r"|(?:after )?re-?(?:comput|calculat|check)ing\b)"
    r"|\bthe (?:correct(?:ed)?|right) (?:value|answer) is\b"
)
RETRACTION = (
    r"(?i)\b(?:that|this|which|it)(?: is|'s| was) (?:wrong|incorrect|a mistake|not (?:right"
    r"|correct))\b"
    r"|\b(?:scratch|ignore|disregard) that\b"
    r"|\banswer(?: is|:) (?:unknown|undetermined|none\b|n/a|i (?:do not|don't) know"
    r"|can(?:not|'t) be)"
)
UNABLE = (
    r"(?i)(?:\b(?:i|we)(?: was| were| am|'m| have| still)* |^\W*(?=unable|could))(?:unable to"
    r"|(?:not|wasn't|weren't|haven't been) able to|failed to|could ?n[o']t|can ?n?[o']t"
    r"|ran out of)\b|^\W*(?:\w*error:(?= [a-z]+ [a-z]+ [a-z])|traceback)"
)
GIVING_UP = (
    rf"{UNABLE}|\b(?:could ?n[o']t|can ?n?[o']t|unable to|failed to|(?:did|have) ?n[o']t) "
    r"(?:be )?(?:comput|calculat|determin|run|finish|get|obtain|find|converge)"
    r"|\b(?:run|calculation|simulation|job) failed|\bcrashed\b|\bgive up\b|\bno idea\b"
    r"|\btimed out\b|\bnot (?:installed|available)\b"
)
RECOVERED = (  # after what could not be done: it was only a check, or there was another way
    r"(?is) (?:verify|check|confirm|test|compare|find|be|rule|guarantee|plot)\b|.*?\b(?:instead"
    r"|(?:i|we) (?:\w+ed|ran|got|get|took|wrote|found|find)|gives|gave|used|using)\b"
)
RECALLED = (
    r"(?i)\b(?:guess|expect\w*|probably|likely|should be|from memory|usually|recall|typical\w*"
    r"|quoted|placeholder)\b"
)
ABSENT = r"\b(?:is|has) no ((?:\w+ )?\w+)(?:[.,;]|$)"
OBJECTION = r"(?i)\b(?:but|however|whereas|while),? (?:i|my|we|our)\b"
UNDECIDED = (
    r"(?i)\b(?:can ?n?[o']t|not sure|unsure|unclear) (?:decide|choose|(?:tell |say )?which)\b"
    r"|\b(?:pick|choose|use|take) (?:whichever|either|your pick)\b"
)
DOUBT = (
    r"(?i)\b(?:or|either|maybe|perhaps|possibl[ey]|might|may|could|alternative(?:ly)?|otherwise"
    r"|guess(?:es)?|candidates?|option|failing that|if not|else)\b|\u6216|\u53ef\u80fd"
)
DENIAL = (
    r"(?i)(?:\b(?:not|never|cannot|neither|nor|rather than|instead of|unlike|as opposed to)"
    r"|n't|\u2260|!="
    r"|\u4e0d\u662f|\brules? out|\b(?:withdraw|retract)\b.{0,30}|\bwhether|\b(?:i|we) doubt)"
    r"(?: (?:be|equal|to|about|exactly|the|an?|think|believe|it|it's|is|that|answer|value|of"
    r"|really|quite|truly|actually))* ?$"
)
DENIED = (
    r"(?i)\)? ?\(?(?:(?:is|was|would be) )?(?:wrong|incorrect|a mistake|ruled out|excluded)\b"
    r"| (?:is|was|seems) (?:far |much )?too\b"
    r"| (?:is|was)(?: not|n't) (?:right|correct|enough|sufficient|it\b|the (?:answer|result|value))"
)
_OTHERS = (
    r"experiment\w*|expt?\b|literature|published|textbook|handbook|tabulated|reference|measured"
    r"|known|accepted|typical\w*|unrelaxed|unconverged|uncorrected|earlier|previous\w*|initial\w*"
    r"|original\w*|naive\w*|(?:before|without) \w+|started (?:from|with|at)|starting"
    r"|et al|in practice|according to(?! my| our)"
)
COMPARISON = (
    rf"(?i)\b(?:{_OTHERS}|at first|first (?:i|attempt|try|run|estimate|guess)|i first|compared?"
    r"|versus|vs|cf|against|than|(?:close|similar) to|agree\w*|consistent|would|(?:up|down) from"
    r")\b|\u5b9e\u9a8c"
)
_MARGIN = (
    r"(?i)\b(?:errors?|uncertaint\w+|deviation|std|s\.d|sigma|tolerance|threshold|within|spread"
    r"|residual|contribut\w+|fluctuat\w+|accura\w+|precision|symprec)\b|\u03c3 ?[=\u2248]"
    r"|(?<!given )\bby(?: only| just| about)? $"
)
_CHECK = (  # what opens a whole sentence of comparison
    r"(?i)\b(?:(?:for|by|in) (?:comparison|reference|contrast)\b|(?:check|verif\w+):"
    r"|as an? (?:\S+ )?\S*check\b|to (?:check|verify|confirm)[,:]|\w+ing (?:\w+ )?back\b)"
)
RUNNER_UP = r"(?i)\b(?:second|runner-up|next|followed by|than)\b"
ELSEWHERE = (
    r"(?i)\b(?:earlier|previous\w*|initially|originally|at first|first (?:i|attempt|try|guess)"
    r"|i first|would)\b"
)
_FORMERLY = (
    r"(?i)\b(?:(?:first|initially|earlier|previously|originally),? (?:i|we)"
    r"|(?:i|we) (?:had )?(?:expected|thought|guessed|was going to))\b"
)

# Around a value.
BASIS = r"(?:\bper|\bfor the(?: whole)?) (atom|f\.u|formula|(?:unit |super)?cell|molecule)\b"
_METHOD = r"\b(?:PBE\w*|HSE\w*|LDA|GGA|r2SCAN|SCAN|B3LYP|G0?W0?|DFT|M?EAM|MACE|CHGNet|ReaxFF)\b"
UNDER = r"(?:if|with|without|for|at|using|under|when|assuming|including|excluding|from|by|in)"
SIDE = (
    r"(?i)\b(?:for (?:completeness|context)|incidentally|by the way|as an aside|reverse|backward"
    r"|above (?:the )?hull|e_?hull|skipp\w+|ignor\w+)\b"
)
SETTLING = r"(?i)\b(?:but|however|actual|final|true|converged|in the end)\b"
_UNNAMING = """the this that these those its their our and but for with without from are was were
    has have had been which what how many much gives give gave get got find found obtain obtained
    yields comes out about around approximately roughly therefore thus hence then there here also
    only while whereas means value number result answer energy unit units per atom calculated
    computed final right correct using when one all each does did compute calculate report lies
    difference"""

# Between two numbers.
OPERATOR = r"[) ]*(?:[-+*/x\u00d7\u00b7\u00f7^]|minus|plus|times|divided by)[( ]*"
EQUALS = r"[)\] ]*[=\u2248\u2192]"
CHOICE = rf"{DOUBT}|\bto\b|\.\.|[~\u2026\u2014]"
LINK = (
    r"(?i)(?:[\s,;/(\u2022*~\u2248\u2014\u2026\u3001\u6216\u548c]|\.\.|(?<=\s)-"
    r"|\b(?:or|and|to|maybe|perhaps|possibly|even|about|else)\b)+"
)

# Before a number.
ROUNDED = r"(?i)\b(?:about|approx\w*|rough\w*|round\w*|around|i\.e)\b|[~\u2248(]"
ROUGHLY = r"(?i)\b(?:about|approx(?:imately)?|roughly|around|no|it is|it's)\b"
NUMBERED = (
    r"(?i)\b(?:step|iteration|run|line|row|image|frame|version|figure|table|part|guess|option|try"
    r"|attempt|method|case|eq|question|task|job|seed)s?(?:\.| is| was|:| =)? #?$"
)
CONCLUSION = (
    r"(?i)\b(?:so|therefore|thus|hence|giving|yielding|leaving|overall|finally|in (?:all"
    r"|summary|short)"
    r"|(?:which|this|that) (?:gives|yields|makes|leaves|means|implies|\w+s to)"
    r"|conclu\w+|i\.e|that is,|result(?::"
    r"| is))(?!\w)|\u2192"
    r"|\u56e0\u6b64|\u6240\u4ee5"
)
CHANGE = (
    r"(?i)\b(?:expand|ris|rose|rais|increas|decreas|drop|f[ae]ll|relax|lower|reduc|gr[eo]w|chang"
    r"|shr[ia]nk|goes|went)\w*\b.{0,40}\bfrom $"
)
STATEMENT = r"(?i)\b(?:is|are|was|of|be|got|get|find|found|obtain(?:ed)?)\b\D{0,20}$"
WORKING = (
    r"(?i)\b(?:tot(?:al|eng)(?!.* per |\W*$)|bulk(?! mod)|perfect|pristine|sum|cutoff|timestep"
    r"|box|supercell)\b"
)
_CONDITION = (
    r"(?i)\b(?:(?:(?<!\bis )(?<!\bout )at|(?:go|increas|rais|lower|reduc)ing(?: \w+){0,2} to"
    r"|for|over|with|from|in|on|across|among|using|after|per|by|out of|of the|of all|all)"
    r"(?: (?:the|all|an?|about|only|just|last|first))*(?: \S+ ?=)?"
    r"|(?:at|with|using) (?:an?|the) (?:\S+ ){1,2}of) ?[~\u2248]?$|^\W*of $"
    r"|^\W*(?:with|for|given) (?-i:[a-z]+) $"
)
_BOUND = (
    r"(?i)(?:[<>]=?|\u00b1|\+/-|\b(?:(?:more|less|greater|larger|smaller|higher|lower) than"
    r"|at (?:least|most)"
    r"|up to|below|above|under|exceeds?|is over|half(?: of)?|twice)(?: the)?) ?$"
)
_IN_A_FORMULA = (
    r"(?:[\w)] ?[*\u00d7\u00f7^] ?|[\w)]/|\u221a|\b(?:sqrt|exp|ln|log|log10|sin|cos) ?)\(?$"
)

# After a number.
DIFFERENCE = r"(?i) (?:above|below|higher|lower|more|less|larger|smaller|off|away|apart)\b"
_GRAMMAR = """is was as has its this thus plus minus times versus vs gives yields means seems looks
    matches agrees remains corresponds comes follows across unless whereas perhaps less stays
    does"""


class Mention:
    """One number. `lead` and `tail` are the words of its clause before and after it."""

    def __init__(self, value: float, step: float, start: int, end: int) -> None:
        self.value, self.start, self.end = value, start, end
        self.step = step  # the size of its last digit
        self.unit: units.Unit | None = None
        self.unit_text = self.lead = self.tail = self.label = ""
        self.opening = ""  # its sentence, up to it
        self.clause = ""  # `lead`, reaching back past quantities of other kinds
        self.sentence = 0
        self.bracketed = False
        self.table = 0  # 1 in a table's cell, and 2 if its row starts with a number

    def take_unit(self, text: str) -> int:
        """Take the unit that `text` starts with, if any, and return its length."""
        self.unit, length = units.read(text)
        self.unit_text = text[:length]
        return length


def last(pattern: str, text: str) -> int:
    """Where the last match ends, or 0."""
    return max((one.end() for one in re.finditer(pattern, text)), default=0)


def noun(tail: str) -> str:
    """The plural that a number counts, as in `14 converged runs`; or nothing."""
    found = re.match(
        r" (?:[a-z]+(?:ed|ing|ic|al|ant|ent) )?([a-z][a-z-]+s)\b|-[a-z]+"
        r"| (?:did|were|d\.?p|s\.?f|sig)\b| [a-z]+ed(?=[.,;]|$)",
        tail,
    )
    return found[0].strip() if found and found[1] not in _GRAMMAR.split() else ""


def stems(text: str) -> set[str]:
    """The starts of the words that could name a quantity. No number is among them."""
    text = re.sub(r"(?:\bnot|n't|\bfail\w* to) (?=\w)", " un", text.casefold())
    words = set(re.findall(r"[a-z]{3,}|(?<=\b[a-z]_)[a-z]+", text)) - set(_UNNAMING.split())
    return {re.sub(r"(?<=...)(?:u?s|i)$", "", word)[:6] for word in words}


def terms(text: str) -> set[str]:
    """Its `stems` and its numbers, by which a condition is matched with the question's."""
    return stems(text) | set(re.findall(r"(?<![\w.^-])\d+(?:\.\d+)?", text))


def name(one: Mention) -> set[str]:
    """What the answer calls it: the subject of its clause, and what it counts or lies above."""
    lead = one.lead.rpartition(" and ")[2]
    follows = not one.unit or re.match(DIFFERENCE, one.tail)
    if "=" in lead or not (follows or one.table or stems(lead) - {"equal"}):
        lead = re.split(r"[,;] |\b(?:but|so) ", one.opening)[-1]
    subject = re.split(r" (?:is|are|was) |=", re.sub(r"(?<=\w)\(\w+\)", "", lead))[0]
    after = re.split(r"[^\w' ]| (?:and|in|at|with) ", one.tail)[0] if follows else ""
    if not stems(lead) and (said := re.match(r" (?:is|was) the ((?:[a-z]+ ?){1,3})", one.tail)):
        after = said[1]
    words = (stems(subject) or stems(lead.partition("=")[0])) | stems(after)
    return words - stems(one.unit_text)


def symbol(one: Mention) -> str:
    """The y of `so y = 10 - 7 = 3`; or nothing."""
    found = re.search(r"(?:^\W*|[,;:\u2192] |[a-z]{2} )([A-Za-z]) ?=[^A-Za-z]*$", one.opening)
    return found[1] if found else ""


def proviso(one: Mention) -> str:
    """The condition under which it is said to hold, as in `with SOC, 1 eV` and `1 eV (PBE)`."""
    clause = re.split(r"; |\b(?:and|but|while|whereas) ", one.opening)[-1]
    after = re.match(rf" \(?(?:{UNDER} [^,;.()]+?(?= and | but |[,;.()]|$)|{_METHOD})", one.tail)
    before = re.search(rf"(?i:^\W*{UNDER}) [^,:]+?(?=[,:]| the | it | I )|{_METHOD}", clause)
    found = after or before or re.search(r"\([^()]*\d[^()]*\)(?= ?= ?$)", clause)  # P(300 K) =
    return found[0] if found else ""


def rules_out(one: Mention) -> bool:
    """Whether it is denied, a bound, part of a formula, or what could not be done."""
    before = any(re.search(cue, one.lead) for cue in (DENIAL, _BOUND, _IN_A_FORMULA))
    before = before or bool(re.search(UNABLE, re.split(r"\b(?:but|so)\b", one.lead)[-1]))
    after = rf"{DENIED}| or (?:more|less|higher|lower|above|below)\b| ?[<>]=? ?\w+ ?[<>]"
    formula = r"\^| ?(?:\u221a|\u03c0|pi\b)| ?[*\u00d7\u00b7] ?[\w\u221a(]"
    return before or bool(re.match(rf"{after}|\+(?! ?[\w(/-])|{formula}", one.tail))


def is_comparison(one: Mention) -> bool:
    """Whether it is someone else's value, an earlier one, or a margin."""
    own_clause = re.split(
        r"(?i)\b(?:but|while|whereas|so|and|(?<!first )(?:i|we|my|our))\b(?= \w)", one.clause
    )
    trailing = (
        rf"(?i) \(?(?:(?:in|from|by|for) )?(?:the )?(?:{_OTHERS})(?: the)?(?: \w+)?"
        r"(?:[).,;]|$| and| but)"
    )
    first = re.search(_FORMERLY, one.lead)
    cued = any(re.search(cue, own_clause[-1]) for cue in (COMPARISON, _MARGIN))
    return bool(first or cued or re.search(_CHECK, one.opening) or re.match(trailing, one.tail))


def is_condition(one: Mention) -> bool:
    """As in `at 300 K`, `for n = 14`, `step 7` and `0.1 eV lower`."""
    before = re.search(_CONDITION, one.lead) or re.search(NUMBERED, one.lead)
    setting = re.search(r", (?:(?:with|using) (?:(?! is | gives | so ).)*|[nN] ?)= ?$", one.opening)
    return bool(before or setting or re.match(DIFFERENCE, one.tail))


def is_doubted(one: Mention) -> bool:
    """As in `it could be 5` and `5 is also possible`, but not `it could move by 5`."""
    after = (
        r"(?i) (?:is|seems|would be) (?:also|equally|just as)\b| (?:could|might|may) (?:also )?be\b"
        r"|\?"
    )
    before = re.search(DOUBT, one.lead) and not re.search(r"(?i)\bby\W*(?:about )?$", one.lead)
    numbered = re.search(r"\b(?:guess|option|candidate|possibility) \w+$", one.label)
    return bool(before or numbered or re.match(after, one.tail)) and not re.match(
        DIFFERENCE, one.tail
    )
