"""/corral: the routes that Corral's CorralRouter calls. Each run has one open trial a task."""

import contextlib
import functools
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, model_validator
from starlette.types import ASGIApp, Receive, Scope, Send

from harness.episodes.base import Info
from harness.episodes.toolbox import Toolbox
from harness.errors import UsageError
from harness.runs.store import Store
from harness.server import guard, spelling
from harness.server.accounts import Caller
from harness.server.context import token_in
from harness.server.episodes import corral_forms as forms
from harness.server.episodes.errors import fault
from harness.server.episodes.routes import RUN_NAME
from harness.server.episodes.table import Entry, Table, TheTable
from harness.server.errors import Rejected
from harness.server.recorded import Recorded
from harness.tasks import chains, docstrings
from harness.tasks.task import Task
from harness.trajectory import Trajectory

T = TypeVar("T")
_SEED = 0  # as in `harness eval`, so that all trials of a task share one instance
_ADDRESS = re.compile(
    r"/+corral(?:/+(?!(?:tasks|dependency_chain|run)(?:/|$))(?P<token>[^/]+))?"
    r"(?:/+run/(?P<run>[^/]+))?(?P<rest>/.*)?",
    re.S,
)
_BROWSER = ("origin", "sec-fetch-site")
_PROXY = ("forwarded", "x-forwarded-for", "x-real-ip", "via")

router = APIRouter(prefix="/corral", tags=["corral"])


class Unwrap:
    """A CorralRouter has only its URL, so that holds the token and the run's name."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Moves the token and the run's name out of the path, and into the scope."""
        if scope["type"] == "http" and (found := _ADDRESS.fullmatch(scope["path"])):
            # In place, since the access log reads this very dict.
            scope["path"] = "/".join(["/corral", *filter(None, (found["rest"] or "").split("/"))])
            scope["raw_path"] = quote(scope["path"], errors="replace").encode()
            scope["harness.corral"] = found["token"], found["run"]
        await self._app(scope, receive, send)


@dataclass(frozen=True)
class Client:
    """Who calls, and the name of the run that their URL holds."""

    caller: Caller
    run: str


async def _client(table: TheTable, request: Request) -> Client:
    token, run = request.scope.get("harness.corral", (None, None))
    headers, settings = request.headers, table.server.settings
    allowed = settings.corral_without_token
    if allowed is None:  # behind a proxy, every caller seems to be on loopback
        proxied = settings.hosts or any(name in headers for name in _PROXY)
        allowed = guard.is_loopback(settings.host) and not proxied
    if token := token or token_in(request):
        caller = await table.caller(token)
    elif allowed and not any(name in headers for name in _BROWSER):  # any web page could ask
        caller = await table.work(table.server.accounts.reserved, "corral")
    else:
        raise Rejected(401, "This server needs a token in the address: /corral/TOKEN.")
    if run and not re.fullmatch(RUN_NAME, run):
        raise Rejected(400, "A run's name must be 1 to 100 letters, digits, or _ . @ -.")
    return Client(caller, run or "corral")


TheClient = Annotated[Client, Depends(_client)]


