"""Verifiers of the tool calls that the harness recorded. `submit` is not one."""

from __future__ import annotations

import contextlib
import re

from ...common.inside.errors import Unreadable
from .common import judged, number, parse_json, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness import Submission

    from .common import Result

    Call = dict[str, Any]
    Event = str  # parameters.py narrows these to EVENTS and SOURCES
    Source = str

# What other agents call their shell.
_SHELLS = {"bash", "execute_bash", "shell", "run_shell_command", "run_command", "terminal"}
_DATABASE = r"mprester|materialsproject|optimade|crystallography\.net|sqlite3|ase[. ]db|\bsearch\b"
# With one shell for everything, only a command's text can say what kind of event it was.
EVENTS = {
    "structure_retrieval": _DATABASE,
    "structure_construction": r"ase\.build|slabgenerator|supercell|from_spacegroup|packmol|\bslab\b"
    r"|\b(Structure|Atoms|crystal)\(",
    "calculation_execution": r"(?<![\w.])(pw\.x|lmp\w*|vasp_(std|gam|ncl)|abacus|cp2k\S*|gpumd|gpaw"
    r"|xtb)(?![\w./])|get_potential_energy",
    "script_execution": r"\b(python3?|bash|sh|perl|awk)\s|(^|[\s;&|])\./\w",
    "file_editing": r"(?<![\d&>-])>>?\s*(?!/dev/|&)[\w./\"'$]|\b(sed -i|tee|patch)\b|\.write\w*\(",
    "validation": r"\b(validat\w*|check_params|checkcif|assert|diff|cmp)\b",
    "data_analysis": r"\b(numpy|scipy|pandas|matplotlib|statistics|awk|polyfit)\b",
}
SOURCES = ("database", "scientific_library", "mcp_tool", "bash_script", "model_only", "unknown")
_LIBRARY = r"\b(import|from)\s+(ase|pymatgen|numpy|scipy|spglib|pandas|rdkit|phonopy)\b"


def tool_names(names: str | list[str] | None) -> set[str]:
    """The tools that a list or `a|b` names. Any name for a shell means bash."""
    parts = (names.split("|") if isinstance(names, str) else names) or ()
    return {"bash" if name.strip().lower() in _SHELLS else name.strip() for name in parts}


def _calls(submission: Submission, tool_name: str | None = None) -> list[Call]:
    names = tool_names(tool_name)
    records = zip(submission.actions, submission.outputs, submission.failed, strict=True)
    return [
        action | {"output": output, "failed": failed}
        for action, output, failed in records
        if (action["tool"] in names if names else action["tool"] != "submit")
    ]


def _same(found: Any, expected: Any, tolerance: float = 0) -> bool:
    value, wanted = number(found), number(expected)
    if value is not None and wanted is not None:
        return within(value, wanted, tolerance)
    return bool(found == expected) or str(found) == str(expected)


def call_count_range(
    submission: Submission, *, value: tuple[int, int] | None = None, min: int = 0, max: int = 9999
) -> Result:
    """The number of calls is within `value`, or else from `min` to `max`."""
    (low, high), found = value or (min, max), len(_calls(submission))
    return judged(low <= found <= high, "the number of calls", found, [low, high])


def tool_called(submission: Submission, *, value: str | list[str]) -> Result:
    """One of these tools was called."""
    found = sorted({str(action["tool"]) for action in submission.actions})
    return judged(not tool_names(value).isdisjoint(found), "the choice of tools", found, value)


def tool_args_match(
    submission: Submission, *, tool_name: str, tool_arg: str, value: Any, tolerance: float = 0
) -> Result:
    """Some call of the tool gave this value for the argument."""
    found = [c["args"][tool_arg] for c in _calls(submission, tool_name) if tool_arg in c["args"]]
    passed = any(_same(one, value, tolerance) for one in found)
    return judged(passed, f"the argument {tool_arg}", found[:20], value)


def tool_observation_field(
    submission: Submission,
    *,
    tool_name: str | None = None,
    tool_arg: str,
    value: Any,
    tolerance: float = 0,
) -> Result:
    """The first output that is a JSON object with that key has this value."""
    for call in _calls(submission, tool_name):
        with contextlib.suppress(Unreadable):
            if isinstance(seen := parse_json(call["output"], ""), dict) and tool_arg in seen:
                passed = _same(seen[tool_arg], value, tolerance)
                return judged(passed, f"the output's {tool_arg}", seen[tool_arg], value)
    return False, f"no output has {tool_arg}", None


