"""Turn a question into a task."""

import functools
import re
import shlex
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Any

from harness import Contract, Env, Limits, Secret, Task
from harness.sandbox.images import recipes

from . import checkcif, mistakes, schema
from .criteria import JUDGE, Check, Ungradable, UnknownVerifier, answers, criteria, inside, judged
from .inside.grader import HOMES, grade, imports
from .needs import needs_of
from .reading import Broken, find, read_text
from .spoilers import SPOILERS

MAX_DATA_BYTES = 1 << 30
_AGAIN = 75  # EX_TEMPFAIL
_WRONG = re.compile(r"wrong([_-]\w+)?\.sh", re.I)
_PRIVATE = re.compile(rf"question\.ya?ml|solution\.sh|{_WRONG.pattern}", re.I)
_CAPABILITIES = (
    *("structure_retrieval", "structure_construction", "input_generation", "batch_processing"),
    *("workflow_orchestration", "data_diagnosis", "execution_contract", "scientific_analysis"),
    "safety_refusal",
)
_LABELS = {"capability", "capabilities", "task_type", "domain", "difficulty", "tags"}
_MLIP_LIMITS = {"memory_mb": 4096, "command_seconds": 900, "seconds": 3600, "processes": 1024}
_OUR_KEYS = {"image", "pip", "apt", "setup", "limits", "requires", "contract", "gate"}


def task_of(question: schema.Question, file: Path, root: Path) -> Task:
    """`root` is where its paths start: its own folder, or in format A the bank's."""
    folder = question.folder(root)
    dockerfile = find(folder, "dockerfile")
    # One question of someone else's bank must not keep the others from running.
    foreign = is_foreign(question.model_dump(exclude_unset=True), folder)
    files, absent = _data_files(question, file, root)
    checks, problems = [], [f"data_files: the data file {name} is missing" for name in absent]
    try:
        checks = criteria(question, root)
    except (Ungradable, UnknownVerifier) as problem:
        if isinstance(problem, UnknownVerifier) and not foreign:
            raise
        problems.append(str(problem))
    problems += [] if foreign else _slips(question, files, bool(dockerfile))
    if problems and not foreign:
        raise Broken(problems[0])
    libraries = imports(checks)
    needs = needs_of(question, checks, libraries, foreign)
    image = question.image or ("vasp" if libraries or foreign else "shell")
    recipes.check_name(image)
    labels = question.model_dump(include=_LABELS)
    if needs.image or needs.pip:  # which only the agent needs, and so no upload does
        labels["grading_image"] = image
    said = (one if one.endswith("?") else f"{one.rstrip('.')}." for one in problems[:1])
    skip = [*(f"{file}: {one}" for one in said), *needs.skip[:1]]
    keys = {entry.key: question.place(entry) for entry in question.data_files if entry.key}
    return Task(
        id=question.id,
        prompt=question.human_prompt_seed + needs.note,
        image=needs.image or image,
        pip=(*question.pip, *needs.pip),
        apt=tuple(question.apt),
        dockerfile=dockerfile,
        files=files,
        setup=[f"set -e; {one}" for one in question.setup],
        limits=_limits(question, checks, _MLIP_LIMITS if needs.image else {}),
        contract=Contract(**question.contract.model_dump()),
        requires=needs.requires,
        formula="penalty" if question.task_type else "product",
        labels=labels | ({"data_keys": keys} if keys else {}),
        unofficial=needs.unofficial,
        skip=" ".join(skip) or None,
        secret=_secret(question, checks, folder, root if folder != root else root.parent),
    )


def is_foreign(document: Any, folder: Path) -> bool:
    """Whether a question was written for mat-agent-bench, and not for this harness."""
    theirs = isinstance(document, dict) and document.get("intent")
    return bool(theirs) and not (_OUR_KEYS & document.keys() or find(folder, "solution.sh"))


def _slips(question: schema.Question, files: dict[str, Path], own_image: bool) -> list[str]:
    """What would load, and then quietly do something else."""
    found = []
    name = question.capability or ""
    if name not in _CAPABILITIES and (near := get_close_matches(name, _CAPABILITIES, 1, 0.9)):
        found.append(f"capability: did you mean {near[0]!r}?")
    if not (question.setup or own_image):
        known = {str(part) for path in map(Path, files) for part in (path, *path.parents)}
        absent = [path for path in question.contract.unchanged if path not in known]
        found += [f"contract.unchanged: {path} is not among the data files" for path in absent]
    return found


