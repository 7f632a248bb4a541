"""Pair each checklist item with its verifier's parameters."""

import json
import re
from pathlib import Path
from typing import Any

from harness.messages import suggest
from harness.tasks.task import Judged

from . import parameters
from .reading import Broken, SizeLimit, read_text
from .schema import Item, Question, Reference

Check = dict[str, Any]

JUDGE = "llm_binary_judge"
_MAX_MIB = 16
_BUDGETS = ("turn_budget", "token_budget", "total_token_budget", "duration_budget", "no_retries")
_NUMERIC = ("numerical_range", "exact_match")
_STATED = (*_NUMERIC, "answer_equals", "answer_number", "answer_quantity")
_ASKING = (  # up to where the sentence turns to the method
    r"\b(?:Answer with|Report|Give|State|Find|Compute|Calculate|Determine|Estimate|Count|What|Which"
    r"|How) (.{1,200}?)(?=[,.?:](?: |$)|$| (?:with|using|from|over|and) )"
)
_NO_REFERENCE = ("vasp_inputs",)
# Upstream loads these without a reference, and then fails them.
_FAIL_LATE = ("artifact_exists", "token_budget", "checkcif_", "struct_file_")


class Ungradable(Broken):
    """A criterion that upstream loads, but that no submission could pass there."""


class UnknownVerifier(Broken):
    """A criterion that a later version of the format may know."""


def criteria(question: Question, folder: Path) -> list[Check]:
    """`folder` is where private files are."""
    references = {reference.key: reference for reference in question.reference_answers}
    items = question.scoring_checklist
    if len(references) < len(question.reference_answers):
        raise Broken("reference_answers: two entries have the same key")
    if len({item.id for item in items}) < len(items):
        raise Broken("scoring_checklist: two items have the same id")
    found, late, size_limit = [], [], SizeLimit(_MAX_MIB, "its criteria")
    for item in items:
        try:
            given = _parameters(question, item, references.get(item.id), folder)
        except Ungradable as problem:
            late.append(Ungradable(f"criterion {item.id}: {problem}"))
        except Broken as problem:
            raise type(problem)(f"criterion {item.id}: {problem}") from None
        else:
            size_limit.spend(given)
            weight = (0.5 if question.task_type else 1.0) if item.weight is None else item.weight
            entry = {"id": item.id, "verify": item.verify, "axis": _axis(question, item)}
            found.append(entry | {"weight": weight, "parameters": given})
    if late:
        raise late[0]
    _count_asked_numbers(found)
    _allow_asked_tags(found, size_limit)
    return found


def _axis(question: Question, item: Item) -> str:
    """Format C has no axes and its formula uses none, but a report can still tell them apart."""
    if not question.task_type:
        return item.axis
    if item.verify in _BUDGETS:
        return "efficiency"
    return "grounding" if item.capability == "scientific_grounding" else item.axis


def _count_asked_numbers(checks: list[Check]) -> None:
    """An answer may give as many numbers as are asked for without making a list of guesses."""
    own = [check["parameters"] for check in checks if check["verify"] in _NUMERIC]
    own = [one for one in own if not isinstance(one["value"], str)]
    for one in own if len(own) > 1 else ():
        one["asked"] = len(own)


def _allow_asked_tags(checks: list[Check], size_limit: SizeLimit) -> None:
    """A tag that another criterion pins down is the author's choice, however unusual."""
    asked: list[str] = []
    for given in (check["parameters"] for check in checks if check["verify"] == "incar_tags"):
        asked += given.get("per_species") or ()
        for tag, rule in (given.get("tags") or {}).items():
            keys = rule.keys() if isinstance(rule, dict) else {"expected"}
            if {"expected", "allowed_values"} & keys or {"min", "max"} <= keys:
                asked.append(tag)
    for given in (check["parameters"] for check in checks if check["verify"] == "vasp_inputs"):
        size_limit.spend(asked)
        given["asked"] = [*(given.get("asked") or ()), *asked]


def _parameters(
    question: Question, item: Item, reference: Reference | None, folder: Path
) -> dict[str, Any]:
    if item.verify == JUDGE:
        return _for_the_judge(question, item, reference)
    if item.verify not in parameters.NAMES:
        hint = suggest(item.verify, [*parameters.NAMES, JUDGE])
        raise UnknownVerifier(f"unknown verifier {item.verify!r}.{hint}")
    if not (takes := parameters.accepted(item.verify)):
        return {}
    if not reference and item.verify not in _NO_REFERENCE:
        kind = Ungradable if item.verify.startswith(_FAIL_LATE) else Broken
        raise kind(f"reference_answers needs an entry whose key is {item.id!r}")
    reference = reference or Reference(key=item.id)
    given = _given(item.verify, reference)
    beside = reference.model_dump(include={"tolerance", "unit", "tool_name", "tool_arg"})
    beside["sweep_param"] = beside["param_names"] = reference.tool_arg
    given = {k: v for k, v in beside.items() if k in takes and v is not None} | given
    if item.verify == "answer_number" and not parameters.is_unit(reference.unit or ""):
        given.pop("unit", None)  # only a label, such as "core-hours"
    if "about" in takes:
        given.setdefault("about", _about(question, item))
    if item.verify == "answer_json_numeric" and not given.get("filename"):
        given |= _json_places(question)
    if "anywhere" in takes:
        given["anywhere"] = reference.workspace_resolve == "recursive"
    if "inputs" in takes:
        given["inputs"] = [question.place(entry) for entry in question.data_files]
    try:
        if item.verify != "answer_json_numeric" and "target" in takes:
            _read_target(given, folder, named="target_name" in takes)
        return parameters.validate(item.verify, given)
    except Broken as problem:
        raise Ungradable(str(problem)) from None


