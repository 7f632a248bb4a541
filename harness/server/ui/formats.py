"""Values as the pages write them. All of it is plain text, which the templates escape."""

import json
import re
import time
from typing import Any

MAX_CHARACTERS = 20_000
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,20}m")
# A browser would drop or obey these, and the reader would not see what the agent wrote.
_VISIBLE: dict[int, str] = {n: chr(0x2400 + n) for n in range(32) if chr(n) not in "\t\n\r"} | {
    n: f"\\u{n:04x}" for n in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
}
_CODE = re.compile(r"(```[^`]*```|`[^`\n]+`)")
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


def spans(prose: str) -> list[str]:
    """Prose and `code` in turn, with nothing left out."""
    return _CODE.split(prose)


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


FILTERS = (text, spans, contrast, score, outcome, seconds, size, moment, count, words, is_png)
