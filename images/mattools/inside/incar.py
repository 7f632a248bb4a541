"""Read an INCAR as VASP does, for `mat` and for the verifiers. It runs in any image."""

import math
import re

Value = float | bool | str

_MAX_VALUES = 100_000
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([ed][-+]?\d+)?", re.ASCII)
_PIECE = re.compile(
    r'(?P<quoted>=[ \t]*"[^"]{0,100000}"(?![\w"]))|[#!].*|\\[ \t]*(?:[#!].*)?\n|(?P<end>[;\n])'
    r"|(?P<text>[^=#!;\n\\]+|[=\\])"
)
_LOGICAL = re.compile(r"\.[tf][a-z]*\.?|(t|f|true|false)\.?")


def uncommented(line: str) -> str:
    """The line up to its first `#` or `!`."""
    return re.split(r"[#!]", line, maxsplit=1)[0]


def statements(text: str) -> list[str]:
    """Each `TAG = VALUE`, or other words. One ends at `;`, or with a line that is not continued.

    A value in quotes may span lines, and may hold `;`, `#` and `!`.
    """
    found, parts = [], [""]
    for piece in _PIECE.finditer(text + "\n"):
        if piece["end"]:
            found.append("".join(parts).strip())
            parts = []
        elif piece["quoted"] or not piece[0].startswith(("#", "!")):
            parts.append(
                " ".join(piece[0].split("\n")) if piece["quoted"] else piece["text"] or " "
            )
    return [one for one in (*found, "".join(parts).strip()) if one]


def parse(text: str) -> dict[str, list[str]]:
    """{TAG: every value that it is given}, without comments. VASP takes the first."""
    tags: dict[str, list[str]] = {}
    for statement in statements(text):
        tag, equals, value = statement.partition("=")
        if equals:
            tags.setdefault(tag.strip().upper(), []).append(value.strip())
    return tags


def values(text: str) -> list[Value]:
    """`4*0.6` is four numbers, `1D-6` a number, and `.TRUE.` the same as `T`.

    Words after numbers or logicals are a remark, as in `520 eV`. So is a bracket: `PE (PBE)`.
    """
    found: list[Value] = []
    for word in re.split(r"\s\(", text.lower(), maxsplit=1)[0].replace(",", " ").split():
        count, star, rest = word.partition("*")
        repeated = star and re.fullmatch(r"[0-9]{1,5}", count)
        word, times = (rest, int(count)) if repeated else (word, 1)
        value: Value = word.strip("\"'")
        if _NUMBER.fullmatch(word) and math.isfinite(float(word.replace("d", "e"))):
            value = float(word.replace("d", "e"))
        elif _LOGICAL.fullmatch(word):
            value = word.strip(".")[0] == "t"
        if len(found) > _MAX_VALUES or (found and type(value) is not type(found[0])):
            break
        found += [value] * times
    return found


def agree(one: str, other: str) -> bool:
    """Whether two texts are one value, as 520 and 520.0 are. After a word, the rest is a remark."""
    first, second = values(one), values(other)
    length = 1 if first and isinstance(first[0], str) else None
    return first[:length] == second[:length]


def logical(text: str) -> bool | None:
    """The truth of a value such as `.TRUE.` or `F`, and None for any other."""
    first = next(iter(values(text)), None)
    return first if isinstance(first, bool) else None