def _json_places(question: Question) -> dict[str, Any]:
    """Where a check with no filename looks: in what the prompt asks the agent to hand in."""
    prompt = question.human_prompt_seed
    if "eval_results" in prompt:
        return {}
    inputs = {Path(entry.path).name for entry in question.data_files}
    names = dict.fromkeys(re.findall(r"(?a)\w[\w.-]{0,200}\.json\b", prompt))
    return {"asked_files": [name for name in names if name not in inputs]}


def _about(question: Question, item: Item) -> str:
    """The words that name the wanted quantity: the item's id, and what the prompt asks for.

    A criterion often tells of pitfalls instead, so it serves only if no sentence asks.
    """
    return asked_in(question.human_prompt_seed, item.id, item.criterion)


def asked_in(prompt: str, label: str = "", otherwise: str = "") -> str:
    """The words of `label`, and those with which the prompt names what it asks for.

    Only the prompt's numbers are kept, as in "at 600 K": a criterion's may be the reference.
    """
    asked = re.findall(_ASKING, " ".join(prompt.split()))
    words = re.findall(r"[A-Za-z']+", " ".join([label, *(asked or [otherwise])]))
    given = re.findall(r"(?<![\w.^-])\d+(?:\.\d+)?", " ".join(asked))
    percent = ["percent"] if re.search(r"(?i)%|per ?cent", prompt) else []
    return " ".join([*percent, *words, *given])[:2000]


def _given(verifier: str, reference: Reference) -> dict[str, Any]:
    """The reference's value as keyword parameters."""
    value = reference.value
    if verifier in ("tool_args_match", "tool_observation_field"):
        return {"value": value}
    if not isinstance(value, dict):
        if verifier == "batch_single_variable_sweep" and value is not None:
            return {"expected_values": value if isinstance(value, list) else [value]}
        if verifier == "exact_match" and isinstance(value, bool):
            return {"value": str(value)}
        name = "expected_constant" if verifier == "batch_tool_args_constant" else "value"
        return {} if value is None else {name: value}
    given = {str(key).lower(): one for key, one in value.items()}
    if verifier == "batch_tool_args_constant":
        own = {key: given.pop(key) for key in parameters.accepted(verifier) if key in given}
        return own | {"constants": given}
    if isinstance(given.get("axis"), str):
        given["axis"] = given["axis"].lower()
    return given


def _read_target(given: dict[str, Any], folder: Path, named: bool) -> None:
    text, name = given.pop("target_cif", None), given.pop("target_path", None)
    if text:
        given["target"] = text
    elif name:
        given["target"] = read_text(inside(folder, str(name)))
        given |= {"target_name": str(name)} if named else {}


def _for_the_judge(question: Question, item: Item, reference: Reference | None) -> dict[str, Any]:
    if not item.criterion.strip():
        raise Broken("criterion: the judge needs its text")
    notes = [f"Purpose of the task: {question.intent.strip()}"] if question.intent else []
    if reference and reference.value not in (None, "", {}, []):
        shown = reference.model_dump(include={"value", "tolerance", "unit"}, exclude_none=True)
        notes.append(f"Reference: {json.dumps(shown, ensure_ascii=False, default=str)}")
    return {"criterion": item.criterion.strip(), "notes": "\n".join(notes)}


def judged(checks: list[Check]) -> list[Judged]:
    """The checks that the judge decides."""
    return [
        Judged(name=one["id"], axis=one["axis"], weight=one["weight"], **one["parameters"])
        for one in checks
        if one["verify"] == JUDGE
    ]


def answers(question: Question, checks: list[Check]) -> list[str | tuple[float, float]]:
    """The references that the agent has to find out. What an input file must say is not one."""
    references = {reference.key: reference for reference in question.reference_answers}
    pairs: list[tuple[Any, float]] = []
    for check in checks:
        given, reference = check["parameters"], references.get(check["id"])
        if not reference or reference.given:
            continue
        if check["verify"] in _STATED:
            pairs.append((given["value"], given.get("tolerance", 0)))
        elif check["verify"] == "answer_json_numeric":
            rules = [*given.get("checks", ()), given | {"expected": given.get("target")}]
            pairs += [(rule.get("expected"), rule.get("tolerance", 0)) for rule in rules]
        elif check["verify"] == JUDGE and isinstance(reference.value, str) and reference.value:
            pairs.append((reference.value, 0))
    return [
        value if isinstance(value, str) else (value - tolerance, value + tolerance)
        for value, tolerance in pairs
        if value is not None
    ]


def inside(folder: Path, name: str) -> Path:
    """A file of the question's. A question may come from anyone, so it cannot reach further."""
    try:
        path = (folder / name).resolve()
    except (OSError, ValueError, RuntimeError):
        raise Broken(f"{name!r} is not a usable path") from None
    if not path.is_relative_to(folder.resolve()):
        raise Broken(f"{name} leads out of the question's folder")
    return path