@dataclass(frozen=True)
class Trials:
    """One client's trials of one task. The finished ones are read from the run folder."""

    table: Table
    client: Client
    task: Task

    def current(self) -> Trajectory | None:
        """The open trial, if there is one."""
        entry = self.table.entries.get(self._key())
        return entry.episode.trajectory if entry and entry.episode else None

    async def finished(self) -> list[Trajectory]:
        """The trials that have ended, in order and without their files."""
        return await self._read(lambda store: list(store.trajectories(self.task.id, False))) or []

    @contextlib.asynccontextmanager
    async def open(self, fresh: bool = False) -> AsyncIterator[tuple[Entry, Recorded]]:
        """The open trial, which starts now if there is none."""
        async with self.table.turn(entry := self.table.entry(self._key())):
            if fresh:
                await self.table.end(entry)
                entry.episode = None
            if not entry.episode:
                env, runs = self.table.env(self.task), self.table.server.runs
                run = functools.partial(runs.named, self.client.caller, "corral", self.client.run)
                await self.table.start(entry, run, env, _SEED, await self._options(strict=True))
            assert entry.episode
            yield entry, entry.episode

    async def prompt(self) -> str:
        """Reading it opens no trial, or a look at every task would leave a 0 for each."""
        if trial := self.current():
            return trial.prompt
        env, options = self.table.env(self.task), await self._options(strict=False)

        def look() -> str:
            with contextlib.closing(env):
                return env.reset(seed=_SEED, options=options)[0]

        with self.table.room():
            return await self.table.work(look)

    def tools(self, verbosity: str | None) -> list[Info]:
        """Without `submit`, which has a route of its own."""
        served = self.table.server.settings.options.verbosity
        try:
            level = docstrings.level(verbosity, served or self.task.verbosity)
        except UsageError as error:
            raise Rejected(422, str(error)) from None
        schemas = Toolbox(self.task).schemas(level)
        if (trial := self.current()) and not trial.status:
            trial.tools = schemas  # the record says what the agent was shown
        minimal = level in ("none", "minimal")
        functions = (schema["function"] for schema in schemas)
        return [forms.tool(one, minimal) for one in functions if one["name"] != "submit"]

    async def _options(self, strict: bool) -> Info:
        """Each earlier task gives the answer of its latest trial, and never of one before that."""
        inputs = {}
        for name in self.task.after:
            earlier = Trials(self.table, self.client, self.table.task(name))
            trials = [trial] if (trial := earlier.current()) else await earlier.finished()
            if strict and not trials:
                raise Rejected(409, f"{self.task.id} comes after {name}, which has had no trial.")
            if strict and trials[-1].status and trials[-1].reward is None:  # must not be a 0 here
                raise Rejected(409, f"{self.task.id} comes after {name}, which was not scored.")
            inputs[name] = trials[-1].answer if trials else None
        return {"task": self.task.id, "inputs": inputs}

    async def _read(self, read: Callable[[Store], T]) -> T | None:
        def look() -> T | None:
            runs, caller = self.table.server.runs, self.client.caller
            for run in runs.of(caller):
                if (run.api, run.name) == ("corral", self.client.run):
                    with runs.writing(run) as store:
                        return read(store)
            return None

        return await self.table.work(look)

    def _key(self) -> tuple[object, ...]:
        return "corral", self.client.caller.token, self.client.run, self.task.id


async def _trials(table: TheTable, client: TheClient, task_id: str) -> Trials:
    return Trials(table, client, table.task(task_id))


TheTrials = Annotated[Trials, Depends(_trials)]
Verbosity = Annotated[str | None, Query(max_length=30)]


class ToolRequest(BaseModel):
    """A tool to call, and its arguments."""

    tool_name: str
    arguments: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _spelt_right(cls, given: Any) -> Any:
        """Or the call would cost a step, with its arguments lost."""
        if isinstance(given, dict) and "arguments" not in given:
            spelling.only(given, cls.model_fields, "The body")
        return given


class Answer(BaseModel):
    """A trial's final answer."""

    answer: Any


@router.get("/tasks")
async def list_corral_tasks(table: TheTable, client: TheClient) -> list[str]:
    """The operator's tasks. Each comes after those whose answers it needs."""
    tasks = table.server.banks.official
    return sorted(tasks, key=chains.depths(tasks.values()).__getitem__)


@router.get("/dependency_chain")
async def dependency_chain(table: TheTable, client: TheClient) -> Info:
    """Whether any task needs the answers of others."""
    return {"dependency_chain": any(task.after for task in table.server.settings.tasks)}


@router.get("/tasks/{task_id}/prompt")
async def prompt(trials: TheTrials) -> Info:
    """The task's prompt."""
    return {"prompt": await trials.prompt()}


@router.get("/tasks/{task_id}/guide")
async def guide(trials: TheTrials, verbosity: Verbosity = None) -> Info:
    """The task's prompt, followed by the guide to its tools."""
    tools = forms.guide(trials.tools(verbosity))
    return {"prompt": f"Task: {await trials.prompt()}\n\n{tools}"}


@router.get("/tasks/{task_id}/tools/guide")
async def tools_guide(trials: TheTrials, verbosity: Verbosity = None) -> Info:
    """The task's tools and their arguments, as text."""
    return {"prompt": forms.guide(trials.tools(verbosity))}


@router.get("/tasks/{task_id}/tools")
async def tools(trials: TheTrials, verbosity: Verbosity = None) -> Info:
    """The task's tools and their arguments, as JSON."""
    return {"tools": trials.tools(verbosity)}


