"""The words by which an answer marks a value as its result, as working, or as a guess."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .mentions import Mention

# In the whole answer.
DECLARATION = (
    r"(?i)(?P<final>\bfinal (?:answer|result|value)\b|\u6700\u7ec8\u7b54\u6848)(?: is\b| ?[:=])?"
    r"|(?<!\w)answer(?: is\b|\"? ?[:=]| *(?=\n))|\u7b54\u6848[\u662f\u4e3a:]?"
)
CORRECTION = (
    r"(?i)(?:^|(?<=[\n(\u2014])|(?<=[.!?,;:-] ))(?:(?:but |oh,? |no,? )?wait\b|actually\b"
    r"|oops\b|sorry\b"
    r"|correction ?[:,]|(?:corrected|revised|updated)(?: \w+)?(?::| is\b)|(?:edit|update):"
    r"|on (?:second thought|reflection|re-?checking)|i meant?\b|make that\b"
    r"|(?<!, )no,|(?:hmm|um|ah), no\b"
    r"|(?:after )?re-?(?:comput|calculat|check)ing\b)|\bthe correct(?:ed)? (?:value|answer) is\b"
)
RETRACTION = (
    r"(?i)\b(?:that|this|which|it)(?: is|'s| was) (?:wrong|incorrect|a mistake|not (?:right"
    r"|correct))\b"
    r"|\b(?:scratch|ignore|disregard) that\b"
    r"|\banswer(?: is|:) (?:unknown|undetermined|none\b|n/a|i (?:do not|don't) know"
    r"|can(?:not|'t) be)"
)
GIVING_UP = (
    r"(?i)\b(?:could ?n[o']t|can ?n?[o']t|unable to|failed to|did ?n[o']t) "
    r"(?:be )?(?:comput|calculat|determin|run|finish|get|obtain|find|converge)"
    r"|\b(?:run|calculation|simulation|job) (?:failed|crashed)|\bgive up\b|\bno idea\b"
)
UNDECIDED = (
    r"(?i)\b(?:can ?n?[o']t|not sure|unsure|unclear) (?:decide|choose|(?:tell |say )?which)\b"
)
DOUBT = (
    r"(?i)\b(?:or|either|maybe|perhaps|possibl[ey]|might|may|could|alternative(?:ly)?|otherwise"
    r"|guess(?:es)?|candidates?|option|failing that|if not|else)\b|\u6216|\u53ef\u80fd"
)
DENIAL = (
    r"(?i)(?:\b(?:not|never|cannot|neither|nor|rather than|instead of|unlike|as opposed to)"
    r"|n't|\u2260|!="
    r"|\u4e0d\u662f|\brules? out|\b(?:withdraw|retract)\b.{0,30}|\bwhether)"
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
    r"|original\w*|naive\w*|(?:before|without) \w+"
)
COMPARISON = (
    rf"(?i)\b(?:{_OTHERS}|at first|first (?:i|attempt|try|run|estimate|guess)|i first|compared?"
    r"|versus|vs|cf|against|than|(?:close|similar) to|agree\w*|consistent|would|(?:up|down) from"
    r"|errors?|uncertaint\w+|deviation|std|s\.d|sigma|tolerance|threshold|within|spread|residual"
    r"|fluctuat\w+|accura\w+|precision|symprec)\b|\u03c3 ?[=\u2248]|\u5b9e\u9a8c"
)
RUNNER_UP = r"(?i)\b(?:second|runner-up|next|followed by|than)\b"
ELSEWHERE = (
    r"(?i)\b(?:earlier|previous\w*|initially|originally|at first|first (?:i|attempt|try|guess)"
    r"|i first|would)\b"
)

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
    r"|(?:which|this|that) (?:gives|yields|makes|leaves|means|implies)"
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
    r"(?i)\b(?:tot(?:al|eng)(?!.* per )|bulk(?! mod)|perfect|pristine|sum|cutoff|timestep"
    r"|box|supercell)\b"
)
_CONDITION = (
    r"(?i)\b(?:(?:at|for|over|with|from|in|on|across|among|using|after|per|by|out of|of the|of all)"
    r"(?: (?:the|all|an?|about|only|just|last|first))*(?: \S+ ?=)?"
    r"|(?:at|with|using) an? (?:\S+ ){1,2}of) ?[~\u2248]?$|^\W*of $"
)
_BOUND = (
    r"(?i)(?:[<>]=?|\u00b1|\+/-|\b(?:(?:more|less|greater|larger|smaller|higher|lower) than"
    r"|at (?:least|most)"
    r"|up to|below|above|under|exceeds?|is over|half(?: of)?|twice)) ?$"
)
_IN_A_FORMULA = (
    r"(?:[\w)] ?[*\u00d7\u00f7^] ?|[\w)]/|\u221a|\b(?:sqrt|exp|ln|log|log10|sin|cos) ?)\(?$"
)

# After a number.
DIFFERENCE = r"(?i) (?:above|below|higher|lower|more|less|larger|smaller|off|away|apart)\b"
_GRAMMAR = """is was as has its this thus plus minus times versus vs gives yields means seems looks
    matches agrees remains corresponds comes follows across unless whereas perhaps less stays
    does"""


def last(pattern: str, text: str) -> int:
    """Where the last match ends, or 0."""
    return max((one.end() for one in re.finditer(pattern, text)), default=0)


def noun(tail: str) -> str:
    """The plural that a number counts, as in `14 converged runs`; or nothing."""
    found = re.match(
        r" (?:[a-z]+(?:ed|ing|ic|al|ant|ent) )?([a-z][a-z-]+s)\b|-[a-z]+"
        r"| (?:did|were|d\.?p|s\.?f|sig)\b",
        tail,
    )
    return found[0].strip() if found and found[1] not in _GRAMMAR.split() else ""


def rules_out(one: Mention) -> bool:
    """Whether it is denied, a bound, or part of a formula."""
    before = any(re.search(cue, one.lead) for cue in (DENIAL, _BOUND, _IN_A_FORMULA))
    after = rf"{DENIED}| or (?:more|less|higher|lower|above|below)\b| ?[<>]=? ?\w+ ?[<>]"
    formula = r"\^| ?(?:\u221a|\u03c0|pi\b)| ?[*\u00d7\u00b7] ?[\w\u221a(]"
    return before or bool(re.match(f"{after}|{formula}", one.tail))


def is_comparison(one: Mention) -> bool:
    """Whether it is someone else's value, an earlier one, or a margin."""
    own_clause = re.split(
        r"(?i)\b(?:but|while|whereas|so|and|(?<!first )(?:i|we|my|our))\b(?= \w)", one.clause
    )
    trailing = (
        rf"(?i) \(?(?:(?:in|from|by|for) )?(?:the )?(?:{_OTHERS})(?: \w+)?(?:[).,;]|$| and| but)"
    )
    first = re.search(
        r"(?i)\b(?:first|initially|earlier|previously|originally),? (?:i|we)\b", one.lead
    )
    first = first or re.search(
        r"(?i)\b(?:for|by|in) (?:comparison|reference|contrast)\b", one.opening
    )
    return bool(first or re.search(COMPARISON, own_clause[-1]) or re.match(trailing, one.tail))


def is_condition(one: Mention) -> bool:
    """As in `at 300 K`, `for n = 14`, `step 7` and `0.1 eV lower`."""
    before = re.search(_CONDITION, one.lead) or re.search(NUMBERED, one.lead)
    setting = re.search(r", (?:(?:with|using) (?:(?! is | gives | so ).)*|[nN] ?)= ?$", one.opening)
    return bool(before or setting or re.match(DIFFERENCE, one.tail))


def is_doubted(one: Mention) -> bool:
    """As in `it could be 5` and `5 is also possible`, but not `it could move by 5`."""
    after = (
        r"(?i) (?:is|seems|would be) (?:also|equally|just as)\b| (?:could|might|may) (?:also )?be\b"
    )
    before = re.search(DOUBT, one.lead) and not re.search(r"(?i)\bby\W*(?:about )?$", one.lead)
    numbered = re.search(r"\b(?:guess|option|candidate|possibility) \w+$", one.label)
    return bool(before or numbered or re.match(after, one.tail)) and not re.match(
        DIFFERENCE, one.tail
    )
