"""Small helpers for what we tell people."""

import difflib
import sys
from collections.abc import Iterable

VERSION = "0.1.0"


def say(text: str) -> None:
    """Report progress. Standard output is kept for results."""
    print(text, file=sys.stderr, flush=True)


def one_line(text: object, limit: int = 600) -> str:
    """`text` on one line, with its middle cut if it is long."""
    line = " ".join(str(text).split())
    return line if len(line) <= limit else f"{line[: limit // 2]} ... {line[-limit // 2 :]}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append that names the closest known word, or "" if none is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def counted(number: int, one: str, many: str | None = None) -> str:
    """Such as "1 episode" and "2 episodes". `many` is for a plural that is not `one` and an s."""
    return f"{number} {one if number == 1 else many or one + 's'}"
