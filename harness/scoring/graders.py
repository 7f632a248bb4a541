"""Run a task's graders, and find out whose fault it is when one fails.

What the agent causes must be a 0, or failing on purpose would dodge a bad reward. What we cause
must be an error, or it would count against the agent. The failure does not say which it is, so the
grader is tried on the oracle's work. A task without an oracle leaves the episode undecided.
"""

import functools
import signal
import sys
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import requests
from pydantic import ValidationError

from harness.errors import HarnessError, SandboxError, Undecided, Unloadable
from harness.messages import one_line
from harness.sandbox.base import Message, Sandbox
from harness.tasks import preparation, shipping
from harness.tasks.grading import Unguarded, verdicts_of, with_file
from harness.tasks.hashing import content_hash, for_grader
from harness.tasks.task import Task, spec_of
from harness.trajectory import Criterion, Trajectory

# Plays a solution in an episode of the task that starts as the agent's did.
Oracle = Callable[[Task, Any], Trajectory]

_PYTHON = "{}.{}.".format(*sys.version_info)
_loadable: set[tuple[object, ...]] = set()
_tried: weakref.WeakValueDictionary[tuple[int, str], Task] = weakref.WeakValueDictionary()
_work_on_oracle: set[tuple[object, ...]] = set()
_scorable: dict[str, bool] = {}  # {a task's hash: whether its oracle's work is, as far as is known}
_unguarded: dict[str, bool] = {}  # {a task's hash: whether its oracle's work needs a guard off}
_EVERYTHING = ("/",)


class Ungradable(Exception):
    """The grader failed through the agent's work."""


class NoOracle(Undecided):
    """The grader failed, and there is no oracle's work to try it on."""


class _Unscorable(NoOracle):
    """The grader has said that it cannot score this work."""


def try_loading(
    task: Task, sandbox: Sandbox, control: Callable[[], AbstractContextManager[Sandbox]]
) -> None:
    """Raise Unloadable now, and not after the agent's work. The agent's sandbox gets nothing."""
    if not task.secret.grader or any(one.apart for one in task.secret.handovers):
        return
    if (this := (id(task), sandbox.facts["sandbox"])) in _tried:
        return
    package = shipping.pack(for_grader(task))
    other_python = package.has_code and not sandbox.facts["python"].startswith(_PYTHON)
    key = spec_of(task), sandbox.facts["sandbox"], package.imports, package.variables
    if (package.imports or other_python) and key not in _loadable:
        with control() as untouched:
            reply = _call(untouched, package, "_only_load", seconds=task.limits.grading_seconds)
        if reply.get("failure") == "Unloadable":
            raise Unloadable(one_line(reply["detail"]))
        _loadable.add(key)
    _tried[this] = task


def in_sandbox(task: Task, sandbox: Sandbox, facts: Message, oracle: Oracle) -> list[Criterion]:
    """The grader's criteria. If it fails, the oracle's episode shows whose fault that is."""
    try:
        package = shipping.pack(for_grader(task))
    except Unloadable as error:  # one of its variables has changed since the start
        raise SandboxError(str(error)) from None
    seconds = task.limits.grading_seconds
    reply = _call(sandbox, package, "_grade", submission=facts, seconds=seconds)
    preparation.raise_declared(reply, "The grader failed")
    if reply.get("failure") == "Unloadable" and not task.root:
        raise SandboxError(one_line(reply["detail"]))
    # With the agent's processes gone, a kill is its doing only through the kernel's OOM killer, or
    # through a program that it left, as root, for the grader to run.
    killed = not task.root and reply.get("code") in (-signal.SIGKILL, -signal.SIGTERM)
    if killed and not sandbox.ran_out_of_memory():
        raise SandboxError(one_line(f"The grader failed: {reply['detail']}"))
    reply = _guarded_or_not(task, reply, oracle)
    doubt = next((one for one in reply.get("verdicts", ()) if "scorable" in one), None)
    asked = doubt["evidence"] if doubt and task.secret.solution else None
    if doubt and not (doubt["scorable"] or task.secret.solution):
        raise _Unscorable(_without_oracle(_failure(reply)))
    if doubt and asked and doubt["lenient"] and not _failure(reply):
        if not _oracle_is_scorable(task, oracle):
            raise SandboxError(one_line(f"The grader could not score this: {asked}"))
    elif failure := _failure(reply) or asked:
        grader = task.secret.grader
        if "file" in reply:
            grader = functools.partial(with_file, reply["file"], grader)
        alone = replace(task, secret=replace(task.secret, grader=grader, host_grader=None))
        # With nothing from outside, nothing can break between one episode and the next.
        closed = not (task.mounts or task.setup or "network" in task.requires)
        key = content_hash(alone), spec_of(task), sandbox.facts["sandbox"]
        if not (closed and task.secret.solution and key in _work_on_oracle):
            _try_on_oracle(alone, failure, oracle)
            _work_on_oracle.add(key)
        if "library" in reply:
            raise Undecided(
                one_line(f"The grader needs more for this than for the oracle: {failure}")
            )
        if doubt and not doubt["scorable"]:
            raise Undecided(one_line(f"The grader could not score this: {failure}"))
    return _criteria(reply)


