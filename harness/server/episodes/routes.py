"""/episodes: create, step, fork and close. harness/episodes/remote.py is the client."""

import functools
import secrets
from collections.abc import Awaitable, Callable, Hashable
from fnmatch import fnmatchcase
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from harness.episodes.base import Info, Outcome, ResetNeeded
from harness.errors import SandboxError, Undecided, UsageError
from harness.messages import suggest
from harness.server import public
from harness.server.accounts import Caller
from harness.server.context import Reply, Server, TokenCaller, token_in
from harness.server.episodes.errors import Failed, fault
from harness.server.episodes.table import Entry, Table, TheTable
from harness.server.errors import Rejected
from harness.server.recorded import Recorded
from harness.tasks import catalog, chains, docstrings
from harness.tasks.task import Task

RUN_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}$"
EpisodeId = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Name = Annotated[str, Field(max_length=300)]

router = APIRouter(prefix="/episodes", tags=["episodes"])


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class EpisodeStart(_Body):
    """An episode to start: its task, its seed, and the run that records it."""

    task: Name
    seed: int = Field(default=0, ge=0, lt=1 << 64)
    run: str = Field(default="remote", pattern=RUN_NAME)
    inputs: dict[Name, Annotated[str, Field(max_length=1 << 20)] | None] | None = None
    protocol: Name | None = None
    tool_verbosity: Name | None = None


class _Numbered(_Body):
    number: int = Field(ge=1, description="Counts an episode's requests. A repeat is not run.")


class EpisodeStep(_Numbered):
    """One action: a tool call, or text."""

    action: dict[str, Any] | str


class EpisodeFork(_Numbered):
    """How many copies of the episode to make."""

    count: int = Field(ge=1)


class EpisodeFinish(_Numbered):
    """Ends the episode without an answer, and grades it."""


@router.get("/tasks")
def select_tasks(
    table: TheTable,
    caller: TokenCaller,
    selector: Annotated[list[Name], Query(max_length=1000)] = ["*"],  # noqa: B006
) -> Any:
    """The served tasks that the selectors name, and those that they come after."""
    served = table.server.tasks
    chosen = {task.id: task for one in selector for task in _select(one, table.server)}
    chosen |= {one.id: one for one in chains.completed([*chosen.values()], served.values())}
    return [
        {
            "id": task.id,
            "env": task.env,
            "skip": public.skip(task, table.server.settings.options),
            "after": list(task.after),
        }
        for task in chosen.values()
    ]


def _select(selector: str, server: Server) -> list[Task]:
    """Never a path, and never an environment that is not served, whose data might download.

    An uploaded question is chosen only by its own id or its bank's, as nobody has checked it.
    """
    served, every = server.banks.official, server.tasks
    if selector in served or (selector in every and selector not in server.banks.reserved):
        return [every[selector]]
    if selector.startswith("bank:"):
        bank = server.banks.get(selector.removeprefix("bank:"))
        if held := [task for task in every.values() if server.banks.home(task.id) == bank.id]:
            return held
    envs = {task.env for task in served.values()}
    ids: set[str] = set()
    for env in envs:
        ids |= _groups(env).get(selector, frozenset)()
    found = [task for task in served.values() if task.id in ids or task.env == selector]
    if found := found or [task for task in served.values() if fnmatchcase(task.id, selector)]:
        return found
    hint = suggest(selector, [*envs, *served])
    raise Rejected(404, f"This server serves no task that matches {selector!r}.{hint}")


@functools.cache
def _groups(env: str) -> dict[str, Callable[[], frozenset[str]]]:
    """{a suite or ENV:SPLIT: its ids, loaded once}."""
    source = catalog.environments().get(env)
    if not source:
        return {}

    @functools.cache
    def ids(split: str) -> frozenset[str]:
        try:
            return frozenset(task.id for task in source.load(split))
        except UsageError:  # its data is not here, so none of it is served
            return frozenset()

    splits = {f"{env}:{split}": split for split in source.splits} | dict(source.suites)
    return {selector: functools.partial(ids, split) for selector, split in splits.items()}


