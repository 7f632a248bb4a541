"""`harness.evaluate`: a whole run in one call, for notebooks and scripts."""

import contextlib
import copy
import functools
import hashlib
import inspect
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Unpack

from harness import keys
from harness.episodes.factory import Choices, Selector, options_of, tasks_of
from harness.errors import UsageError
from harness.models.model import Model
from harness.reports import report
from harness.runs import agent as agents
from harness.runs import fingerprint, outcomes
from harness.runs.agent import Agent, AgentSource
from harness.runs.plan import Plan
from harness.runs.seeds import Seeds, checked
from harness.tasks import chains
from harness.tasks.task import Task


@dataclass(frozen=True)
class Results:
    """Of a run, or of one of its tasks. A figure is None if no episode was scored for it.

    A figure is of the episodes that have a score. Its range runs from all `missing` episodes
    scoring 0 to all scoring 1, so it is a single point if there are none.
    """

    total_score: float | None  # the mean over tasks, of each one's mean over its instances
    pass_at_k: dict[int, float | None]
    pass_hat_k: dict[int, float | None]
    errors: int
    skipped: int
    unofficial: list[str]  # why these scores cannot be compared with published ones
    folder: Path
    tasks: "dict[str, Results]" = field(repr=False)
    episodes: list[dict[str, Any]] = field(repr=False)  # rows, as `--json` prints them
    summary: dict[str, Any] = field(repr=False)  # likewise
    score_range: tuple[float, float] | None = None
    pass_at_k_range: dict[int, tuple[float, float] | None] = field(default_factory=dict)
    pass_hat_k_range: dict[int, tuple[float, float] | None] = field(default_factory=dict)
    missing: int = 0  # errors of ours, and episodes that have not finished
    undecided: int = 0  # errors that the agent may have caused, which count as 0
    agent_changes: list[str] = field(default_factory=list)  # what changed between episodes


def evaluate(
    tasks: Selector,
    agent: str | type[Agent] | Agent,
    *,
    trials: int = 1,
    k: int | Sequence[int] = (),
    model: str | Model | None = None,
    api_base: str | None = None,
    agent_args: Mapping[str, Any] | None = None,
    sandbox: str = "auto",
    workers: int | None = None,
    seed: int = 0,
    seeds: str | Iterable[int] | None = None,
    out: str | PathLike[str] | None = None,
    from_run: str | PathLike[str] | None = None,
    outcome: str | Sequence[str] = (),
    max_cost: float | None = None,
    protocol: str | None = None,
    **choices: Unpack[Choices],
) -> Results:
    """Do what `harness eval` does. The same `out` resumes; `k` is 1 and `trials` by default.

    `agent` is a name as for `--agent`, a class, or an instance that is copied for each episode.
    `seeds`, such as `range(100)` or "0-99", plays each generated task at each of them.
    `from_run` and `outcome` keep only the instances that went that way in an earlier run.
    Episodes run in threads, so this works inside a running event loop, with async agents too.
    """
    ks = [k] if isinstance(k, int) else list(k)
    _check("trials", trials, 1, 100_000)
    _check("seed", seed, 0, 1 << 63)
    _check("workers", 1 if workers is None else workers, 1, 1024)
    for one in ks:
        _check("k", one, 1, trials)
    if seed and seeds is not None:
        raise UsageError("Pass seed or seeds, not both.")
    chosen: Seeds = () if seeds is None else checked(seeds)
    source = _source(agent, dict(agent_args or {}))
    key = source.make.keywords.get("api_key")
    policy = model if isinstance(model, Model) else Model(model, api_base, api_key=key)
    if source.needs_model or model:
        policy.check()
    given: Any = [tasks] if isinstance(tasks, str | PathLike | Task) else tasks
    is_frame = hasattr(given, "columns") or isinstance(given, Mapping)  # a table of questions
    selectors = tasks_of(given) if is_frame else list(given)
    selected = tasks_of(selectors)
    if earlier := outcomes.choose(from_run, [outcome] if isinstance(outcome, str) else outcome):
        selected = chains.completed(earlier.among(selected), selected)
        earlier.check(selected, exact=not (seed or chosen))
        if not (seed or chosen):
            seed, chosen = earlier.seed, earlier.seeds
    plan = Plan(
        tasks=selected,
        selectors=[fspath(one) for one in selectors if isinstance(one, str | PathLike)],
        agent=source,
        model=policy,
        options=options_of(sandbox, protocol, choices),
        trials=trials,
        seed=seed,
        seeds=chosen,
        max_cost=max_cost,
        out=None if out is None else Path(out),
    )
    with plan.open() as run, contextlib.closing(run.episodes(workers)) as episodes:
        for _ in episodes:
            pass
    document = report.report([run.store.folder], ks)
    return _results(document["summary"], document["episodes"], run.store.folder)


