"""Read a `wrong.sh` that states only how it differs from `solution.sh`.

    # Wrong: leaves the pressure in kbar.
    - p = $NF / 10
    + p = $NF

The `-` lines quote text of the solution, and the `+` lines after them replace it. With no `+` line
the text is deleted. A file may hold several such edits, which apply in order.
"""

import re

from .reading import Broken

_REMARK = re.compile(r"\s*(#|$)")
_EDIT_LINE = re.compile(r"([-+])(?: |$)(.*)")


def script_of(wrong: str, solution: str | None) -> str:
    """The script that a wrong solution stands for: the edited solution, or else its own text.

    It is a list of edits if its first line that is no comment is a `-` or `+` line, since no
    command starts that way. Raises Broken unless each edit's text is there exactly once.
    """
    lines = wrong.split("\n")
    if not _EDIT_LINE.match(next((line for line in lines if not _REMARK.match(line)), "")):
        return wrong
    if solution is None:
        raise Broken("it edits solution.sh, which is missing")
    for old, new in _edits(lines):
        if (count := len(re.findall(f"(?={re.escape(old)})", solution))) != 1:
            raise Broken(f"solution.sh must hold this text once, not {count} times: {old}")
        solution = solution.replace(old, new)
    return solution


def _edits(lines: list[str]) -> list[tuple[str, str]]:
    """(old text, new text) pairs. A comment, a blank line or the next `-` line ends an edit."""
    edits: list[dict[str, list[str]]] = []
    previous = None
    for number, line in enumerate(lines, 1):
        if _REMARK.match(line):
            previous = None
            continue
        if not (match := _EDIT_LINE.match(line)):
            raise Broken(f"line {number} is among edits, so it must start with '- ', '+ ' or '#'")
        sign, text = match.groups()
        if sign == "+" and not previous:
            raise Broken(f"line {number} needs a '- ' line above it, with the text to replace")
        if sign == "-" and previous != "-":
            edits.append({"-": [], "+": []})
        edits[-1][sign].append(text)
        previous = sign
    return [("\n".join(edit["-"]), "\n".join(edit["+"])) for edit in edits]