@router.post("/tasks/{task_id}/configure")
async def configure(trials: TheTrials) -> Info:
    """Start a new trial. One that an agent left open is graded as it stands."""
    async with trials.open(fresh=True) as (_, episode):
        trial_id = str(episode.trajectory.trial)
        return {"status": "configured", "task_id": trials.task.id, "trial_id": trial_id}


@router.post("/tasks/{task_id}/tools/execute")
async def execute(trials: TheTrials, body: ToolRequest) -> Info:
    """Calls a tool in the open trial, and opens one if there is none."""
    async with trials.open() as (_, episode):
        trial, before = episode.trajectory, len(episode.trajectory.steps)
        if not episode.over:
            arguments = forms.decoded(trial, body.tool_name, body.arguments)
            # As text, which the record keeps as it is even if the call is malformed.
            action = json.dumps({"tool": body.tool_name, "args": arguments}, ensure_ascii=False)
            with _unless_undecided(episode):
                await trials.table.work(episode.step, action)
        if trial.status and trial.reward is None:
            raise fault()
        if steps := trial.steps[before:]:
            return {"result": forms.call(trial, steps[0])}
        return {"result": forms.refused(body.tool_name, trial.ending)}


@router.post("/tasks/{task_id}/submit")
async def submit(trials: TheTrials, body: Answer) -> Info:
    """Ends the trial with this answer, and grades it."""

    def end(episode: Recorded) -> None:
        if episode.task.submit:
            episode.step({"tool": "submit", "args": {"answer": body.answer}})
        if not episode.over:
            episode.finish()

    return await _complete(trials, end)


@router.post("/tasks/{task_id}/surrender")
async def surrender(trials: TheTrials) -> Info:
    """Gives the trial up."""
    return await _complete(trials, Recorded.surrender)


@contextlib.contextmanager
def _unless_undecided(episode: Recorded) -> Iterator[None]:
    """Such an error reaches Corral's runner as the 0 that it counts as."""
    try:
        yield
    except Rejected:
        if not episode.trajectory.undecided:
            raise


async def _complete(trials: Trials, end: Callable[[Recorded], None]) -> Info:
    async with trials.open() as (entry, episode):
        try:
            if not episode.over:
                with _unless_undecided(episode):
                    await trials.table.work(end, episode)
        finally:
            await trials.table.end(entry)
            entry.episode = None
    if episode.trajectory.reward is None:
        raise fault()
    state = forms.state(episode.trajectory)
    return {"state": state} | {key: state[key] for key in ("score", "trial_id", "surrendered")}


@router.get("/tasks/{task_id}/state")
async def state(trials: TheTrials) -> Info:
    """Between trials it is blank: a runner credits a crashed trial with the score shown here."""
    if not (trial := trials.current()):
        number = max((one.trial + 1 for one in await trials.finished()), default=0)
        trial = Trajectory(task=trials.task.id, env="", task_hash="", seed=_SEED, trial=number)
    return forms.state(trial)


@router.get("/tasks/{task_id}/status")
async def status(trials: TheTrials) -> Info:
    """The trial's answer, score and tool statistics so far."""
    now = await state(trials)
    return {
        key: now[key] for key in ("is_attempted", "score", "submitted_answer", "tool_statistics")
    }


@router.get("/tasks/{task_id}/last_score")
async def last_score(trials: TheTrials) -> Info:
    """The score of the task's latest scored trial."""
    for trial in reversed(await trials.finished()):
        if trial.reward is not None:
            return {"score": trial.reward, "trial_id": str(trial.trial)}
    raise Rejected(404, "This task has no scored trial yet.")


@router.get("/tasks/{task_id}/trials")
async def list_trials(trials: TheTrials) -> Info:
    """The state of each finished trial, by id."""
    return {"trials": {str(one.trial): forms.state(one) for one in await trials.finished()}}


@router.get("/tasks/{task_id}/trials/{trial_id}")
async def get_trial(trials: TheTrials, trial_id: str) -> Info:
    """The state of one finished trial."""
    for trial in await trials.finished():
        if str(trial.trial) == trial_id:
            return {"trial_state": forms.state(trial)}
    raise Rejected(404, "This task has no such finished trial.")
