"""Verifiers of text and JSON files."""

from __future__ import annotations

import contextlib
import os
import re

from harness.images.mattools.inside.incar import uncommented

from ...common.inside import texts
from ...common.inside.errors import Unreadable
from ...common.inside.files import locate, matching, read_path, read_text
from . import decks
from .common import in_range, judged, number, parse_json, regex, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from harness import Submission

    from .common import Result, Rule
    from .common import Rule as LineRule

_MAX_JSON_FILES = 50
# Not the digits of a formula or a unit, as in Al2O3, A^3 or mol-1.
_NUMBER = r"(?a)(?<![A-Za-z\u00c5\d_.^])(?<![A-Za-z^]-)[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def artifact_exists(submission: Submission, *, value: str, anywhere: bool) -> Result:
    """The agent made a file, not empty, with this path, name, extension, folder or affix."""
    ending = value if value.startswith(".") else "." + value
    for path in submission.files:
        named = path == value or path.endswith(("/" + value, ending))
        named = named or (value.endswith("/") and f"/{value}" in f"/{path}")  # a folder's file
        named = named or (value[-1:] in "_-" and os.path.basename(path).startswith(value))
        named = named or (value[:1] in "_-" and path.endswith(value))
        if (
            named
            and (anywhere or "/" not in path)
            and os.path.getsize(f"{submission.workdir}/{path}")
        ):
            return True, f"{path} exists", path
    evidence = {"expected": value, "found": submission.files[:20]}
    return False, "the agent made no such file, or left it empty", evidence


def text_file_equals(
    submission: Submission, *, filename: str, target: str, anywhere: bool
) -> Result:
    """Line for line, apart from spaces at the ends of lines and blank lines at the end."""
    found, expected = (
        [line.rstrip() for line in text.rstrip().split("\n")]
        for text in (read_text(submission, filename, anywhere), target)
    )
    pairs = enumerate(zip([*found, None], [*expected, None], strict=False), 1)
    for place, (line, wanted) in pairs:
        if line != wanted:
            return judged(False, f"line {place} of {filename}", line, wanted)
    return True, f"{filename} is right", {"lines": len(found)}


def text_file_contains_all(
    submission: Submission,
    *,
    filename: str,
    tokens: list[str],
    case_sensitive: bool = False,
    normalize_whitespace: bool = True,
    flags: str = "",
    anywhere: bool,
) -> Result:
    """The file holds each token. A code's input is read as the code would read it."""
    path = locate(submission, filename, anywhere)
    text, missing = read_path(submission, path), []
    for token in tokens:
        pattern = re.escape(token)
        if normalize_whitespace:
            pattern = r"\s+".join(map(re.escape, token.split()))
        if decks.is_deck(path):
            pattern = decks.token_pattern(pattern, path)
        if not _search(text, path, pattern, "" if case_sensitive and "i" not in flags else "i"):
            missing.append(token)
    reason = f"{filename} lacks {len(missing)} of {len(tokens)} items"
    return not missing, reason, {"missing": missing}


def _search(text: str, path: str, pattern: str, flags: str) -> re.Match[str] | None:
    if decks.is_deck(path):
        text, pattern = decks.as_read(text, path, pattern), decks.whole_numbers(pattern)
    return regex(pattern, flags).search(text)


def text_file_regex(
    submission: Submission,
    *,
    filename: str | None = None,
    pattern: str | None = None,
    flags: str = "",
    if_filename: str | None = None,
    if_pattern: str | None = None,
    then_filename: str | None = None,
    then_pattern: str | None = None,
    else_filename: str | None = None,
    else_pattern: str | None = None,
    anywhere: bool,
) -> Result:
    """`pattern` is found; and `then_pattern` if `if_pattern` is, or else `else_pattern`."""

    def find(name: str | None, wanted: str) -> re.Match[str] | None:
        path = locate(submission, name or filename or if_filename or "", anywhere)
        return _search(read_path(submission, path), path, wanted, flags)

    demands = [(filename, pattern)]
    if if_pattern:
        holds = find(if_filename, if_pattern)
        demands += [(then_filename, then_pattern) if holds else (else_filename, else_pattern)]
    seen = []
    for name, wanted in demands:
        if wanted:
            if not (found := find(name, wanted)):
                return judged(False, f"the text of {name or filename or if_filename}", None, wanted)
            seen.append(found[0][:200])
    return judged(True, "the text", seen, [wanted for _, wanted in demands if wanted])