def _secret(question: schema.Question, checks: list[Check], folder: Path, bank: Path) -> Secret:
    script = find(folder, "solution.sh")
    solution = read_text(inside(folder, script.name)) if script else None
    names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    wrong = {name: read_text(inside(folder, name)) for name in names if _WRONG.fullmatch(name)}
    counted = ("correctness", "grounding") if question.task_type else ("correctness",)
    unjudged = any(c["verify"] != JUDGE and c["axis"] in counted for c in checks)
    # Whether an answer really declines lies in its words, which only the judge reads.
    refusal = question.capability == "safety_refusal" and bool(judged(checks))
    return Secret(
        grader=grade,
        host_grader=checkcif.grade if any(c["verify"] == checkcif.NAME for c in checks) else None,
        judged=judged(checks),
        gradable_without_judge=unjudged and not refusal,
        reference=checks,
        solution=None if solution is None else functools.partial(solve, solution),
        wrong={
            name: functools.partial(_solve_wrongly, text, solution) for name, text in wrong.items()
        },
        spoilers=SPOILERS,
        imports=imports(checks),
        folders=[bank, folder],
        answers=answers(question, checks),
        **question.gate.model_dump(),
    )


def _limits(question: schema.Question, checks: list[Check], least: dict[str, int]) -> Limits:
    given = _room_for_budgets(checks) | question.limits.model_dump(exclude_none=True)
    given |= {name: max(value, given.get(name, 0)) for name, value in least.items()}
    if any(HOMES.get(check["verify"]) == "simulation" for check in checks):
        # These may have to repeat all that the agent ran.
        given.setdefault("grading_seconds", max(Limits.grading_seconds, Limits(**given).seconds))
    return Limits(**given)


def _room_for_budgets(checks: list[Check]) -> dict[str, Any]:
    """A default limit must not cut short an episode that is still within its budget."""
    limits: dict[str, Any] = {}
    for check in checks:
        given = check["parameters"]
        if check["verify"] in ("turn_budget", "duration_budget"):
            budget = min(given.get("value") or given.get("max") or given.get("budget") or 0, 10**8)
            if check["verify"] == "turn_budget":
                limits["steps"] = max(Limits.steps, 2 * budget)
            else:
                limits["seconds"] = max(Limits.seconds, budget / 1000)
    return limits


def _data_files(
    question: schema.Question, file: Path, root: Path
) -> tuple[dict[str, Path], list[str]]:
    """{place in the workspace: file}, and the names of those that are missing."""
    files: dict[str, Path] = {}
    absent = []
    for entry in question.data_files:
        path = inside(root, entry.path)
        if not path.exists():
            absent.append(entry.path)
            continue
        members = sorted(p for p in path.rglob("*") if not p.is_dir()) if path.is_dir() else [path]
        for member in members:
            inner = member.relative_to(path)
            source = inside(root, str(PurePosixPath(entry.path, inner)))
            name = str(PurePosixPath(question.place(entry), inner))
            if source == file.resolve() or ("/" not in name and _PRIVATE.fullmatch(source.name)):
                raise Broken(f"data_files would give the agent {name}, which holds the answer")
            if not source.is_file():
                raise Broken(f"data_files: {name} is not a regular file")
            if files.setdefault(name, source) != source:
                raise Broken(f"data_files: two files would be {name} in the workspace")
    if sum(path.stat().st_size for path in files.values()) > MAX_DATA_BYTES:
        raise Broken(f"its data files are over the limit of {MAX_DATA_BYTES >> 30} GiB")
    return files, absent


def _solve_wrongly(wrong: str, solution: str | None, env: Env) -> None:
    try:
        script = mistakes.script_of(wrong, solution)
    except Broken as problem:
        # `harness verify` reports a script that fails. The question itself must still load, or
        # its author could not try a new solution before rewriting the mistake.
        script = f"echo {shlex.quote(str(problem))} >&2; exit 1"
    solve(script, env)


def solve(script: str, env: Env) -> None:
    """Run a solution's script in the agent's shell, and submit what it prints."""
    # Standard output is printed last, so that a warning cannot pass for the answer.
    command = (
        f"out=$(mktemp); bash /proc/self/fd/3 3<<<{shlex.quote(script)} >$out; code=$?\n"
        "printf '\\n%s\\n' \"$(<$out)\"; rm $out; (exit $code)"
    )
    while True:
        *_, terminated, truncated, info = env.step({"tool": "bash", "args": {"command": command}})
        if terminated or truncated:
            return
        if info.get("exit_code") != _AGAIN:
            break
    answer = info["output"].removesuffix("\n").rpartition("\n")[2].strip()
    env.step({"tool": "submit", "args": {"answer": answer}})
