"""Two episodes side by side, from the first step where they differ."""

import difflib
import itertools
import re
from dataclasses import dataclass
from functools import cached_property

from fastapi import HTTPException, Request, Response

from harness.server.ui import formats, passages
from harness.server.ui.explain import explain
from harness.server.ui.opened import Opened, opened
from harness.server.ui.pages import Page, PageNumber, render, router
from harness.trajectory import Step

routes = router()
_STEPS_PER_PAGE = 50
_MAX_COMPARED_LINES = 400  # difflib takes cubic time at worst
Lines = list[tuple[str, bool]]  # each line, and whether the other side lacks it


@dataclass(frozen=True)
class _Turn:
    """A step, and what the policy said before it. Its last words may have no step."""

    event: int
    said: str
    step: Step | None

    @property
    def done(self) -> object:
        """What is compared. A model words the same deed differently each time."""
        step = self.step
        return step and (step.action, step.observation, step.exit_code, step.failed, step.images)


@dataclass(frozen=True)
class _Pair:
    number: int
    turns: tuple[_Turn | None, _Turn | None]

    @property
    def same(self) -> bool:
        a, b = (turn and turn.done for turn in self.turns)
        return a == b

    @cached_property
    def actions(self) -> tuple[Lines, Lines]:
        a, b = (passages.action_text(t.step) if t and t.step else None for t in self.turns)
        return marked(a, b)

    @cached_property
    def outputs(self) -> tuple[Lines, Lines]:
        a, b = (t.step.observation if t and t.step else None for t in self.turns)
        return marked(a, b)


def marked(a: str | None, b: str | None) -> tuple[Lines, Lines]:
    """The lines of two texts. Nothing is marked beside a side that has no text at all."""
    left, right = (formats.text(one or "").strip("\n").splitlines() for one in (a, b))
    if a is None or b is None:
        shared = set(range(len(left))), set(range(len(right)))
    elif max(len(left), len(right)) > _MAX_COMPARED_LINES:
        both = set(left) & set(right)
        shared = (
            {n for n, line in enumerate(left) if line in both},
            {n for n, line in enumerate(right) if line in both},
        )
    else:
        blocks = difflib.SequenceMatcher(None, left, right).get_matching_blocks()
        shared = (
            {one.a + n for one in blocks for n in range(one.size)},
            {one.b + n for one in blocks for n in range(one.size)},
        )
    return (
        [(line, n not in shared[0]) for n, line in enumerate(left)],
        [(line, n not in shared[1]) for n, line in enumerate(right)],
    )


@routes.get("/beside")
def beside(request: Request, page: PageNumber = 1, whole: bool = False) -> Response:
    """The two episodes that `episode` names as RUN.ATTEMPT. `whole` shows their equal start too."""
    names = request.query_params.getlist("episode")
    if len(names) != 2:
        raise HTTPException(400, f"Choose two episodes to compare, not {len(names)}.")
    with opened(request, *_parsed(names[0])) as a, opened(request, *_parsed(names[1])) as b:
        turns = itertools.zip_longest(_turns(a), _turns(b))
        pairs = [_Pair(number, both) for number, both in enumerate(turns, 1)]
        rows = [one.reader.row(one.attempt) for one in (a, b)]
    first = next((pair.number for pair in pairs if not pair.same), None)
    shown = pairs[first - 1 :] if first and not whole else pairs
    stretch = Page(len(shown), page, _STEPS_PER_PAGE)
    return render(
        request,
        "beside.html",
        names=names,
        sides=[(one, row, explain(one.head)) for one, row in zip((a, b), rows, strict=True)],
        prompts=marked(a.head.prompt, b.head.prompt) if a.head.prompt != b.head.prompt else None,
        first=first,
        whole=whole,
        pairs=shown[stretch.start : stretch.end],
        page=stretch,
    )


def _parsed(name: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(.+)\.([0-9]{1,12})", name)):
        raise HTTPException(404, "There is no such episode.")
    return found[1], int(found[2])


def _turns(it: Opened) -> list[_Turn]:
    turns: list[_Turn] = []
    said: list[str] = []
    for number, event in it.events(0, -1).items():
        if isinstance(event, Step):
            turns.append(_Turn(number, "\n\n".join(said), event))
            said = []
        elif event.role == "policy" and event.text:
            said.append(event.text)
    return [*turns, _Turn(number, "\n\n".join(said), None)] if said else turns
