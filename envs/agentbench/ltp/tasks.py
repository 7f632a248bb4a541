"""Turn the official puzzles into tasks, and compute their four metrics."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import Env, Limits, Secret, Task, Verdict
from harness.tasks import data

from ..history import Windowed
from ..suite import OWN_PROMPTS, labels, reading
from . import heuristic
from .game import IN_THE_STORY, MAX_QUESTION, ROUNDS, Puzzle, points, verdict_of

if TYPE_CHECKING:
    from harness import Trajectory

DATASET = "agentbench/lateralthinkingpuzzle"

_COLUMNS = ("story", "truth", "story_points", "truth_points")
_PROMPT = """This is a lateral thinking puzzle. A hidden truth explains the story below, and you \
are to uncover as much of it as you can in {rounds} questions. The host answers each with yes, no \
or irrelevant.

Ask one question at a time, on one line. Make it a guess of your own, in a full sentence: do not \
ask why, ask for the truth, repeat the story, or ask for a different puzzle.

The story:
{story}"""


class LtpProtocol(Windowed):
    """A reply's first line is the question, and an empty reply ends the game."""

    rounds = ROUNDS

    def parse(self, reply: str) -> dict[str, Any] | None:
        """The reply's first line as a question, cut to MAX_QUESTION."""
        question = reply.partition("\n")[0].strip()[:MAX_QUESTION]
        return {"tool": "ask", "args": {"question": question}} if reply else None


def load(split: str) -> Iterator[Task]:
    """A task for each official puzzle of the split."""
    path = data.folder(DATASET) / ("dev.xlsx" if split == "dev" else "standard.xlsx")
    with reading(path):
        for index, row in enumerate(_rows(path)):
            puzzle = {name: cell.strip() for name, cell in zip(_COLUMNS, row[:4], strict=True)}
            yield _task(f"ltp-{split}-{index:03d}", split, puzzle)


def _rows(path: Path) -> list[list[Any]]:
    import python_calamine as calamine

    try:
        with calamine.load_workbook(path) as book:
            return [row for row in book.get_sheet_by_index(0).to_python() if any(row)][1:]
    except calamine.CalamineError as error:
        raise ValueError(str(error)) from None


def _task(name: str, split: str, puzzle: dict[str, Any]) -> Task:
    facts = points(puzzle["truth_points"])
    lines = puzzle["lines"] = len(puzzle["truth_points"].split("\n"))
    broken = f"Blank lines count as points, so only {len(facts)} of its {lines} can be found."
    return Task(
        id=name,
        prompt=_PROMPT.format(rounds=ROUNDS, story=puzzle["story"]),
        image="ltp",
        tools=[Puzzle],
        bash=False,
        limits=Limits(steps=ROUNDS, seconds=3600),  # the host's calls take time too
        protocols={LtpProtocol.name: LtpProtocol},
        labels=labels(split, broken=broken if len(facts) < lines else None),
        unofficial=OWN_PROMPTS,
        secret=Secret(
            host_grader=grade,
            reference={"lines": lines, "points": facts},
            state=puzzle,
            solution=functools.partial(_solve, puzzle),
            floor=round(len(facts) / lines, 12),
        ),
    )


def grade(trajectory: "Trajectory", reference: dict[str, Any]) -> list[Verdict]:
    """Each step is a round, and one that has a reward has found a point."""
    steps, lines = trajectory.steps, reference["lines"]
    verdicts = [verdict_of(step.observation) for step in steps if not step.failed]
    hits = [number for number, step in enumerate(steps, 1) if step.reward]
    # Upstream compares the hits with the points that are left, so half of them is a finish.
    finish = next((at for count, at in enumerate(hits, 1) if 2 * count >= lines), ROUNDS)
    yes, relevant = verdicts.count(True), len(verdicts) - verdicts.count(None)
    found = f"{len(hits)} of {lines} points were found"
    evidence = {"rounds": hits, "points": reference["points"]}
    return [
        Verdict("game_progress", len(hits) / lines, found, evidence),
        Verdict("single_game_accuracy", yes / ROUNDS, f"{yes} answers were yes", weight=0),
        Verdict("query_relevance", relevant / ROUNDS, f"{relevant} were yes or no", weight=0),
        Verdict("round_efficiency", 1 - finish / ROUNDS, f"it finished at {finish}", weight=0),
    ]


def _solve(puzzle: dict[str, Any], env: Env) -> None:
    """Ask for each point of the truth. The data has no game that finds them."""
    facts = points(puzzle["truth_points"])
    for point in sorted(facts, key=lambda one: not heuristic.beyond_the_story(puzzle, one)):
        # The test for a repeat compares letters, and so also catches some new sentences.
        for lead in (
            "Is it true that",
            "Is it true that this is also how it was, and is it so that",
        ):
            action = {"tool": "ask", "args": {"question": f"{lead} {point.rstrip('.;')}?"}}
            reply, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                return
            if reply != IN_THE_STORY:
                break
    env.step({"tool": "submit", "args": {}})