def text_file_numeric_range(
    submission: Submission, *, filename: str, checks: list[LineRule], anywhere: bool
) -> Result:
    """Each rule holds on the line `KEY value` or `KEY = value`."""
    path = locate(submission, filename, anywhere)
    text = read_path(submission, path)
    given: dict[str, list[str]] = {}
    if decks.is_incar(path):
        text = decks.as_read(text, path, "")
    for line in text.split("\n"):
        if found := re.match(r"\s*([^\s=]+)(?:\s*=\s*|\s+)(\S.*)", uncommented(line)):
            given.setdefault(found[1].lower().rstrip(":"), []).append(found[2])
    for rule in checks:
        lines = given.get(rule["key"].strip().lower())
        rest = lines[0 if rule.get("occurrence") == "first" else -1] if lines else None
        if not (_line_holds(rule, rest) if rest else rule.get("allow_missing_key")):
            return judged(False, f"{rule['key']} in {filename}", rest, rule)
    return True, f"{filename} is right", {"rules": len(checks)}


def _numbers(line: str) -> list[float]:
    line = re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "e", line.replace("\u2212", "-"))  # Fortran's
    return [float(found) for found in re.findall(_NUMBER, line.replace(",", " "))]


def _allowed(rule: Rule, value: Any) -> bool:
    return any(
        str(value).lower() == str(one).strip().lower()
        or (number(one) is not None and number(one) == number(value))
        for one in rule["allowed_values"]
    )


def _line_holds(rule: Rule, line: str) -> bool:
    if rule.get("allowed_values") is not None:
        return _allowed(rule, line.split()[0].strip("'\","))
    found = _numbers(line)
    if not found or len(found) not in (rule.get("component_count_allowed") or [len(found)]):
        return False
    if len(found) not in (rule.get("if_component_count_in") or [len(found)]):
        return True
    if component := rule.get("component"):
        found = found[component - 1 : component]
    return bool(found) and all(in_range(rule, one) for one in found)


def text_file_kpt_path(
    submission: Submission,
    *,
    filename: str,
    required_points: list[tuple[float, float, float]],
    tolerance: float = 1e-6,
    require_line_mode: bool = True,
    require_order: bool = True,
    anywhere: bool,
) -> Result:
    """The path visits these points. It may come back to one, as to Gamma."""
    lines = [uncommented(line) for line in read_text(submission, filename, anywhere).split("\n")]
    if require_line_mode and not re.search(r"(?i)\bline(\b|_|mode)", "\n".join(lines)):
        return False, f"{filename} is not in line mode", None
    rows, start = [_numbers(line) for line in lines], 0
    for point in required_points:
        for place in range(start, len(rows)):
            triples = (part for part in (rows[place][:3], rows[place][1:4]) if len(part) == 3)
            if any(all(map(within, part, point, [tolerance] * 3)) for part in triples):
                start = place if require_order else 0
                break
        else:
            return judged(False, f"the path in {filename}", [r for r in rows if r][:20], point)
    return True, f"the path in {filename} is right", {"points": len(required_points)}


