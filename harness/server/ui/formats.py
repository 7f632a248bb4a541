"""Values as the pages write them. All of it is plain text, which the templates escape."""

import json
import re
import time
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

MAX_CHARACTERS = 20_000
ROLES = {"policy": "Model", "host": "Tool model", "judge": "Judge", "control": "Control request"}
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,20}m")
# A browser would drop or obey these, and the reader would not see what the agent wrote.
_VISIBLE: dict[int, str] = {n: chr(0x2400 + n) for n in range(32) if chr(n) not in "\t\n\r"} | {
    n: f"\\u{n:04x}" for n in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
}
_PNG = re.compile(r"data:image/png;base64,[A-Za-z0-9+/=]+")


def text(value: Any, limit: int = MAX_CHARACTERS) -> str:
    """Text as it is and anything else as JSON, with its middle cut if it is long."""
    if not isinstance(value, str):
        try:
            short = json.dumps(value, ensure_ascii=False, default=str)
            long = len(short) > 100 and len(short) < limit
            value = json.dumps(value, ensure_ascii=False, default=str, indent=2) if long else short
        except RecursionError:
            value = "[nested too deeply to show]"
    if len(value) > limit:
        gap = f"\n… {len(value) - limit:,} characters left out …\n" if limit > 1000 else "…"
        value = value[: limit // 2] + gap + value[-limit // 2 :]
    return _COLOURS.sub("", value).translate(_VISIBLE)


def storable(value: str) -> str:
    """Without colour codes, and without what SQLite cannot hold in a text."""
    plain = _COLOURS.sub("", value) if "\x1b" in value else value
    return plain.replace("\0", _VISIBLE[0]).encode(errors="replace").decode()


def height(value: str, wrapped: bool) -> int:
    """About how many lines a text takes on a wide page."""
    if not wrapped:
        return value.count("\n") + 1
    return sum(1 + len(line) // 110 for line in value.split("\n"))


def contrast(evidence: Any) -> list[tuple[str, Any, Any]]:
    """(name, found, expected), where a grader gave two mappings to compare."""
    if not (isinstance(evidence, dict) and evidence.keys() == {"found", "expected"}):
        return []
    found, expected = evidence["found"], evidence["expected"]
    if not (isinstance(found, dict) and isinstance(expected, dict)):
        return []
    names = expected | found
    return [(name, found.get(name, ""), expected.get(name, "")) for name in names]


def score(value: float | None, digits: int = 2) -> str:
    """Only a full score reads as 1, and only none as 0."""
    if value is None:
        return "\N{EN DASH}"
    step = 10.0**-digits
    return f"{min(max(value, step), 1 - step) if 0 < value < 1 else value:.{digits}f}"


def signed(ends: Sequence[float], digits: int = 2) -> str:
    """A difference, or a range of them."""
    return " to ".join(dict.fromkeys(f"{end:+z.{digits}f}" for end in ends))


def outcome(status: str | None, value: float | None) -> str:
    """One word: passed, partial or failed for a scored episode, and otherwise its status."""
    if status != "scored":
        return status or "unfinished"
    return "passed" if value == 1 else "partial" if value else "failed"


def seconds(value: float) -> str:
    """A duration in ms, s or min."""
    if value < 1:
        return f"{value * 1000:.0f} ms"
    return f"{value:.1f} s" if value < 120 else f"{value / 60:,.0f} min"


def number(value: float | None) -> str:
    """A whole number in groups of three. None is what nobody observed."""
    return "unknown" if value is None else f"{value:,}"


def amount(value: float | None, measure: str) -> str:
    """A cost, or a number of seconds, tokens or steps, to three digits."""
    if value is None:
        return "unknown"
    scale, unit = (1e6, "M") if value >= 999_500 else (1e3, "k") if value >= 999.5 else (1, "")
    digits = f"{Decimal(f'{value / scale:.3g}'):f}{unit}"
    return {"cost": f"${digits}", "seconds": f"{digits} s"}.get(measure, digits)


def size(value: float) -> str:
    """A number of bytes in the unit that fits."""
    for unit in ("B", "KiB", "MiB"):
        if value < 1000:
            return f"{value:.3g} {unit}"
        value /= 1024
    return f"{value:,.1f} GiB"


def moment(value: float) -> str:
    """A Unix time to the minute, in UTC."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(value))


def count(number: int, one: str, many: str = "") -> str:
    """A number with its noun. The plural is `many`, or else takes an s."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def words(name: object) -> str:
    """An identifier with spaces for its underscores."""
    return str(name).replace("_", " ")


def is_png(address: str) -> bool:
    """Whether this is a PNG's data address, and so safe to show as an image."""
    return bool(_PNG.fullmatch(address))


FILTERS = (
    *(text, height, contrast, score, signed, outcome, seconds, number, amount),
    *(size, moment, count, words, is_png),
)