def _check(name: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")


def _results(summary: dict[str, Any], rows: list[dict[str, Any]], folder: Path) -> Results:
    by_task = defaultdict(list)
    for row in rows:
        by_task[row["task"]].append(row)
    return Results(
        total_score=summary["mean_score"],
        pass_at_k={int(k): value for k, value in summary["pass_at_k"].items()},
        pass_hat_k={int(k): value for k, value in summary["pass_hat_k"].items()},
        errors=summary["errors"],
        skipped=summary["skipped"],
        unofficial=summary["unofficial"],
        folder=folder,
        tasks={
            name: _results(own, by_task[name], folder)
            for name, own in summary.get("by_task", {}).items()
        },
        episodes=rows,
        summary=summary,
        score_range=_pair(summary["mean_score_range"]),
        pass_at_k_range={int(k): _pair(one) for k, one in summary["pass_at_k_range"].items()},
        pass_hat_k_range={int(k): _pair(one) for k, one in summary["pass_hat_k_range"].items()},
        missing=summary["missing"],
        undecided=summary["undecided"],
        agent_changes=[c["what"] for run in summary.get("runs", ()) for c in run["agent_changes"]],
    )


def _pair(ends: list[float] | None) -> tuple[float, float] | None:
    return (ends[0], ends[1]) if ends else None


def _source(agent: Any, arguments: dict[str, Any]) -> AgentSource:
    kind: Any
    if isinstance(agent, str):
        return agents.load(agent, arguments)
    if isinstance(agent, type):
        kind, make, settings = agent, functools.partial(agent, **arguments), arguments
    elif arguments:
        raise UsageError("agent_args are for an agent's name or class, not for an instance.")
    else:
        kind, make = type(agent), functools.partial(_copy, agent)
        settings = getattr(agent, "__dict__", {})
    code, now = (fingerprint.of_object(agent, arguments, now=flag) for flag in (False, True))
    agents.check(kind.__name__, make)
    plain = json.dumps(keys.public(settings), default=lambda one: type(one).__name__, skipkeys=True)
    identity = {"name": kind.__name__, "arguments": json.loads(plain), "source": _digest(kind)}
    inputs = {name: digest for name, digest in now.items() if "the module" not in name}
    return AgentSource(make, identity, getattr(kind, "needs_model", False), code.copy, inputs)


def _copy(agent: Agent) -> Agent:
    """Deep, so that trials stay apart. What cannot be copied, such as a client, is shared."""
    twin = copy.copy(agent)
    for name, value in getattr(agent, "__dict__", {}).items():
        with contextlib.suppress(TypeError, copy.Error):
            vars(twin)[name] = copy.deepcopy(value)
    return twin


def _digest(kind: type) -> str:
    """Of the methods' code: a class from a notebook's cell has no file to hash."""
    codes = [
        member.__code__
        for base in kind.__mro__
        for member in vars(base).values()
        if inspect.isfunction(member)
    ]
    digest = hashlib.sha256()
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        constants = [
            sorted(map(repr, one)) if isinstance(one, frozenset) else one
            for one in code.co_consts
            if not inspect.iscode(one)
        ]
        digest.update(code.co_code + repr((code.co_names, constants)).encode())
    return digest.hexdigest()[:16]