def answer_json_numeric(
    submission: Submission,
    *,
    filename: str | None = None,
    checks: list[Rule] | None = None,
    json_path: str | None = None,
    target: float | None = None,
    tolerance: float = 0,
    asked_files: list[str] | None = None,
    anywhere: bool,
) -> Result:
    """In a file, or without `filename` in the answer's last <eval_results> block.

    `asked_files` is given if the prompt asks for no such block: they are the JSON files it names.
    """
    one = {"key": json_path, "expected": target, "tolerance": tolerance}
    rules: list[Rule] = [*(checks or ()), *([one] if json_path else ())]
    answer = submission.answer or ""
    if not filename and asked_files is not None:
        filename = _file_with(submission, [rule["key"] for rule in rules], asked_files, anywhere)
    if filename:
        place, document = filename, parse_json(read_text(submission, filename, anywhere), filename)
    elif asked_files is None or "<eval_results>" in answer:
        place = "the answer's eval_results"
        document = parse_json(_block(answer), place)
    else:
        place, document = "the answer", texts.document_in(answer, dict)
    found = {rule["key"]: _look_up(document, rule["key"]) for rule in rules}
    for rule in rules:
        if (value := found[rule["key"]]) is None:
            holds = bool(rule.get("allow_missing_key"))
        else:
            holds = _allowed(rule, value) if rule.get("allowed_values") else in_range(rule, value)
        if not holds:
            return judged(False, f"{rule['key']} in {place}", value, rule)
    return judged(True, place, found, rules)


def _file_with(
    submission: Submission, keys: list[str], asked: list[str], anywhere: bool
) -> str | None:
    """The first JSON file of the agent's that has one of the keys. Its values play no part."""
    if not asked and "<eval_results>" in (submission.answer or ""):
        return None
    made = [path for name in asked or ["*.json"] for path in matching(submission, name, anywhere)]
    for path in made[:_MAX_JSON_FILES]:
        with contextlib.suppress(Unreadable):
            document = parse_json(read_path(submission, path), path)
            if any(_look_up(document, key) is not None for key in keys):
                return path
    return None


def _block(answer: str) -> str:
    before, closed, _ = answer.rpartition("</eval_results>")
    _, opened, text = before.rpartition("<eval_results>")
    if not (opened and closed):
        raise Unreadable("the answer has no <eval_results> block")
    return text.strip().strip("`").removeprefix("json")


def _look_up(value: Any, key: str) -> Any:
    if isinstance(value, dict) and key in value:  # such as "x_0.5"
        return value[key]
    for part in re.sub(r"\[(\d+)\]", r".\1", key).removeprefix("$").lstrip(".").split("."):
        try:
            value = value[int(part)] if isinstance(value, list) else value.get(part)
        except (LookupError, AttributeError, ValueError):
            return None
    return value


def json_file_artifacts(
    submission: Submission,
    *,
    filename: str,
    path_key: str = "path",
    entries_key: str | None = None,
    expected_count: int = 1,
    count_tolerance: int = 0,
    count_mode: Literal["at_least", "exact"] = "at_least",
    anywhere: bool,
) -> Result:
    """A JSON array names enough different files, each of which the agent made."""
    index = locate(submission, filename, anywhere)
    entries = parse_json(read_path(submission, index), filename)
    entries = _look_up(entries, entries_key) if entries_key else entries
    if not isinstance(entries, list):
        raise Unreadable(f"{filename} holds no list of files")
    made, named = set(submission.files) - {index}, set()
    for entry in entries:
        name = str(_look_up(entry, path_key) if isinstance(entry, dict) else entry)
        name = name.removeprefix(submission.workdir + "/")
        places = (os.path.normpath(os.path.join(top, name)) for top in (os.path.dirname(index), ""))
        path = next((place for place in places if place in made), None)
        if not (path and os.path.getsize(f"{submission.workdir}/{path}")):
            return False, f"{filename} names a file that the agent did not make", name[:200]
        named.add(path)
    surplus = len(named) - expected_count
    passed = surplus >= -count_tolerance and (count_mode != "exact" or surplus <= count_tolerance)
    return judged(passed, "the number of files", len(named), expected_count)


def struct_file_count(
    submission: Submission, *, pattern: str = "*.cif", expected: int, tolerance: float = 0
) -> Result:
    """Files of any kind that the agent made. An empty one is too many, but never enough."""
    made = matching(submission, pattern)
    full = [path for path in made if os.path.getsize(f"{submission.workdir}/{path}")]
    passed = len(full) >= expected - tolerance and len(made) <= expected + tolerance
    return judged(passed, "the number of files", made[:50], expected)