def on_host(task: Task, trajectory: Trajectory, oracle: Oracle) -> list[Criterion]:
    """The host grader's criteria. A failure is tried on the oracle, and then once more."""
    reply = _call_on_host(task, trajectory)
    if failure := _failure(reply):
        _try_on_oracle(task, failure, oracle)
        reply = _call_on_host(task, trajectory)  # its service may have been down for a moment
    return _criteria(reply)


def _call(sandbox: Sandbox, package: shipping.Package, handler: str, **request: Any) -> Message:
    request |= {"handler": f"harness.tasks.grading:{handler}", **package.sizes}
    return sandbox.call("grade", package.data, **request)[0]


def _call_on_host(task: Task, trajectory: Trajectory) -> Message:
    assert task.secret.host_grader
    try:
        return {"verdicts": verdicts_of(task.secret.host_grader(trajectory, task.secret.reference))}
    except HarnessError:
        raise
    except (ConnectionError, requests.ConnectionError) as error:
        raise SandboxError(one_line(f"The grader could not reach its service: {error}")) from None
    except Exception as error:
        return {"failure": "raised", "detail": f"{type(error).__name__}: {error}"}


def _failure(reply: Message) -> str | None:
    if "failure" in reply:
        return str(reply["detail"])
    raised = (one for one in reply["verdicts"] if one["raised"])
    return next((f"{one['name']}: {one['evidence']}" for one in raised), None)


def _criteria(reply: Message) -> list[Criterion]:
    if "failure" in reply:
        raise Ungradable(reply["detail"])
    try:
        return [Criterion(**verdict) for verdict in reply["verdicts"] if "scorable" not in verdict]
    except ValidationError as error:
        raise SandboxError(one_line(f"The grader gave an invalid verdict: {error}")) from None


def for_oracle(task: Task) -> Task:
    """The task as the oracle plays it to settle a failure. A failure there raises NoOracle."""
    if task.root and task.deliverables is None:
        task = replace(task, deliverables=_EVERYTHING)  # all that the oracle changes is wanted
    return replace(task, secret=replace(task.secret, solution=None, judged=()))


def _without_oracle(failure: str | None) -> str:
    return one_line(f"The grader failed, and the task has no oracle: {failure}")


def _oracle_is_scorable(task: Task, oracle: Oracle) -> bool:
    """It plays once in a process. If it fails, nothing speaks against the agent's score."""
    if (key := content_hash(task)) not in _scorable:
        try:
            oracle(for_oracle(task), task.secret.solution)
        except Exception as error:
            _scorable[key] = not isinstance(error, _Unscorable)
    return _scorable.setdefault(key, True)


def _guarded_or_not(task: Task, reply: Message, oracle: Oracle) -> Message:
    """The reply with only the verdicts that count, if it ends in an Unguarded."""
    *guarded, last = reply.get("verdicts") or [{}]
    if "verdicts" not in last:
        return reply
    unguarded = [*last.pop("verdicts"), last]
    wanted = task.deliverables == _EVERYTHING or _oracle_is_unguarded(
        task, last["evidence"], oracle
    )
    return reply | {"verdicts": unguarded if wanted else guarded}


def _oracle_is_unguarded(task: Task, why: str, oracle: Oracle) -> bool:
    """It plays once in a process."""
    if not task.secret.solution:
        raise NoOracle(one_line(f"There is no oracle to show what the task needs: {why}"))
    if (key := content_hash(task)) not in _unguarded:
        try:
            score = oracle(for_oracle(task), task.secret.solution).score
        except Exception as error:
            raise Undecided(one_line(f"{why} The oracle could not settle that: {error}")) from None
        if not (score and score.score):
            raise Undecided(one_line(f"{why} The oracle could not settle that: it scores 0."))
        names = [one.name.rpartition("/")[2] for one in score.criteria]
        _unguarded[key] = Unguarded.NAME in names
    return _unguarded[key]


def _try_on_oracle(task: Task, failure: str, oracle: Oracle) -> None:
    """Returns only if the grader works there."""
    if not (solution := task.secret.solution):
        raise NoOracle(_without_oracle(failure))
    try:
        played = oracle(for_oracle(task), solution)
    except NoOracle:
        raise SandboxError(
            one_line(f"The grader fails on the oracle's work too: {failure}")
        ) from None
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
    else:
        if played.score and played.score.criteria:
            return
        problem = "its work was not graded"
    raise Undecided(
        one_line(
            f"The grader failed: {failure}. The oracle's episode could not settle why: {problem}"
        )
    )