def _commands(submission: Submission) -> list[str | None]:
    """Of the calls that succeeded, without comments; None for a tool that is not the shell."""
    return [
        re.sub(r"(?m)(^|\s)#.*", "", c["args"].get("command", "")) if c["tool"] == "bash" else None
        for c in _calls(submission)
        if not c["failed"]
    ]


def _any_of(value: str | list[Any], found: set[str], subject: str) -> Result:
    passed = not found.isdisjoint([value] if isinstance(value, str) else value)
    return judged(passed, subject, sorted(found), value)


def event_type_called(submission: Submission, *, value: Event | list[Event]) -> Result:
    """Some call did one of these kinds of work, as its command's words suggest."""
    found = set()
    for command in _commands(submission):
        kinds = {kind for kind, sign in EVENTS.items() if re.search(sign, command or "", re.I)}
        found |= kinds or {"other"}
    return _any_of(value, found, "the kind of work")


def source_type_used(submission: Submission, *, value: Source | list[Source]) -> Result:
    """Some call used one of these kinds of source, as its command's words suggest."""
    found = set()
    for command in _commands(submission):
        found.add("mcp_tool" if command is None else "bash_script")
        signs = {"database": _DATABASE, "scientific_library": _LIBRARY}
        found |= {kind for kind, sign in signs.items() if re.search(sign, command or "", re.I)}
    nothing = "unknown" if _calls(submission) else "model_only"
    return _any_of(value, found or {nothing}, "the kind of source")


def _batch(submission: Submission, tool_name: str | None, names: list[str]) -> list[dict[str, Any]]:
    found = [call["args"] for call in _calls(submission, tool_name)]
    found = [one for one in found if tool_name or any(name in one for name in names)]
    if len(found) < 2:
        raise Unreadable("there are fewer than two such calls")
    return found


def batch_single_variable_sweep(
    submission: Submission,
    *,
    sweep_param: str,
    tool_name: str | None = None,
    exclude_params: list[str] | None = None,
    expected_values: list[Any] | None = None,
) -> Result:
    """Only `sweep_param` varies between calls, over `expected_values` if given."""
    batch = _batch(submission, tool_name, [sweep_param])
    for name in sorted({name for one in batch for name in one} - {*(exclude_params or ())}):
        varies = any(not _same(one.get(name), batch[0].get(name)) for one in batch)
        if varies != (name == sweep_param):
            return False, f"{name} {'varies' if varies else 'does not vary'}", None
    found = [one.get(sweep_param) for one in batch]
    wanted = found if expected_values is None else expected_values
    passed = None not in found and all(
        any(_same(one, other) for other in others)
        for ones, others in ((found, wanted), (wanted, found))
        for one in ones
    )
    return judged(passed, f"the sweep of {sweep_param}", found[:50], expected_values)


def batch_tool_args_constant(
    submission: Submission,
    *,
    param_names: str | list[str],
    tool_name: str | None = None,
    expected_constant: Any = None,
    constants: dict[str, Any] | None = None,
) -> Result:
    """Each of these arguments has one value in all of the calls."""
    parts = param_names.split(",") if isinstance(param_names, str) else param_names
    names = [name.strip() for name in parts]
    batch = _batch(submission, tool_name, names)
    for name in names:
        found = [one.get(name) for one in batch]
        wanted = (constants or {}).get(name.lower(), expected_constant)
        if None in found or not all(
            _same(x, found[0] if wanted is None else wanted) for x in found
        ):
            return judged(False, f"the argument {name}", found[:20], wanted)
    return True, "the arguments stay constant", {"calls": len(batch)}


def batch_consistent_calls(
    submission: Submission,
    *,
    tool_name: str,
    min_calls: int = 1,
    max_calls: int = 9999,
    pattern: str = "sequential",
    tools: list[str] | None = None,
) -> Result:
    """The tool's calls are within the bounds. If `grouped`, all calls cycle through `tools`."""
    count = len(_calls(submission, tool_name))
    if not min_calls <= count <= max_calls:
        return judged(False, "the number of calls", count, [min_calls, max_calls])
    found = [call["tool"] for call in _calls(submission)]
    group = tools if pattern == "grouped" and tools else None
    passed = not group or (
        len(found) % len(group) == 0
        and all(name in tool_names(group[i % len(group)]) for i, name in enumerate(found))
    )
    return judged(passed, "the order of the calls", found[:50], group)