@router.put("/{episode}")
async def create_episode(
    table: TheTable, caller: TokenCaller, episode: EpisodeId, body: EpisodeStart
) -> Response:
    """Start an episode under an id of the client's choice, so that a repeat starts no second."""
    task = table.task(body.task)
    try:
        options = {"task": task.id, "inputs": chains.checked(task, body.inputs or {})}
        verbosity = body.tool_verbosity and docstrings.level(body.tool_verbosity)
        wrapper = catalog.protocol_of([task], body.protocol) if body.protocol else None
    except UsageError as error:
        raise Rejected(400, str(error)) from None
    entry = table.entry(_key(caller, episode))

    async def start() -> Info:
        env = table.env(task, verbosity)
        run = functools.partial(table.server.runs.named, caller, "episodes", body.run)
        prompt, info = await table.start(
            entry, run, wrapper(env) if wrapper else env, body.seed, options
        )
        assert entry.run and entry.episode
        where = {"run_id": entry.run.id, "trial": entry.episode.trajectory.trial}
        return {"observation": prompt, "info": info, **where}

    return await _once(table, entry, 0, body, start)


async def step_episode(request: Request, episode: EpisodeId, body: EpisodeStep) -> Response:
    """Run one action."""
    table: Table = request.app.state.episodes  # dependencies would cost as much as the step
    caller = await table.caller(token_in(request))
    entry = _find(table, caller, episode)

    async def step() -> Info:
        running = _running(table, entry)
        if running.trajectory.protocol and not isinstance(body.action, str):
            raise Rejected(400, "Under a text protocol, an action is the model's reply, as text.")
        return _shown(running, await table.work(running.step, body.action))

    return await _once(table, entry, body.number, body, step)


@router.post("/{episode}/finish")
async def finish_episode(
    table: TheTable, caller: TokenCaller, episode: EpisodeId, body: EpisodeFinish
) -> Response:
    """Grade the episode as it stands."""
    entry = _find(table, caller, episode)

    async def finish() -> Info:
        running = _running(table, entry)
        return _shown(running, await table.work(running.finish))

    return await _once(table, entry, body.number, body, finish)


@router.post("/{episode}/fork")
async def fork_episode(
    table: TheTable, caller: TokenCaller, episode: EpisodeId, body: EpisodeFork
) -> Response:
    """Copies a running episode, and gives the copies' ids."""
    entry = _find(table, caller, episode)

    async def fork() -> Info:
        _running(table, entry)
        if body.count >= table.capacity:
            raise Rejected(400, f"This server has room for {table.capacity - 1} forks at most.")
        ids = [secrets.token_hex(16) for _ in range(body.count)]
        await table.fork(entry, [_key(caller, one) for one in ids])
        return {"episodes": ids}

    return await _once(table, entry, body.number, body, fork)


@router.delete("/{episode}", status_code=204)
async def close_episode(table: TheTable, caller: TokenCaller, episode: EpisodeId) -> None:
    """Free its sandbox. If it still runs, it is graded as it stands."""
    async with table.turn(entry := _find(table, caller, episode)):
        await table.end(entry)
        entry.episode, entry.last = None, Entry.last


async def _once(
    table: Table, entry: Entry, number: int, body: _Body, work: Callable[[], Awaitable[Info]]
) -> Response:
    """A client that lost a reply sends the request again, and gets the same reply."""
    async with table.turn(entry):
        last, request, reply = entry.last
        if (number, body) != (last, request):
            if number != last + 1:
                raise Rejected(
                    409,
                    f"This episode has had {last} requests, and this is not the next: reset it.",
                )
            reply = await work()
            entry.last = number, body, reply
        return Reply(reply)


def _key(caller: Caller, episode: str) -> Hashable:
    return "episodes", caller.token, episode


def _find(table: Table, caller: Caller, episode: str) -> Entry:
    if not (entry := table.entries.get(_key(caller, episode))):
        detail = "You have no such episode: it was closed, or the server has restarted."
        raise Failed(404, detail, SandboxError)
    return entry


def _running(table: Table, entry: Entry) -> Recorded:
    assert entry.episode  # it has had request 0
    if not entry.episode.over:
        return entry.episode
    if entry.episode.trajectory.ending == "expired":
        detail = f"The episode expired after {table.idle_seconds:g} s without a request."
        # Whether the policy or the client was slow, nobody here can tell.
        raise Failed(410, detail, Undecided)
    if entry.episode.trajectory.undecided:
        raise fault(Undecided())
    if entry.episode.trajectory.status != "scored":
        raise fault()
    raise Failed(409, "The episode is over: call reset().", ResetNeeded)


def _shown(episode: Recorded, outcome: Outcome) -> Info:
    names = ("observation", "reward", "terminated", "truncated", "info")
    reply: Info = dict(zip(names, outcome, strict=True))
    if score := episode.trajectory.score:
        reply["info"] |= {"score": public.score(score).model_dump()}
        reply["answer"] = episode.trajectory.answer
    return reply
