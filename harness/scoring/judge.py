"""The LLM judge. It runs on the host, and rules on each of a task's `Secret.judged`."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from harness.errors import ModelError, SandboxError, Skipped, Undecided, UsageError
from harness.messages import one_line
from harness.tasks import hosted
from harness.tasks.task import Judged, Task

if TYPE_CHECKING:
    from harness.models.model import Model
    from harness.trajectory import Criterion, ModelCall, Trajectory

NO_JUDGE = "It needs a judge (llm_binary_judge): pass --llm-judge MODEL, or --skip-judged."
ONLY_JUDGED = "Only a judge (llm_binary_judge) can say if it is right: pass --llm-judge MODEL."
PARTIAL = "The score is partial: the criteria that need a judge were not graded."
_PREFIX = "MAT_BENCH_LLM_"
_TRIES = 3
_AGAIN = """
# The form of your reply
This time write no JSON. Give your reason in one sentence that quotes nothing. Then write a last
line that starts with "{label}:", followed by the one word PASS or FAIL.
"""


class JudgeError(SandboxError, ModelError):
    """The judge is down, or gives no verdict even on a blank submission."""


class _NoVerdict(ModelError):
    pass


@dataclass(frozen=True)
class Judge:
    """`model` is litellm's name. With `api_base`, a bare name is an OpenAI-style server's."""

    model: str
    api_base: str | None = field(default=None, repr=False, kw_only=True)
    api_key: str | None = field(default=None, repr=False, kw_only=True)
    temperature: float = field(default=0, kw_only=True)
    max_tokens: int = field(default=4096, kw_only=True)
    timeout: float = field(default=180, kw_only=True)


@dataclass(frozen=True)
class Rulings:
    """Stands in for the judge in a replay."""

    criteria: "tuple[Criterion, ...]"


Choice = Judge | Rulings | Literal["skip"] | None


def configured(model: str | None = None) -> Judge | None:
    """From the MAT_BENCH_LLM_* variables, or else ./.env. `model` overrides their model."""
    found = {k.removeprefix(_PREFIX): v.strip() for k, v in _variables().items() if v}
    if not (model := model or found.get("JUDGE") or found.get("MODEL")):
        return None
    numbers: dict[str, Any] = {}
    for name, kind in (("TEMPERATURE", float), ("MAX_TOKENS", int), ("TIMEOUT", float)):
        if text := found.get(name):
            try:
                value = numbers[name.lower()] = kind(text)
            except ValueError:
                value = math.nan
            if not 0 <= value < math.inf or (value == 0 and name != "TEMPERATURE"):
                raise UsageError(f"{_PREFIX}{name} must be a positive number, not {text!r}.")
    base = found.get("BASE_URL")
    if base and not base.startswith(("http://", "https://")):
        raise UsageError(f"{_PREFIX}BASE_URL must start with http:// or https://.")
    # A .env can come with a bank, so the address that it names gets no other provider's key.
    key = found.get("API_KEY") or ("none" if base else None)
    return Judge(model, api_base=base, api_key=key, **numbers)


def _variables() -> dict[str, str | None]:
    stored: dict[str, str | None] = {}
    if os.path.isfile(".env"):
        import dotenv

        try:
            stored = dotenv.dotenv_values(".env", encoding="utf-8-sig", interpolate=False)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"Cannot read .env as UTF-8 ({type(error).__name__}).") from None
    return {k: v for k, v in {**stored, **os.environ}.items() if k.startswith(_PREFIX)}


def attach(tasks: Iterable[Task], choice: Choice | str = None) -> list[Task]:
    """Give the judged tasks that judge, or a model's name, or "skip". None keeps a task's own, and
    else looks for a configured one."""

    @functools.cache
    def chosen() -> Any:
        named = choice is None or (isinstance(choice, str) and choice != "skip")
        return configured(choice) if named else choice  # type: ignore[arg-type]

    return [
        _with(task, chosen()) if task.secret.judged and (choice or not task.judge) else task
        for task in tasks
    ]


def as_stored(task: Task, stored: "Trajectory") -> Task:
    """The task with a stored episode's rulings and host's replies: a replay asks no model."""
    task = hosted.as_stored(task, stored)
    if not (task.secret.judged and stored.score):
        return task
    partial = PARTIAL in (stored.score.unofficial or "")
    return _with(task, "skip" if partial else Rulings(tuple(stored.score.criteria)))


def _with(task: Task, choice: Choice) -> Task:
    own = None if task.skip in (NO_JUDGE, ONLY_JUDGED) else task.skip
    task = dataclasses.replace(task, judge=choice, skip=own)
    return dataclasses.replace(task, skip=own or _lack(task))


def _lack(task: Task) -> str | None:
    if not (secret := task.secret).judged:
        return None
    others = secret.grader or secret.host_grader
    if task.judge == "skip" and not (secret.gradable_without_judge and others):
        return ONLY_JUDGED
    return None if task.judge else NO_JUDGE


def require(task: Task) -> None:
    """Before the agent is paid for: Skipped without a judge, UsageError for one with no key."""
    if reason := _lack(task):
        raise Skipped(task.skip or reason)
    if task.secret.judged and isinstance(task.judge, Judge):
        _check(task.judge)


@functools.cache
def _check(judge: Judge) -> None:
    try:
        _model(judge, None).check()
    except UsageError as error:
        hint = (
            f"For the judge, {_PREFIX}API_KEY and {_PREFIX}BASE_URL give the key and the address."
        )
        raise UsageError(f"{error} {hint}") from None


def unofficial(task: Task) -> str | None:
    partial = PARTIAL if task.secret.judged and task.judge == "skip" else None
    return " ".join(filter(None, (task.unofficial, partial))) or None


def _model(judge: Judge, record: "Callable[[ModelCall], None] | None") -> "Model":
    from harness.models.model import Model

    return Model(judge.model, judge.api_base, api_key=judge.api_key, role="judge", record=record)


def rule(
    task: Task, trajectory: "Trajectory", record: "Callable[[ModelCall], None]"
) -> "list[Criterion]":
    from harness.trajectory import Criterion

    found, judge = [], task.judge
    for item in task.secret.judged if judge != "skip" else ():
        if isinstance(judge, Judge):
            passed, reason, evidence = _ruling(judge, task, item, trajectory, record)
        else:
            assert isinstance(judge, Rulings)
            old = next((one for one in judge.criteria if one.name == item.name), None)
            unseen = False, "the stored episode has no ruling on it", None
            passed, reason, evidence = (old.passed, old.reason, old.evidence) if old else unseen
        fields: Any = {"name": item.name, "axis": item.axis, "weight": item.weight}
        found.append(Criterion(score=passed, reason=reason, evidence=evidence, **fields))
    return found


def _ruling(
    judge: Judge,
    task: Task,
    item: Judged,
    trajectory: "Trajectory",
    record: "Callable[[ModelCall], None]",
) -> tuple[bool, str, Any]:
    """Only the judge's own verdict is a score. If it gives none, a blank submission shows whether
    it is down; one that it does rule on cannot show that the agent is to blame."""
    from harness.models.model import ContextOverflow, Refused
    from harness.scoring import evidence, replies

    if not ((trajectory.answer or "").strip() or any(file.size for file in trajectory.files)):
        return False, "there is no answer and no file to judge", None
    model = _model(judge, record)
    settings = {k: getattr(judge, k) for k in ("temperature", "max_tokens", "timeout")}

    def ask(work: "Trajectory | None", size: int, again: bool) -> tuple[bool, str]:
        system, user = evidence.messages(task, item, work, size)
        if again:  # at temperature 0 the same request would get the same reply
            system["content"] += _AGAIN.format(label=replies.label(user["content"]))
        # Some models take no temperature.
        call = model.complete([system, user], drop_params=True, **settings)
        cut = call.response["choices"][0].get("finish_reason") == "length"
        if ruling := replies.read(call.text, user["content"], cut):
            return ruling
        if not (call.text.strip() or cut):
            raise _NoVerdict(f"{judge.model} sends an empty reply.")
        hint = f", and ran out of tokens: raise {_PREFIX}MAX_TOKENS" if cut else ""
        raise _NoVerdict(f"{judge.model} replies, but with no clear PASS or FAIL of its own{hint}.")

    def control() -> None:
        for attempt in range(_TRIES):
            try:
                ask(None, 0, attempt > 0)
                return
            except _NoVerdict as error:
                problem = str(error)
            except ModelError as error:
                raise JudgeError(one_line(f"The judge is unavailable: {error}")) from None
        raise JudgeError(f"The judge gives no verdict, even on a blank submission: {problem}")

    size, again, problem = evidence.MAX_CHARACTERS, False, ""
    for attempt in range(_TRIES + 1):
        if attempt == _TRIES:  # the last try comes when the judge is known to work
            control()
        try:
            passed, words = ask(trajectory, size, again)
        except ContextOverflow as error:
            size, problem = size // 4, str(error)
        except _NoVerdict as error:
            again, problem = True, str(error)
        except (ModelError, Refused) as error:  # a moderation filter may answer 403
            problem = str(error)
            control()
        else:
            # The judge's words may quote the reference, so they are evidence and no reason.
            reason = f"the judge {'passes' if passed else 'fails'} it"
            return passed, reason, {"judge": judge.model, "reason": words}
    control()
    raise Undecided(one_line(f"The judge rules on a blank submission, but not on this: {problem}"))
