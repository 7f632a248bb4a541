"""From the server's runs to the leaderboard's tries, and back: what it counts of one run."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.reports import run_cache
from harness.runs.rows import Row, reward
from harness.server.bench import catalog, results
from harness.server.context import Server
from harness.server.runs import Run
from harness.server.ui import formats, ranking
from harness.tasks.task import Task

MAX_LINES = 100


def board_tasks(server: Server, self_reported: bool) -> dict[str, list[Task]]:
    """By environment, what a board is over. Not uploaded questions: their authors know them."""
    playable = (task for task in server.settings.tasks if not server.settings.options.skip(task))
    found: dict[str, list[Task]] = {}
    for task in catalog.listed(server) if self_reported else playable:
        found.setdefault(task.env, []).append(task)
    return found


def entrant(run: Run, anonymous: Set[int]) -> ranking.Entrant:
    """Whose line of the leaderboard the run adds to."""
    unranked = run.user in anonymous
    return ranking.Entrant(run.owner, run.agent, run.model, run.self_reported, run.user, unranked)


def tries(
    server: Server, runs: Iterable[Run], tasks: Iterable[Task], damaged: list[str]
) -> Iterator[ranking.Try]:
    """Every attempt at one of these tasks, replaced ones too. Unreadable runs go to `damaged`."""
    wanted = {task.id: task for task in tasks}
    anonymous, apart = server.accounts.anonymous(), server.accounts.issued_by_operators()
    for run in runs:
        try:
            state = run_cache.current(run.folder)
        except HarnessError:
            damaged.append(run.id)
            continue
        who = entrant(run, anonymous)
        for row in state.attempts:
            task = wanted.get(row["task"])
            if task and row["status"] != "skipped":
                current = state.hashes.get(task.id) == server.banks.hash(task)
                yield ranking.Try(who, row, current, run.token in apart, run.id)


@dataclass(frozen=True)
class Line:
    """One task of a run: its score here, what the leaderboard counts, and why."""

    task: str
    here: float | None
    counted: float | None
    why: str
    decided_by: ranking.Try | None = None


@dataclass(frozen=True)
class Explained:
    """A run's three figures, and its tasks: first those that the leaderboard counts otherwise."""

    entrant: ranking.Entrant
    mean: float | None
    scored: int  # how many tasks that mean is over
    unofficial: bool
    summary: Row  # of /bench/results, or empty
    boards: dict[str, Row]  # by environment, the entrant's row
    lines: list[Line]
    tasks: int  # how many lines there would be, uncut
    damaged: int


def explain(server: Server, run: Run) -> Explained:
    """Only the owner's own runs can cap an entry, so no others are read."""
    state, damaged = run_cache.current(run.folder), list[str]()
    boards = board_tasks(server, run.self_reported)
    counting = {task.id: task for tasks in boards.values() for task in tasks}
    own = (one for one in server.runs.all() if one.user == run.user)
    who = entrant(run, server.accounts.anonymous())
    entries = ranking.standings(tries(server, own, counting.values(), damaged))
    standing = next((one for one in entries if one.entrant == who), ranking.Standing(who))
    lines = [
        _line(server, run, state, task, standing if task in counting else None)
        for task, tally in state.tasks.items()
        if tally.finished
    ]
    lines.sort(key=lambda line: line.here == line.counted)
    means = [line.here for line in lines if line.here is not None]
    played = {counting[task].env for task in state.hashes if task in counting}
    return Explained(
        entrant=who,
        mean=sum(means) / len(means) if means else None,
        scored=len(means),
        unofficial=bool(state.totals["unofficial"]),
        summary=results.of_run(server, run) if run.self_reported else {},
        boards={
            env: ranking.table([standing], [task.id for task in tasks], {})[0]
            for env, tasks in boards.items()
            if env in played
        },
        lines=lines[:MAX_LINES],
        tasks=len(lines),
        damaged=len(damaged),
    )


def _line(
    server: Server,
    run: Run,
    state: run_cache.RunState,
    task: str,
    standing: ranking.Standing | None,
) -> Line:
    """`standing` is None for a task that is on no board."""
    tally = state.tasks[task]
    if not standing or task not in standing.sources:
        return Line(task, tally.mean, None, _why_not(server, state, task, bool(standing)))
    (first, cap), counted = standing.sources[task], standing.counted[task]
    if counted < standing.own[task]:
        agent = " · ".join(filter(None, (cap.entrant.agent, cap.entrant.model)))
        why = f"Capped by this account's earlier attempt, as {agent}."
        return Line(task, tally.mean, counted, why, cap)
    if first.run != run.id:
        why = "Only the first attempt counts, and that was in another run."
    elif [row["attempt"] for row in tally.finished] == [first.row["attempt"]]:
        why = "It is the first attempt."
    else:
        why = f"Only the first attempt counts, and it scored {formats.score(reward(first.row))}."
    return Line(task, tally.mean, counted, why, first)


def _why_not(server: Server, state: run_cache.RunState, task: str, on_a_board: bool) -> str:
    if task not in server.banks.official:
        return "Uploaded questions do not count." if task in server.tasks else "It is not served."
    if not on_a_board:
        return "This board leaves the task out. Its own page says why."
    if state.hashes.get(task) != server.banks.hash(server.banks.official[task]):
        return "The task has changed since."
    return "It has no score yet, through no fault of yours. Your first attempt is still to come."
